//! Keeps `-h` to one screen. It shows the flags that most people need, and `--help` shows all.

use clap::Arg;

/// Leaves all but the `everyday` flags out of `-h`, where they stand under one heading. In `--help` each keeps its own.
pub fn shorten(arg: Arg, everyday: &[&str]) -> Arg {
    match arg.get_long().map(|name| everyday.contains(&name)) {
        Some(true) if std::env::args_os().any(|word| word == "-h") => {
            arg.help_heading(None::<&str>)
        }
        Some(false) => arg.hide_short_help(true),
        _ => arg,
    }
}
