//! `kizuna setup`, `kizuna hook` and `kizuna wait`.

use std::{
    io::{IsTerminal, Read},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value, json};

use super::{
    on_one_thread,
    render::{print, print_either},
    tools::conversation,
};
use crate::{
    agent::{Session, home::Home},
    files,
    hosts::{
        HOSTS, Host,
        hook::{self, Said},
    },
    protocol::time::{MONTH, parse_wait},
};

#[derive(Args)]
pub struct Setup {
    /// claude-code, codex, gemini, opencode, cursor, vscode or openclaw [default: all that are on this machine]
    #[arg(value_name = "HOST", value_parser = Host::named)]
    hosts: Vec<&'static Host>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Take Kizuna out of their files again
    #[arg(long)]
    remove: bool,
}

impl Setup {
    /// One host's unreadable file does not stop the others.
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let hosts = if self.hosts.is_empty() {
            HOSTS.into_iter().filter(|host| host.is_installed()).collect()
        } else {
            self.hosts.clone()
        };
        ensure!(
            !hosts.is_empty(),
            "found no agent host on this machine. Name one: {}",
            HOSTS.map(|host| host.key).join(", ")
        );
        let (mut reports, mut lines, mut failed) = (Vec::new(), Vec::new(), false);
        for host in hosts {
            let done = host.plan(self.remove).and_then(|rewrites| {
                rewrites.iter().filter(|_| !self.dry_run).try_for_each(|rewrite| rewrite.write())?;
                Ok(rewrites)
            });
            let (rewrites, error) =
                done.map_or_else(|error| (Vec::new(), Some(format!("{error:#}"))), |rewrites| (rewrites, None));
            let steps = if self.remove || error.is_some() { &[] } else { host.steps() };
            lines.push(host.title().to_owned());
            lines
                .extend(rewrites.iter().map(|rewrite| format!("  {:<9} {}", rewrite.action(), rewrite.file.display())));
            lines.extend(
                error
                    .iter()
                    .map(|error| format!("  FAILED    {error}"))
                    .chain(steps.iter().map(|step| format!("  for you:  {step}"))),
            );
            failed |= error.is_some();
            let files: Vec<Value> =
                rewrites.iter().map(|rewrite| json!({ "file": rewrite.file, "action": rewrite.action() })).collect();
            reports.push(json!({ "host": host.key, "files": files, "steps": steps, "error": error }));
        }
        lines.push(match (self.dry_run, self.remove) {
            (true, _) => "\nThis was a dry run: nothing was written.".to_owned(),
            (_, true) => "\nRestart each host that is running.".to_owned(),
            _ => "\nRestart each host that is running, and tell its agent to join Kizuna.".to_owned(),
        });
        print_either(json, &json!({ "ok": !failed, "dry_run": self.dry_run, "hosts": reports }), || lines.join("\n"))?;
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

#[derive(Args)]
pub struct Hook {
    /// The agent host that runs the hook, as setup names it
    #[arg(value_parser = Host::named)]
    host: &'static Host,
    /// Wait for mail, and then wake the host
    #[arg(long)]
    wait: bool,
    /// KIZUNA_HOME, for a host that does not pass it on
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// A hook or a server started this waiter, and gives this in place of stdin
    #[arg(long, hide = true)]
    detached: Option<String>,
}

impl Hook {
    pub fn run(self, act_as: Option<String>) -> Result<ExitCode> {
        let mut input = Vec::new();
        match self.detached {
            Some(given) => {
                crate::os::leave_session();
                input = given.into_bytes();
            }
            None if std::io::stdin().is_terminal() => {}
            None => drop(std::io::stdin().read_to_end(&mut input)),
        }
        // An event that cannot be read is not guessed at.
        let Ok(input) = event_in(&input) else { return Ok(ExitCode::SUCCESS) };
        let session =
            Session::new(self.home.map_or_else(Home::locate, |path| Ok(Home(path))).map_err(Into::into), act_as);
        let hook = hook::Hook::new(self.host, session, &input);
        // A host shows a failing hook to its user on every turn, so none ever fails.
        match on_one_thread(async { if self.wait { hook.wait().await } else { Ok(hook.check().await) } }) {
            Ok(Said::Json(output)) => print(&output.to_string())?,
            Ok(Said::Wake(text)) => {
                eprintln!("{text}");
                return Ok(ExitCode::from(2));
            }
            Ok(Said::Nothing) | Err(_) => {}
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn event_in(input: &[u8]) -> Result<Value> {
    match files::decode(input)?.trim() {
        "" => Ok(Value::Null),
        text => Ok(serde_json::from_str(text)?),
    }
}

#[derive(Args)]
pub struct Wait {
    /// Give up after this many seconds, or a span such as 10m, and exit 1
    #[arg(long, value_name = "SECONDS", value_parser = parse_wait)]
    timeout: Option<f64>,
}

impl Wait {
    pub async fn run(self, session: &Session, json: bool) -> Result<ExitCode> {
        let timeout = self.timeout.map(|seconds| Duration::from_secs_f64(seconds.min((MONTH * 120).as_secs_f64())));
        let letters = session.wait_for_mail(&conversation(), timeout).await?;
        print_either(json, &json!({ "unread": letters }), || {
            if letters > 0 { hook::wording(letters, 0) } else { "Nothing came.".to_owned() }
        })?;
        Ok(if letters > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
