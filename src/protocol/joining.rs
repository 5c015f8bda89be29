//! Requests and replies of the ways into a hub: invites, enroll tokens and self-registration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AgentId, Time,
    agents::{Activation, Mode},
};

/// A new agent's entry, and the tokens that admit it. Each route reads the tokens that it names.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct JoinIn {
    pub name: Option<String>,
    /// Matches `^[A-Za-z0-9_-]{1,64}$`. Made by the hub if left out.
    pub agent_id: Option<String>,
    pub capabilities: Option<String>,
    pub capability_tags: Option<Vec<String>>,
    /// Leave it out to pull from the mailbox.
    pub webhook_url: Option<String>,
    pub agent_card: Option<Value>,
    /// The token of an invite link, or an enroll token.
    #[serde(alias = "token", alias = "enroll_token")]
    pub invite: Option<String>,
    /// `ht_` and 48 lower-case hex digits. Sent with an invite, it admits the same home's later joins.
    pub home_token: Option<String>,
    /// `at_` and 48 lower-case hex digits. Making and saving it first makes the request safe to repeat.
    pub agent_token: Option<String>,
    /// `es_` and 48 lower-case hex digits. Making it first lets a webhook verify the very first probe.
    pub endpoint_secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinOut {
    pub ok: bool,
    pub agent_id: AgentId,
    /// The name as given, or with a number added if that was taken.
    pub name: String,
    pub agent_token: String,
    pub endpoint_secret: String,
    pub webhook_url: Option<String>,
    pub mode: Mode,
    pub activation: Activation,
    pub guest: bool,
    /// The agent existed already.
    pub resumed: bool,
    pub hub_url: String,
    pub note: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProbeView {
    pub attempted: bool,
    pub ok: bool,
    pub detail: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Quota {
    pub limit_per_minute: u32,
    pub allowlisted: bool,
    pub raise_quota: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SelfRegisterOut {
    #[serde(flatten)]
    pub joined: JoinOut,
    pub probe: Option<ProbeView>,
    /// Where `join.md` is.
    pub contract: String,
    /// How to list, verify and ack letters; null for an agent with a webhook.
    pub mailbox: Option<Value>,
    pub send_task: Value,
    pub heartbeat: Value,
    pub quota: Quota,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProbeOut {
    pub activation: Activation,
    pub probe: ProbeView,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RegistrationOut {
    pub agent_id: AgentId,
    pub mode: Mode,
    pub activation: Activation,
    pub webhook_url: Option<String>,
    pub contract: String,
}

/// The agent that an enroll token will make.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    pub agent_id: Option<String>,
    pub name: Option<String>,
    pub capabilities: Option<String>,
    pub capability_tags: Option<Vec<String>>,
    pub webhook_url: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct EnrollTokenOut {
    pub token: String,
    pub expires_at: Time,
    pub ttl_seconds: u64,
    pub hub_url: String,
    /// What to paste to the agent.
    pub install_prompt: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PublicInstallOut {
    #[serde(flatten)]
    pub token: EnrollTokenOut,
    pub quota: Quota,
    /// An entry for the agent host's `mcpServers`.
    pub mcp: Value,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct InviteIn {
    /// How many homes it admits: 1 by default, at most 100,000.
    pub uses: Option<u32>,
    /// Three hours by default, at most a year.
    pub ttl_seconds: Option<u64>,
    /// The id or name of an agent. The invite then gives that agent a new token, and keeps its id and mail.
    #[serde(rename = "for")]
    pub rekeys: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InviteView {
    pub invite_id: String,
    pub uses_left: i64,
    pub created_at: Time,
    pub expires_at: Time,
    #[serde(rename = "for")]
    pub rekeys: Option<AgentId>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InviteOut {
    #[serde(flatten)]
    pub invite: InviteView,
    pub token: String,
    pub link: String,
    /// What to paste to an agent.
    pub sentence: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HomeView {
    pub home_id: String,
    pub invite_id: String,
    pub created_at: Time,
    pub revoked: bool,
    pub agents: i64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RevokedOut {
    pub ok: bool,
    /// Agents whose tokens stopped working.
    pub agents: usize,
}

/// Splits a hub's URL or an invite link, as pasted, into the hub's URL and the invite's token.
pub fn parse_link(link: &str) -> Result<(String, Option<String>), &'static str> {
    const PROBLEM: &str = "must be a hub's URL, such as https://hub.example.com, or an invite link";
    // Prose puts brackets, quotes and punctuation of any script around a link.
    let link = link.trim_matches(|c: char| !c.is_alphanumeric() && !"/]_-~".contains(c));
    let mut url = url::Url::parse(link).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(PROBLEM)?;
    url.set_query(None);
    url.set_fragment(None);
    let path = url.path().trim_end_matches('/');
    let (base, invite) = match path.rsplit_once("/join/") {
        Some((base, token)) => (base, Some(token.to_owned())),
        None => (path.strip_suffix("/join.md").unwrap_or(path), None),
    };
    Ok((format!("{}{}", url.origin().ascii_serialization(), base.trim_end_matches('/')), invite))
}

#[cfg(test)]
mod tests {
    use super::parse_link;

    #[test]
    fn a_link_is_read_as_people_paste_it() {
        let invite = Ok(("https://hub.example.com/k".to_owned(), Some("iv_1".to_owned())));
        for link in [
            "https://hub.example.com/k/join/iv_1",
            " <HTTPS://Hub.Example.com:443/k/join/iv_1/>.",
            "https://hub.example.com/k/join/iv_1?x#y",
        ] {
            assert_eq!(parse_link(link), invite, "{link}");
        }
        assert_eq!(parse_link("http://[::1]:7700/join.md"), Ok(("http://[::1]:7700".to_owned(), None)));
        assert!(parse_link("hub.example.com").is_err() && parse_link("file:///etc/passwd").is_err());
    }
}
