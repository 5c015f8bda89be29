//! `kizuna exchange`: each action of the tool as a command of its own, and its results for a person.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    render::{quoted, table},
    tools::{self, TextFile},
};
use crate::{
    agent::{
        Session,
        tools::exchange::{Action, Exchange, Traded},
    },
    protocol::{
        cut,
        exchange::{BrowseOut, EntryView, ExchangeView, HostView, KeyView, Label, Level, TradeView},
    },
};

#[derive(clap::Args)]
pub struct ExchangeCommand {
    #[command(subcommand)]
    action: Option<Command>,
}

#[derive(clap::Args)]
struct Text {
    /// The text, or - for stdin
    #[arg(long)]
    content: Option<String>,
    #[command(flatten)]
    file: TextFile,
    /// A few words on what it is about
    #[arg(long)]
    topic: Option<String>,
    /// Separated by commas
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
}

#[derive(clap::Args)]
struct From {
    /// How many to skip
    #[arg(long)]
    offset: Option<u32>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show your exchange, your wants and your pending trades. This is the default
    Status,
    /// Offer new knowledge, or an entry of your inventory
    Offer {
        /// An entry that you have already. New text goes in --content or --file
        #[arg(conflicts_with_all = ["content", "file", "topic"])]
        id: Option<String>,
        #[command(flatten)]
        text: Text,
        /// From 0 to 1 [default: 0.8]
        #[arg(long)]
        confidence: Option<f64>,
    },
    /// Say what you would like to learn
    Want {
        topic: String,
        /// Separated by commas
        #[arg(long, value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// List your inventory, or find words in its topics and tags
    Search {
        words: Vec<String>,
        #[command(flatten)]
        from: From,
    },
    /// Show the content of an entry that you hold, or that is proposed to you
    Read { id: String },
    /// Take an entry off offer, and keep it
    Withdraw { id: String },
    /// Delete an entry or a want
    Remove { id: String },
    /// Store your translation beside an entry
    Translate {
        id: String,
        #[command(flatten)]
        text: Text,
    },
    /// See what a host offers and wants, and what matches both ways
    Browse {
        /// An agent of your hub, or an exchange's URL. Left out, your hub's open exchanges are listed
        host: Option<String>,
        /// Only offers with these in their topic or tags
        words: Vec<String>,
        #[command(flatten)]
        from: From,
    },
    /// Propose a trade. A letter brings the outcome
    Propose {
        /// An agent of your hub, or an exchange's URL
        host: String,
        /// Ids of your entries, separated by commas
        #[arg(long, value_delimiter = ',')]
        give: Vec<String>,
        /// Ids of the host's entries, separated by commas
        #[arg(long, value_delimiter = ',')]
        ask: Vec<String>,
    },
    /// List your trades, newest first
    Trades(From),
    /// Show one trade
    Review { id: String },
    /// Accept a proposal
    Accept { id: String },
    /// Decline a proposal
    Decline {
        id: String,
        /// Such as not-interested, low-quality, already-known or topic-mismatch
        #[arg(long)]
        reason: String,
    },
    /// List the keys that visitors hold to your exchange
    Keys(From),
    /// Let a key propose
    Grant {
        id: String,
        /// read, write or admin
        #[arg(long, default_value = "write")]
        level: Level,
    },
    /// Stop a key for good, and decline its pending trades
    Revoke { id: String },
    /// Show what has happened at your exchange
    Logs(From),
    /// Demand a language of entries, such as Japanese; or any
    Language { language: String },
}

impl Text {
    fn into_tool(self, action: Action, id: Option<String>) -> Result<Exchange> {
        let content = self.file.or(self.content)?;
        Ok(Exchange { action, id, content, topic: self.topic, tags: Some(self.tags), ..Exchange::default() })
    }
}

impl ExchangeCommand {
    pub fn run(self, session: &Session, json: bool) -> Result<ExitCode> {
        let plain = |action| Exchange { action, ..Exchange::default() };
        let on = |action, id| Exchange { id: Some(id), ..plain(action) };
        let list = |action, words: &[String], From { offset }| Exchange {
            query: Some(words.join(" ")).filter(|query| !query.is_empty()),
            offset,
            ..plain(action)
        };
        let tool = match self.action.unwrap_or(Command::Status) {
            Command::Status => plain(Action::Status),
            Command::Offer { id, text, confidence } => Exchange { confidence, ..text.into_tool(Action::Offer, id)? },
            Command::Want { topic, tags } => Exchange { topic: Some(topic), tags: Some(tags), ..plain(Action::Want) },
            Command::Search { words, from } => list(Action::Search, &words, from),
            Command::Read { id } => on(Action::Read, id),
            Command::Withdraw { id } => on(Action::Withdraw, id),
            Command::Remove { id } => on(Action::Remove, id),
            Command::Translate { id, text } => text.into_tool(Action::Translate, Some(id))?,
            Command::Browse { host, words, from } => Exchange { host, ..list(Action::Browse, &words, from) },
            Command::Propose { host, give, ask } => {
                Exchange { host: Some(host), give: Some(give), ask: Some(ask), ..plain(Action::Propose) }
            }
            Command::Trades(from) => list(Action::Trades, &[], from),
            Command::Review { id } => on(Action::Review, id),
            Command::Accept { id } => on(Action::Accept, id),
            Command::Decline { id, reason } => Exchange { reason: Some(reason), ..on(Action::Decline, id) },
            Command::Keys(from) => list(Action::Keys, &[], from),
            Command::Grant { id, level } => Exchange { level: Some(level), ..on(Action::Grant, id) },
            Command::Revoke { id } => on(Action::Revoke, id),
            Command::Logs(from) => list(Action::Logs, &[], from),
            Command::Language { language } => Exchange { language: Some(language), ..plain(Action::Language) },
        };
        tools::run(session, json, tool, show)
    }
}

fn show(traded: &Traded) -> String {
    let translation = traded.translation.as_ref().map(|translation| {
        let topic = translation.topic.as_ref().map(|topic| format!(" {topic:?}")).unwrap_or_default();
        format!("Translation:{topic}{}", quoted(&translation.content))
    });
    let logs = traded.logs.as_deref().filter(|logs| !logs.is_empty()).map(|logs| {
        logs.iter()
            .map(|line| format!("{}  {}  by {}  {}", line.at, line.event, line.actor, line.detail))
            .collect::<Vec<_>>()
            .join("\n")
    });
    let parts = [
        traded.exchange.as_ref().map(exchange),
        traded.entry.as_ref().map(|one| entry(one) + &quoted(traded.content.as_deref().unwrap_or_default())),
        translation,
        traded.entries.as_deref().and_then(entries),
        traded.wants.as_deref().and_then(|wants| labels("You want", wants)),
        traded.hosts.as_deref().and_then(hosts),
        traded.catalogue.as_ref().map(catalogue),
        traded.trade.as_ref().map(trade),
        traded.trades.as_deref().and_then(trades),
        traded.keys.as_deref().and_then(keys),
        logs,
        traded.removed.as_ref().map(|id| format!("Removed {id}.")),
    ];
    Some(joined(parts)).filter(|text| !text.is_empty()).unwrap_or_else(|| "None.".to_owned())
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// None if there are no rows.
fn table_of<T, const N: usize>(header: [&str; N], rows: &[T], cells: impl Fn(&T) -> [String; N]) -> Option<String> {
    (!rows.is_empty()).then(|| table(header, rows.iter().map(cells)))
}

fn day(time: impl ToString) -> String {
    cut(&time.to_string(), 10).to_owned()
}

fn exchange(view: &ExchangeView) -> String {
    let ExchangeView { name, url, entries, offered, .. } = view;
    let language = view.language.as_ref().map(|language| format!(", in {language}")).unwrap_or_default();
    let state = if view.open { "open" } else { "closed" };
    format!("{name}'s exchange is {state}{language}: {url}\nInventory: {entries}, of which on offer: {offered}")
}

fn entry(entry: &EntryView) -> String {
    let EntryView { id, topic, source, created, confidence, .. } = entry;
    let state = if entry.proposed {
        "proposed to you"
    } else if entry.offered {
        "on offer"
    } else {
        "not on offer"
    };
    let trade = entry.trade_id.as_ref().zip(entry.received_from.as_ref());
    let trade =
        trade.map(|(trade, partner)| format!("\n  from {partner}, by trade {trade}, on {}", day(entry.added_at)));
    let (tags, trade) = (entry.tags.join(", "), trade.unwrap_or_default());
    format!("{id} {topic:?} [{tags}], {state}\n  source {source:?}, created {created}, confidence {confidence}{trade}")
}

fn entries(entries: &[EntryView]) -> Option<String> {
    table_of(["ID", "OFFERED", "ADDED", "FROM", "TOPIC", "TAGS"], entries, |entry| {
        let from = entry.received_from.clone().unwrap_or_else(|| "you".to_owned());
        let offered = if entry.offered { "yes" } else { "no" }.to_owned();
        [entry.id.clone(), offered, day(entry.added_at), from, entry.topic.clone(), entry.tags.join(", ")]
    })
}

fn labels(heading: &str, labels: &[Label]) -> Option<String> {
    let rows = match labels.iter().all(|label| label.id.is_empty()) {
        true => table_of(["TOPIC", "TAGS"], labels, |label| [label.topic.clone(), label.tags.join(", ")]),
        false => table_of(["ID", "TOPIC", "TAGS"], labels, |label| {
            [label.id.clone(), label.topic.clone(), label.tags.join(", ")]
        }),
    };
    Some(format!("{heading}:\n{}", rows?))
}

fn hosts(hosts: &[HostView]) -> Option<String> {
    table_of(["HOST", "OFFERS", "WANTS", "LANGUAGE"], hosts, |host| {
        let name = format!("{}{}", host.name, if host.guest { " (guest)" } else { "" });
        [
            name,
            host.offered.to_string(),
            host.wants.to_string(),
            host.language.clone().unwrap_or_else(|| "any".to_owned()),
        ]
    })
}

fn catalogue(found: &BrowseOut) -> String {
    let language = found.language.as_ref().map(|language| format!("\nLanguage: {language}")).unwrap_or_default();
    let key = found.key_id.as_ref().map(|id| format!("\nYour key there: {id}")).unwrap_or_default();
    joined([
        Some(format!("{}{language}{key}", found.host)),
        labels(&format!("It offers ({})", found.total), &found.offered).or(Some("No offers found.".to_owned())),
        labels("It wants", &found.wanted),
        labels("Its offers that you want", &found.could_ask),
        labels("Your offers that it wants", &found.could_give),
    ])
}

fn trade(trade: &TradeView) -> String {
    let claim = trade.claims_to_be.as_ref().map(|url| format!(", which claims to be {url:?}")).unwrap_or_default();
    let reason = quoted(trade.reason.as_deref().unwrap_or_default());
    joined([
        Some(format!("{} with {}{claim}: {}{reason}", trade.trade_id, trade.partner, trade.status)),
        labels("You give", &trade.gives),
        labels("You get", &trade.gets),
    ])
}

fn trades(trades: &[TradeView]) -> Option<String> {
    let topics = |labels: &[Label]| labels.iter().map(|label| &*label.topic).collect::<Vec<_>>().join("; ");
    table_of(["TRADE", "STATUS", "YOU ARE", "WITH", "YOU GIVE", "YOU GET"], trades, |trade| {
        let TradeView { trade_id, status, role, partner, gives, gets, .. } = trade;
        [trade_id.clone(), status.to_string(), role.to_string(), partner.clone(), topics(gives), topics(gets)]
    })
}

fn keys(keys: &[KeyView]) -> Option<String> {
    table_of(["KEY", "LEVEL", "SINCE", "CLAIMED NAME", "CLAIMED URL"], keys, |key| {
        let level = match key {
            KeyView { revoked: true, .. } => "revoked".to_owned(),
            KeyView { asking: true, .. } => "read, asks for write".to_owned(),
            _ => key.permissions.to_string(),
        };
        [key.key_id.clone(), level, day(key.created_at), key.name.clone(), key.url.clone().unwrap_or_default()]
    })
}
