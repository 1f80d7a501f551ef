//! Keeps `-h` to one screen. It shows the flags that most people need, and `--help` shows all.

use clap::Arg;

/// Gathers `everyday` flags under one heading, and leaves the rest out of `-h`.
pub fn shorten(arg: Arg, everyday: &[&str]) -> Arg {
    match arg.get_long().map(|name| everyday.contains(&name)) {
        Some(true) => arg.help_heading(None::<&str>),
        Some(false) => arg.hide_short_help(true),
        None => arg,
    }
}
