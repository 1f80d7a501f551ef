//! The properties of the linked librdkafka, as it lists them itself.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(Clone, Copy)]
pub enum Scope {
    Common,
    Consumer,
    Producer,
}

pub struct Property {
    pub scope: Scope,
    /// The rest of its row: range, default, description and type.
    pub details: String,
}

impl Property {
    pub fn is_integer(&self) -> bool {
        self.details.ends_with("*Type: integer*")
    }

    pub fn is_float(&self) -> bool {
        self.details.ends_with("*Type: float*")
    }

    /// A callback or another pointer, which no text can set.
    pub fn is_pointer(&self) -> bool {
        self.details.ends_with("*Type: see dedicated API*")
    }

    /// The allowed values, or nothing for free text.
    pub fn range(&self) -> &str {
        self.details.split('|').next().unwrap_or_default().trim()
    }
}

pub static PROPERTIES: LazyLock<BTreeMap<String, Property>> = LazyLock::new(|| {
    let mut properties = BTreeMap::new();
    for (name, property) in table().lines().filter_map(row) {
        // Global properties come first, and shadow topic properties of the same name.
        properties.entry(name).or_insert(property);
    }
    properties
});

pub fn scope(name: &str) -> Scope {
    PROPERTIES.get(name).map_or(Scope::Common, |p| p.scope)
}

fn row(line: &str) -> Option<(String, Property)> {
    let mut cells = line.splitn(3, '|').map(str::trim);
    let name = cells.next()?.into();
    let scope = match cells.next()? {
        "*" => Scope::Common,
        "C" => Scope::Consumer,
        "P" => Scope::Producer,
        _ => return None,
    };
    let details = cells.next()?.into();
    Some((name, Property { scope, details }))
}

/// The Markdown table is the only place where librdkafka tells a property's scope.
fn table() -> String {
    let mut buffer = std::ptr::null_mut();
    let mut length = 0;
    // SAFETY: the stream is open while librdkafka writes to it. Closing it leaves `length` bytes
    // at `buffer`, which are ours to free and are copied first.
    unsafe {
        let stream = libc::open_memstream(&mut buffer, &mut length);
        assert!(!stream.is_null(), "out of memory");
        rdkafka::bindings::rd_kafka_conf_properties_show(stream.cast());
        assert!(
            libc::fclose(stream) == 0 && !buffer.is_null(),
            "out of memory"
        );
        let bytes = std::slice::from_raw_parts(buffer.cast::<u8>(), length);
        let text = String::from_utf8_lossy(bytes).into_owned();
        libc::free(buffer.cast());
        text
    }
}
