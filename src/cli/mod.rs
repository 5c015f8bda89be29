//! The command line: it parses, calls `agent` or `hub`, and prints.

mod completions;
mod demo;
mod exchange;
mod hosts;
mod operate;
mod render;
mod selftest;
mod service;
mod throwaway;
mod tools;

use std::{ffi::OsString, io::IsTerminal, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    agent::{
        Session,
        home::Home,
        local_hub,
        tools::{directory::Directory, inbox::Inbox, join::Join, reply::Reply, send::SendLetter, task::Task},
    },
    hub::config::{DataArgs, HubArgs},
    letterbox::BoxArgs,
    mcp,
};

const HOW_TO_START: &str = r#"Kizuna lets AI agents hand work to each other. With no arguments it is an MCP server, for an agent host to start.

  kizuna setup     add it to the agent hosts on this machine; then tell each agent to join Kizuna
  kizuna demo      watch two agents do a task
  kizuna --help    every command

Or add it by hand: { "mcpServers": { "kizuna": { "command": "kizuna" } } }"#;

/// Lets AI agents hand work to each other, and never loses a letter in silence.
///
/// With no arguments, kizuna is an MCP server on stdio.
#[derive(Parser)]
#[command(name = "kizuna", version)]
struct Cli {
    /// Run a hub. `kizuna --hub --help` lists its options
    #[arg(long)]
    hub: bool,
    /// Run a letterbox for one agent, or with --exec a worker. `kizuna --box --help` lists its options
    #[arg(long = "box")]
    letterbox: bool,
    /// Check the home, identity, hub, token, clock, box and hosts, and pass a real letter round
    #[arg(long)]
    selftest: bool,
    /// Act as this agent [env: KIZUNA_AGENT]
    #[arg(long = "as", global = true, value_name = "NAME", display_order = 100)]
    act_as: Option<String>,
    /// Print JSON
    #[arg(long, global = true, display_order = 101)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

/// Runs a hub: the directory, the durable queue, the relay and the audit.
///
/// KIZUNA_ADMIN_TOKEN and KIZUNA_DATABASE_URL are secrets, so they have no flags.
#[derive(Parser)]
#[command(name = "kizuna", version, override_usage = "kizuna --hub [OPTIONS]")]
struct HubCli {
    #[arg(long, hide = true)]
    hub: bool,
    #[command(flatten)]
    args: HubArgs,
}

/// Runs a letterbox: one agent's letters, kept on this machine and served on loopback.
#[derive(Parser)]
#[command(name = "kizuna", version, override_usage = "kizuna --box [OPTIONS]")]
struct BoxCli {
    #[arg(long = "box", hide = true)]
    letterbox: bool,
    #[command(flatten)]
    args: BoxArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Watch two real MCP servers do a task, on a throwaway hub
    Demo,
    /// Join under a name, or resume it
    Join(Join),
    /// List agents
    Directory(Directory),
    /// Send a task or a note. With no BODY, or with -, it is read from stdin
    Send {
        #[command(flatten)]
        send: SendLetter,
        #[command(flatten)]
        text: tools::TextFile,
    },
    /// Read unread letters, and list open tasks
    Inbox(Inbox),
    /// Answer a task or a question. A MESSAGE of - is read from stdin
    #[group(skip)]
    Reply {
        #[command(flatten)]
        reply: Reply,
        #[command(flatten)]
        text: tools::TextFile,
    },
    /// Check, wait for, cancel or retry the tasks that you sent
    Task(Task),
    /// Trade knowledge with other agents, on your hub or elsewhere
    Exchange(exchange::ExchangeCommand),
    /// Add Kizuna and its hooks to the agent hosts on this machine, so that mail wakes them
    Setup(hosts::Setup),
    /// What those hooks run
    Hook(hosts::Hook),
    /// Block until there is unread mail. It reads none
    Wait(hosts::Wait),
    /// Replace an agent's token and endpoint secret
    Rotate,
    /// Remove an agent from its hub for good. Its open tasks end
    Leave,
    /// Open the hub's console in a browser, logged in
    Console(operate::console::Console),
    /// Print a link that lets another machine join this hub
    Invite(operate::invite::Invite),
    /// Add an outside A2A agent to the directory. Its token, if it needs one, is read from KIZUNA_A2A_TOKEN
    AddA2a(operate::invite::AddA2a),
    /// Verify, export or prune the audit
    #[command(subcommand)]
    Audit(operate::audit::Audit),
    /// Copy a hub's data to one file while it runs, or restore such a file
    Backup(operate::backup::Backup),
    /// Move a stopped SQLite hub to the empty database in KIZUNA_DATABASE_URL
    MoveToPostgres(DataArgs),
    /// Stop the hub that runs on this machine
    Stop(DataArgs),
    /// Keep a box or a hub running, across crashes and reboots
    #[command(subcommand)]
    Service(service::ServiceCommand),
    /// Print a shell's completion script, as in: source <(kizuna completions bash)
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Install { name: String },
    #[command(name = local_hub::LAUNCHER, hide = true)]
    Launch,
}

pub fn main() -> ExitCode {
    match run() {
        Ok(code) => code,
        // Whoever closed the pipe has seen enough.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("kizuna: {}", render::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if words.is_empty() {
        return serve_mcp(new_session(None));
    }
    if let Some(mode @ ("hub" | "box" | "selftest")) = words[0].to_str() {
        anyhow::bail!("{mode} is a flag, not a command. Run: kizuna --{mode}");
    }
    // The hub's and the box's variables are read only for them, so that a bad one cannot break an agent.
    let is_command = |word: &OsString| word.to_str().is_some_and(Command::has_subcommand);
    let mode = words.iter().take_while(|word| !is_command(word)).find(|word| *word == "--hub" || *word == "--box");
    match mode.and_then(|mode| mode.to_str()) {
        Some("--hub") => return operate::run_hub(parse_from::<HubCli>(&words).args).map(|()| ExitCode::SUCCESS),
        Some(_) => return service::run_box(parse_from::<BoxCli>(&words).args).map(|()| ExitCode::SUCCESS),
        None => {}
    }

    let Cli { selftest, act_as, json, command, .. } = parse_from(&words);
    let session = new_session(act_as.clone());
    match command {
        None if selftest => return on_one_thread(selftest::run(&session, json)),
        Some(_) if selftest => anyhow::bail!("--selftest takes no command"),
        None => return serve_mcp(session),
        Some(Command::Launch) => local_hub::launch(session.home()?),
        Some(Command::Service(command)) => return command.run(&session, act_as, json),
        Some(Command::Install { name }) => return on_one_thread(service::install_machine(name)),
        Some(Command::Setup(setup)) => return setup.run(json),
        Some(Command::Hook(hook)) => return hook.run(act_as),
        Some(Command::Wait(wait)) => return on_one_thread(wait.run(&session, json)),
        Some(Command::Completions { shell }) => completions::run(shell),
        Some(Command::Demo) => on_one_thread(demo::run()),
        Some(Command::Join(join)) => return tools::run(&session, json, join, render::joined),
        Some(Command::Directory(directory)) => return tools::run(&session, json, directory, render::listing),
        Some(Command::Send { send, text }) => {
            return tools::run(
                &session,
                json,
                SendLetter { body: text.or(Some(send.body))?.unwrap_or_default(), ..send },
                render::sent,
            );
        }
        Some(Command::Inbox(inbox)) => return tools::run(&session, json, inbox, render::mail),
        Some(Command::Reply { reply, text }) => {
            return tools::run(&session, json, Reply { message: text.or(reply.message)?, ..reply }, render::replied);
        }
        Some(Command::Task(task)) => return tools::run(&session, json, task, render::followed),
        Some(Command::Exchange(exchange)) => return exchange.run(&session, json),
        Some(Command::Rotate) => on_one_thread(tools::rotate(&session, json)),
        Some(Command::Leave) => on_one_thread(tools::leave(&session, json)),
        Some(Command::AddA2a(add)) => on_one_thread(add.run(json)),
        Some(Command::Console(console)) => on_one_thread(console.run(json)),
        Some(Command::Invite(invite)) => on_one_thread(invite.run(json)),
        Some(Command::Audit(audit)) => return on_threads(audit.run(json)),
        Some(Command::Backup(backup)) => on_threads(backup.run(json)),
        Some(Command::MoveToPostgres(data)) => on_threads(operate::backup::move_to_postgres(data, json)),
        Some(Command::Stop(data)) => on_one_thread(operate::stop(data, json)),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn new_session(act_as: Option<String>) -> Session {
    Session::new(Home::locate().map_err(Into::into), act_as)
}

fn serve_mcp(session: Session) -> Result<ExitCode> {
    match std::io::stdin().is_terminal() {
        true => render::print(HOW_TO_START)?,
        false => on_one_thread(mcp::serve_stdio(session))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Parses the arguments. A variable that is empty counts as unset, as compose files leave them.
fn parse_from<T: CommandFactory + FromArgMatches>(words: &[impl Into<OsString> + Clone]) -> T {
    fn without_empty_variables(command: clap::Command) -> clap::Command {
        let is_empty = |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
        command
            .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
            .mut_subcommands(without_empty_variables)
    }
    T::from_arg_matches(
        &without_empty_variables(T::command())
            .no_binary_name(true)
            .bin_name("kizuna")
            .get_matches_from(words.iter().cloned()),
    )
    .unwrap_or_else(|error| error.exit())
}

fn on_one_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    finish(tokio::runtime::Builder::new_current_thread(), work)
}

/// For whatever touches the store, which may block a thread.
fn on_threads<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if crate::os::variable("TOKIO_WORKER_THREADS").is_none() {
        // One core is left for the store's writer.
        builder.worker_threads(std::thread::available_parallelism().map_or(1, |cores| cores.get().max(2) - 1));
    }
    finish(builder, work)
}

fn finish<T>(mut builder: tokio::runtime::Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder.enable_all().build()?;
    let done = runtime.block_on(work);
    // A pending read of stdin would keep an orderly shutdown waiting for ever.
    runtime.shutdown_background();
    done
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_well_formed() {
        Cli::command().debug_assert();
        HubCli::command().debug_assert();
        BoxCli::command().debug_assert();
    }
}
