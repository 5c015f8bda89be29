//! `kizuna completions`

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::{BoxCli, Cli, HubCli, render::print};

pub fn run(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut all_modes(), "kizuna", &mut script);
    print(String::from_utf8(script)?.trim_end())
}

/// `--hub` and `--box` have parsers of their own, but a shell sees one command.
fn all_modes() -> Command {
    let mut command = visible(&Cli::command());
    for mode in [HubCli::command(), BoxCli::command()] {
        for arg in visible(&mode).get_arguments() {
            if command.get_arguments().all(|known| known.get_long() != arg.get_long()) {
                command = command.arg(arg);
            }
        }
    }
    command.version(crate::protocol::VERSION)
}

/// The generators would also offer what is hidden.
fn visible(command: &Command) -> Command {
    Command::new(&*command.get_name().to_owned().leak())
        .about(command.get_about().cloned().unwrap_or_default())
        .args(command.get_arguments().filter(|arg| !arg.is_hide_set()))
        .subcommands(command.get_subcommands().filter(|command| !command.is_hide_set()).map(visible))
}
