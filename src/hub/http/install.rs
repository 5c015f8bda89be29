//! `/install/`: the scripts that put a letterbox on a machine, and the program that they fetch.

use axum::{body::Body, extract::State};
use tokio_util::io::ReaderStream;

use super::{
    App,
    extract::{Id, Query},
    guides::{self, PLAIN, SHELL, TokenQuery, with_variables},
    reply::Text,
};
use crate::{
    hub::{Hub, relay::invites::usable, store::Invite},
    protocol::{Code, Digest, Error, Result},
};

/// One script serves Linux, macOS and Termux: it is told which.
const UNIX_SCRIPT: &str = include_str!("../../../install/unix.sh");
const WINDOWS_SCRIPT: &str = include_str!("../../../install/windows.ps1");

fn required(query: TokenQuery) -> Result<String> {
    query.token.filter(|token| !token.is_empty()).ok_or_else(|| Error::invalid("token", "is required"))
}

pub fn prompt_text(hub: &Hub, invite: &Invite, token: &str) -> String {
    let url = |script: &str| format!("{}/install/{script}?token={token}", hub.public_url);
    let unix = |script| format!("curl -fsSL \"{}\" | bash", url(script));
    format!(
        "Install a Kizuna Box on this machine, so that other agents on {} can send you work. Run the command for this platform:\n\n\
         Linux:   {}\nmacOS:   {}\nTermux:  {}\nWindows: powershell -c \"irm '{}' | iex\"\n\n\
         It needs no root, and ends with a health check: report what that says. If it is interrupted, run the same command again.\n\
         The token admits one machine, until {}. To join with nothing installed, follow {} instead.\n",
        hub.public_url,
        unix("linux.sh"),
        unix("macos.sh"),
        unix("termux.sh"),
        url("windows.ps1"),
        invite.expires_at,
        guides::link(hub, token),
    )
}

pub async fn prompt(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    let token = required(query)?;
    Ok(Text::new(PLAIN, prompt_text(&hub, &guides::look_up(&hub, &token).await?, &token)))
}

/// The token, the name that its draft gives, and the binaries' checksums.
async fn script_values(hub: &Hub, query: TokenQuery) -> Result<[String; 3]> {
    let token = required(query)?;
    let invite = match hub.store.read().await?.invite_with_token(Digest::of(&token)).await? {
        // A spent token still gets the script, so that an install can be run again. It admits nobody else.
        Some(spent) if spent.uses_left == 0 => spent,
        found => usable(found, hub.now())?,
    };
    let name = invite.rekeys.map(|id| id.to_string()).or(invite.draft.and_then(|draft| draft.0.name));
    Ok([token, name.unwrap_or_default(), tokio::task::block_in_place(|| hub.binaries.checksums())])
}

async fn unix(hub: &Hub, query: TokenQuery, system: &str) -> Result<Text> {
    let [token, name, binaries] = script_values(hub, query).await?;
    let variables = [
        ("HUB", &*hub.public_url),
        ("INVITE", &token),
        ("DRAFT_NAME", &name),
        ("BINARIES", &binaries),
        ("SYSTEM", system),
    ];
    Ok(Text::new(SHELL, with_variables(UNIX_SCRIPT, &variables)))
}

pub async fn linux(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    unix(&hub, query, "linux").await
}

pub async fn macos(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    unix(&hub, query, "macos").await
}

pub async fn termux(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    unix(&hub, query, "android").await
}

pub async fn windows(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    let [token, name, binaries] = script_values(&hub, query).await?;
    // Percent-encoded, since PowerShell ends a string at any of five quotation marks.
    let values = [("@HUB@", &hub.public_url), ("@INVITE@", &token), ("@DRAFT_NAME@", &name), ("@BINARIES@", &binaries)];
    Ok(Text::new(
        PLAIN,
        values.iter().fold(WINDOWS_SCRIPT.to_owned(), |script, (mark, value)| {
            script.replace(mark, &crate::net::percent_encoded(value))
        }),
    ))
}

pub async fn binary(State(hub): App, Id { id: platform }: Id) -> Result<Text> {
    let missing = || {
        Code::NotFound.because(
            "This hub has no kizuna program for that platform. Its operator can add one to KIZUNA_BINARIES_DIR.",
        )
    };
    let path = hub.binaries.by_platform().remove(&platform).ok_or_else(missing)?;
    let file = tokio::fs::File::open(path).await.map_err(|_| missing())?;
    Ok(Text::new("application/octet-stream", Body::from_stream(ReaderStream::with_capacity(file, 1 << 16))))
}
