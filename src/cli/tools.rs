//! The tools as commands.

use std::{
    io::{IsTerminal, Read},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::render::{self, print, print_either};
use crate::{
    agent::{Conversation, Session, tools::Tool},
    os::variable,
    protocol::{limits, time::MONTH, to_json},
};

#[derive(clap::Args)]
pub struct TextFile {
    /// Read the text from this file
    #[arg(long)]
    file: Option<PathBuf>,
}

impl TextFile {
    /// The file's text; or else the argument, where `-` stands for stdin.
    pub fn or(self, argument: Option<String>) -> Result<Option<String>> {
        let is_stdin = argument.as_deref() == Some("-");
        let (name, source): (String, Box<dyn Read>) = match self.file {
            Some(path) => {
                ensure!(argument.is_none() || is_stdin, "give the text or --file, not both");
                let name = path.display().to_string();
                (name.clone(), Box::new(std::fs::File::open(path).with_context(|| format!("cannot open {name}"))?))
            }
            None if is_stdin => {
                if std::io::stdin().is_terminal() {
                    eprintln!("Type the text, then press Ctrl-D.");
                }
                ("stdin".to_owned(), Box::new(std::io::stdin()))
            }
            None => return Ok(argument),
        };
        // UTF-16 takes up to two bytes for one of UTF-8.
        let (mut bytes, most) = (Vec::new(), 2 * limits::CONTENT_BYTES + 2);
        source.take(most as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        // Most likely the command before the pipe failed, or a script forgot the text.
        ensure!(!bytes.is_empty(), "{name} is empty, so nothing was sent. To send no text, give \"\" as the argument");
        ensure!(bytes.len() <= most, "{name} is over the limit of {} bytes for a letter", limits::CONTENT_BYTES);
        Ok(Some(crate::files::decode(&bytes).with_context(|| format!("cannot read {name}"))?.into_owned()))
    }
}

/// A command that an agent runs in its own shell belongs to that agent's conversation.
pub fn conversation() -> Conversation {
    let id = ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID"].into_iter().find_map(variable);
    Conversation { host: "cli".to_owned(), id, longest_wait: MONTH, ..Conversation::default() }
}

pub fn run<T: Tool>(session: &Session, json: bool, tool: T, show: fn(&T::Output) -> String) -> Result<ExitCode> {
    super::on_one_thread(async {
        let (answer, shown) = match session.call(&conversation(), tool).await {
            Ok(answered) => answered,
            Err(failure) if json => return print(&to_json(&failure)).map(|()| ExitCode::FAILURE),
            Err(failure) => anyhow::bail!(failure.message),
        };
        print_either(json, &answer, || show(&answer.output))?;
        if let Some(next) = answer.next.filter(|_| !json) {
            eprintln!("{}", render::printable(&next));
        }
        if let Some(shown) = shown
            && let Err(error) = shown.ack().await
        {
            eprintln!("kizuna: these letters could not be marked as read, and will be shown again: {error}");
        }
        Ok(ExitCode::SUCCESS)
    })
}

pub async fn rotate(session: &Session, json: bool) -> Result<()> {
    let name = session.rotate(&conversation()).await?;
    print_either(json, &json!({ "ok": true, "name": name }), || {
        format!("{name} has a new token and a new endpoint secret.")
    })
}

pub async fn leave(session: &Session, json: bool) -> Result<()> {
    let name = session.leave(&conversation()).await?;
    print_either(json, &json!({ "ok": true, "name": name }), || format!("{name} has left its hub."))
}
