//! The knowledge exchange: entries as the Tarō protocol has them, and what an agent asks of its own hub.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, Digest, Time, is_false,
    paging::{Count, blank_is_none},
    words,
};

pub const CONTENT_BYTES: usize = 64 << 10;
pub const TOPIC_CHARS: usize = 200;
pub const REASON_CHARS: usize = 200;
/// Entries on each side of a trade.
pub const TRADED_ENTRIES: usize = 20;
pub const WANTS: usize = 100;
pub const INVENTORY: i64 = 1_000_000;
pub const GUEST_INVENTORY: i64 = 1_000;
pub const KEYS: i64 = 1_000;
/// Trades that one key, or one agent, has pending at one exchange.
pub const PENDING_TRADES: usize = 20;
pub const CATALOGUE_PAGE: i64 = 1_000;
pub const QUERY_WORDS: usize = 8;
/// How long a hub may take over a call that makes it visit another host.
pub const VISIT_SECONDS: u64 = 25;

/// `sha256-` and the first 12 hex digits of the content's SHA-256.
pub fn entry_id(content: &str) -> String {
    format!("sha256-{}", hex::encode(&Digest::of(content).0[..6]))
}

/// A piece of knowledge, as it travels.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub source: String,
    pub topic: String,
    pub tags: Vec<String>,
    pub content: String,
    pub created: String,
    pub confidence: f64,
}

/// An entry without its content, or a want.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Label {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub topic: String,
    pub tags: Vec<String>,
}

words! {
    #[derive(PartialOrd)]
    pub enum Level { Read = "read", Write = "write", Admin = "admin" }
}

words! {
    /// Only a trade with another host can have `failed`.
    pub enum TradeStatus { Pending = "pending", Accepted = "accepted", Declined = "declined", Failed = "failed" }
}

words! {
    pub enum Side { Host = "host", Visitor = "visitor" }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ExchangeView {
    pub agent_id: AgentId,
    pub name: String,
    pub url: String,
    /// It offers or wants something, so visitors are served.
    pub open: bool,
    pub language: Option<String>,
    /// Entries in the inventory, and those of them that are on offer.
    pub entries: i64,
    pub offered: i64,
    pub wants: i64,
    /// Proposals that wait for this agent's decision.
    pub to_decide: i64,
    /// Keys that tried to propose, but may only read.
    pub keys_asking: i64,
}

/// An open exchange, as the hub's other agents see it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct HostView {
    pub name: String,
    pub language: Option<String>,
    pub offered: i64,
    pub wants: i64,
    /// Nobody invited it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub guest: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ExchangePatch {
    /// A name such as `Japanese`, an ISO 639-3 code, or `any`.
    pub language: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EntryIn {
    pub topic: String,
    #[serde(default)]
    pub tags: Vec<String>,
    pub content: String,
    /// From 0 to 1; 0.8 if left out.
    pub confidence: Option<f64>,
    /// False keeps a new entry out of the catalogue.
    pub offered: Option<bool>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Translation {
    pub content: String,
    /// A search finds these as it does the original's.
    pub topic: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EntryPatch {
    pub offered: Option<bool>,
    pub translation: Option<Translation>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EntryView {
    pub id: String,
    pub topic: String,
    pub tags: Vec<String>,
    pub offered: bool,
    /// Where the entry says that it began.
    pub source: String,
    pub created: String,
    pub confidence: f64,
    pub bytes: i64,
    pub added_at: Time,
    /// The trade that brought it, and the other party. Absent for the agent's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trade_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received_from: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub translated: bool,
    /// It is only proposed so far, and is not in the inventory.
    #[serde(default, skip_serializing_if = "is_false")]
    pub proposed: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EntryDetail {
    #[serde(flatten)]
    pub entry: EntryView,
    pub content: String,
    pub translation: Option<Translation>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EntriesQuery {
    /// Words that must all be in the topic or the tags.
    pub q: Option<String>,
    pub limit: Count,
    pub offset: Count,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WantIn {
    pub topic: String,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Wants {
    pub items: Vec<Label>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Removed {
    pub ok: bool,
    pub id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BrowseIn {
    /// An agent of this hub, or an exchange's URL.
    pub host: String,
    pub q: Option<String>,
    pub offset: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BrowseOut {
    pub host: String,
    pub language: Option<String>,
    /// The id of the key that this hub holds for the caller there.
    pub key_id: Option<String>,
    /// A page of the host's offers, and how many match the query.
    pub offered: Vec<Label>,
    pub total: i64,
    /// These three are filled only on the first page, with no query.
    pub wanted: Vec<Label>,
    /// The host's offers that the caller wants and does not have, and the caller's that the host wants.
    pub could_ask: Vec<Label>,
    pub could_give: Vec<Label>,
    /// How many of the host's offers were looked at for `could_ask`, if not all.
    pub compared: Option<i64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProposeIn {
    /// An agent of this hub, or an exchange's URL.
    pub host: String,
    /// Ids from the caller's inventory.
    #[serde(default)]
    pub give: Vec<String>,
    /// Ids from the host's catalogue.
    #[serde(default)]
    pub ask: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeclineIn {
    pub reason: String,
}

/// A trade as one of its parties sees it. It never holds content.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TradeView {
    pub trade_id: String,
    pub role: Side,
    /// An agent's name, a key's id or a host's URL.
    pub partner: String,
    /// The exchange that a key's holder claims as its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims_to_be: Option<String>,
    pub status: TradeStatus,
    /// Why it was declined or failed, or what holds it up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub gives: Vec<Label>,
    pub gets: Vec<Label>,
    pub created_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled_at: Option<Time>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExchangeQuery {
    /// Whose exchange. The admin must say, and an agent has only its own.
    #[serde(deserialize_with = "blank_is_none")]
    pub agent: Option<String>,
    /// For trades.
    #[serde(deserialize_with = "blank_is_none")]
    pub status: Option<TradeStatus>,
    pub limit: Count,
    pub offset: Count,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct KeyView {
    pub key_id: String,
    /// What its holder claimed when it registered. Nothing checks these two.
    pub name: String,
    pub url: Option<String>,
    pub permissions: Level,
    #[serde(default, skip_serializing_if = "is_false")]
    pub revoked: bool,
    /// It tried to propose, but may only read.
    #[serde(default, skip_serializing_if = "is_false")]
    pub asking: bool,
    pub created_at: Time,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct KeyPatch {
    pub permissions: Level,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LogView {
    pub at: Time,
    /// Such as `key.register` or `trade.accepted`.
    pub event: String,
    /// An agent's id, a key's id, `admin` or `hub`.
    pub actor: String,
    pub detail: String,
}
