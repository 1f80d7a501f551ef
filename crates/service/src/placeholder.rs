//! Names in braces, which stand for a trial's own addresses and names in what a user writes.

pub const TOPIC: &str = "topic";
pub const GROUP: &str = "group";
pub const DIR: &str = "dir";
pub const PROPERTIES: &str = "properties";
pub const HTTP: &str = "http";
pub const STORE: &str = "store";
/// Every program has these.
pub const BASIC: [&str; 5] = ["bootstrap", TOPIC, GROUP, DIR, PROPERTIES];

/// Those that a run may have, given the names of its `--downstream` flags.
pub fn all<'a>(downstreams: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let built_in = BASIC.into_iter().chain([HTTP, STORE]).map(String::from);
    let own = downstreams.into_iter().flat_map(of_downstream);
    built_in.chain(own).collect()
}

/// For its `host:port`, and for the two apart.
pub fn of_downstream(name: &str) -> [String; 3] {
    ["", ".host", ".port"].map(|part| format!("{name}{part}"))
}

pub fn mark(name: &str) -> String {
    format!("{{{name}}}")
}

/// The environment variable that holds its value.
pub fn variable(name: &str) -> String {
    match name {
        "bootstrap" => "COMMITBENCH_BOOTSTRAP_SERVERS".into(),
        _ => format!(
            "COMMITBENCH_{}",
            name.to_uppercase().replace(['-', '.'], "_")
        ),
    }
}

/// Whether the text refers to it, by its mark or by its variable.
pub fn is_in(text: &str, name: &str) -> bool {
    text.contains(&mark(name)) || text.contains(&variable(name))
}

/// `${name}` is left alone, as it is a shell's or a framework's own variable.
pub fn fill<N: AsRef<str>>(text: &str, values: impl IntoIterator<Item = (N, String)>) -> String {
    let replace = |text: String, (name, value): (N, String)| {
        let (mark, theirs) = (mark(name.as_ref()), format!("${}", mark(name.as_ref())));
        Vec::from_iter(text.split(&theirs).map(|part| part.replace(&mark, &value))).join(&theirs)
    };
    values.into_iter().fold(text.into(), replace)
}

/// The inverse of [`fill`], so that a name is the same in every trial.
pub fn restore_placeholders(text: &str, mut values: Vec<(&str, String)>) -> String {
    // One may be the start of the other.
    values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    let replace = |text: String, (name, value): (&str, String)| text.replace(&value, &mark(name));
    values.into_iter().fold(text.into(), replace)
}
