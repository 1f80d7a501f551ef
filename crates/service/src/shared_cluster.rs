//! What is checked and said before a run touches a cluster that others use.

use anyhow::Result;

use crate::programs::Programs;
use commitbench_core::error::refuse;
use commitbench_core::os::say;
use commitbench_kafka::broker::Broker;
use commitbench_kafka::broker::info::BrokerKind;

/// `input` is the user's own topic, if the run is lent one.
pub fn check(programs: &Programs, input: Option<&str>, broker: &Broker) -> Result<()> {
    if broker.info.kind != BrokerKind::External {
        return Ok(());
    }
    if !programs.commands.is_empty() {
        check_address(programs, broker.address())?;
    }
    let lent = programs.lent_topics(input);
    if !lent.is_empty() {
        let unknown = broker.check_unread(&lent)?;
        let unknown = unknown
            .iter()
            .map(|group| format!("`{}`, ", group.escape_debug()));
        say(format_args!(
            "note: no other group was seen to read {}. Not checked: {}groups that your login may not describe, and readers without a group.",
            lent.join(" or "),
            String::from_iter(unknown)
        ));
    }
    Ok(())
}

/// The proxy can guard only the connections that are made to it.
fn check_address(programs: &Programs, servers: &str) -> Result<()> {
    let holds_address = |text: &str| {
        servers.split(',').any(|address| {
            let mut rests = text.split(address).skip(1);
            rests.any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
        })
    };
    let (commands, env) = (&programs.commands, &programs.env);
    let mut given = commands
        .values()
        .map(|command| &command.line)
        .chain(env.values());
    if given.any(|text| holds_address(text.expose())) {
        refuse!(
            "the program is given your cluster's own address, where nothing would keep it from other topics and groups. Give it {{bootstrap}} instead."
        );
    }
    let inherited = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value))
        .filter(|(name, value)| !env.contains_key(name) && holds_address(&value.to_string_lossy()));
    say(format_args!(
        "note: the program is kept to this run's topics and groups only where it connects to {{bootstrap}}. \
         Any other address in its own settings is unguarded.{}",
        String::from_iter(
            inherited.map(|(name, _)| format!(" It inherits your cluster's in {name}."))
        )
    ));
    Ok(())
}
