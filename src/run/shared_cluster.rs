//! What is checked and said before a run touches a cluster that others use.

use anyhow::Result;

use crate::plan::Plan;
use commitbench_core::error::refuse;
use commitbench_core::os::say;
use commitbench_kafka::broker::Broker;
use commitbench_kafka::broker::info::BrokerKind;

pub fn check(plan: &Plan, broker: &Broker) -> Result<()> {
    if plan.target.kind() != BrokerKind::External {
        return Ok(());
    }
    if !plan.programs.commands.is_empty() {
        check_address(plan, broker.address())?;
    }
    let lent = plan.lent_topics();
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
fn check_address(plan: &Plan, servers: &str) -> Result<()> {
    let holds_address = |text: &str| {
        servers.split(',').any(|address| {
            let mut rests = text.split(address).skip(1);
            rests.any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
        })
    };
    let (commands, env) = (&plan.programs.commands, &plan.programs.env);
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
