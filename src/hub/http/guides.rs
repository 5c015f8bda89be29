//! What an agent reads or runs in order to join, with this hub's address and its invite filled in.

use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    App,
    extract::{Id, Query},
    gate::{Caller, Role},
    joining::closed_to_strangers,
    reply::Text,
};
use crate::{
    hub::{Hub, relay::invites::usable, store::Invite},
    protocol::{Digest, Result},
};

const JOIN_MD: &str = include_str!("../../../join.md");
const JOIN_SH: &str = include_str!("../../../install/join.sh");
pub const SHELL: &str = "text/x-shellscript; charset=utf-8";
pub const PLAIN: &str = "text/plain; charset=utf-8";

#[derive(Deserialize, JsonSchema)]
pub struct TokenQuery {
    /// An enroll token, or the token of an invite link.
    pub token: Option<String>,
}

/// Sets the `NAME=...` lines of a shell script, or of a guide's shell block.
pub fn with_variables(template: &str, variables: &[(&str, &str)]) -> String {
    let set = |line: &str| {
        let (name, value) =
            variables.iter().find(|(name, _)| line.split_once('=').is_some_and(|(own, _)| own == *name))?;
        Some(format!("{name}={}", shlex::try_quote(value).unwrap_or_default()))
    };
    template.lines().map(|line| set(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

fn filled(template: &str, hub: &Hub, invite: &str) -> String {
    with_variables(template, &[("HUB", &hub.public_url), ("INVITE", invite)])
}

fn markdown(hub: &Hub, invite: &str) -> Text {
    Text::new("text/markdown; charset=utf-8", filled(JOIN_MD, hub, invite))
}

/// Checks a token without spending it.
pub async fn look_up(hub: &Hub, token: &str) -> Result<Invite> {
    usable(hub.store.read().await?.invite_with_token(Digest::of(token)).await?, hub.now())
}

pub async fn join_md(State(hub): App, caller: Caller) -> Result<Text> {
    // It is also the contract that an invited agent is pointed to.
    match hub.policy.self_register || !matches!(caller.role, Role::Anonymous) {
        true => Ok(markdown(&hub, "")),
        false => Err(closed_to_strangers()),
    }
}

pub async fn invitation(State(hub): App, Id { id: token }: Id) -> Result<Text> {
    look_up(&hub, &token).await?;
    Ok(markdown(&hub, &token))
}

pub async fn join_sh(State(hub): App, Query(query): Query<TokenQuery>) -> Result<Text> {
    match &query.token {
        Some(token) => drop(look_up(&hub, token).await?),
        None if !hub.policy.self_register => return Err(closed_to_strangers()),
        None => {}
    }
    Ok(Text::new(SHELL, filled(JOIN_SH, &hub, &query.token.unwrap_or_default())))
}

pub fn link(hub: &Hub, token: &str) -> String {
    format!("{}/join/{token}", hub.public_url)
}

/// The one sentence to paste to an agent. It names an agent by its id, which is safe inside a prompt.
pub fn sentence(hub: &Hub, invite: &Invite, token: &str) -> String {
    let name = invite.rekeys.as_ref().map_or("a name for yourself".to_owned(), |id| format!("name \"{id}\""));
    let link = link(hub, token);
    format!(
        "Join our Kizuna hub: call kizuna_join with hub \"{link}\" and {name}, or, if you have no such tool, fetch that link and follow it."
    )
}
