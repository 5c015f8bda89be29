//! The life of a trade. One `open` and one `settle` serve it whichever of its parties are on this hub.

use std::sync::Arc;

use super::{checks, inventory, keys, language, letters, log};
use crate::{
    db::Json,
    hub::{
        Hub,
        relay::{
            agent_not_found, notes,
            repeat::{self, Key},
        },
        store::{
            Agent, Needs, Reader, Tx,
            exchange::{Exchange, Parcel, Trade, VisitorKey},
        },
    },
    protocol::{
        AgentId, Code, Error, Result, Time, cut,
        exchange::{Entry, Label, Level, PENDING_TRADES, Side, TradeStatus, TradeView},
        time::{MINUTE, MONTH},
    },
};

/// Trades that one agent has pending at all hosts together. A guest has as many as at one.
const PENDING_VISITS: usize = 200;
/// Proposals that wait at one exchange, from all its visitors.
const PENDING_PROPOSALS: i64 = 200;
/// Accepted trades whose entries a guest's exchange keeps for outside visitors.
const GUEST_PARCELS: i64 = 100;

/// What a trade's row and its letters keep of a label, so that a whole trade fits one tool result.
pub fn brief(id: &str, topic: &str, tags: &[String]) -> Label {
    let mut chars = 0;
    let fits = |tag: &&String| {
        chars += tag.chars().count() + 2;
        chars <= 100
    };
    Label { id: id.to_owned(), topic: cut(topic, 80).to_owned(), tags: tags.iter().take_while(fits).cloned().collect() }
}

fn labels(entries: &[Entry]) -> Vec<Label> {
    entries.iter().map(|entry| brief(&entry.id, &entry.topic, &entry.tags)).collect()
}

pub fn not_found(id: &str) -> Error {
    Code::NotFound.because(format!("You have no trade {:?}.", cut(id, 64)))
}

pub async fn find(reader: &mut Reader, id: &str) -> Result<Option<Trade>> {
    reader.row(&id.trim().to_uppercase()).await
}

/// A trade that the agent is a party to.
pub async fn own(reader: &mut Reader, agent: &AgentId, id: &str) -> Result<Trade> {
    find(reader, id).await?.filter(|trade| parties(trade).contains(&agent)).ok_or_else(|| not_found(id))
}

pub fn closed(name: &str) -> Error {
    Code::NotFound.because(format!(
        "{:?} has no open exchange. One opens when its agent offers or wants something.",
        cut(name, 200)
    ))
}

pub async fn open_exchange(reader: &mut Reader, host: &Agent) -> Result<Option<Exchange>> {
    Ok(Some(reader.exchange(&host.id).await?).filter(|exchange| exchange.is_open() && host.is_in_service()))
}

pub async fn present(tx: &mut Tx, id: &AgentId) -> Result<Arc<Agent>> {
    tx.agent(id).await?.filter(|agent| !agent.removed).ok_or_else(|| agent_not_found(id))
}

/// A trade that has no id yet, and no parties.
fn draft(now: Time, offering: &[Entry], requesting: Vec<Label>) -> Trade {
    Trade {
        id: String::new(),
        host: None,
        visitor: None,
        key_id: None,
        url: None,
        remote_id: None,
        status: TradeStatus::Pending,
        refusals: 0,
        created_at: now,
        settled_at: None,
        due_at: Some(now + MONTH),
        reason: None,
        offering: Json(labels(offering)),
        requesting: Json(requesting),
    }
}

pub enum Visitor {
    Agent(AgentId),
    /// A key's id, and the exchange that its holder claims as its own.
    Key(String, String),
}

/// Runs a rule that proposes, unless `key` has been used. Gives the trade, and whether this call made it.
pub async fn once(
    hub: &Hub,
    key: Option<Key>,
    rule: impl AsyncFnOnce(&mut Tx) -> Result<(Trade, bool)> + Send + 'static,
) -> Result<(Trade, bool)> {
    let needs = Needs { repeat: key.as_ref().map(|key| key.id.clone()), ..Needs::default() };
    let job = async move |tx: &mut Tx| {
        let mut is_new = false;
        let first_time = async |tx: &mut Tx| {
            let (trade, made) = rule(tx).await?;
            is_new = made;
            Ok(trade.id)
        };
        let id: String = repeat::once(tx, key, first_time).await?;
        let mut trade = find(tx.read().await?, &id).await?.ok_or_else(|| not_found(&id))?;
        // The first call may still be sending it. This tells that call that someone else awaits a letter.
        if !is_new && trade.status == TradeStatus::Pending && trade.host.is_none() && trade.remote_id.is_none() {
            trade.reason.get_or_insert_with(|| "The host has not confirmed it yet.".to_owned());
            tx.put_row(&trade).await?;
        }
        Ok((trade, is_new))
    };
    hub.store.write_with(needs, job).await
}

/// Too slow for the writer, so it comes before `propose`. `field` is what the caller calls the offering.
pub async fn check_language(hub: &Hub, host: &AgentId, field: &str, offering: &[Entry]) -> Result<()> {
    let demanded = hub.store.read().await?.exchange(host).await?.language;
    let check = |(index, entry)| language::check(&format!("{field}[{index}]."), entry, demanded.as_deref());
    offering.iter().enumerate().try_for_each(check)
}

/// Takes a proposal for an exchange on this hub. Also says whether it is new.
pub async fn propose(
    tx: &mut Tx,
    host: &AgentId,
    visitor: Visitor,
    offering: Vec<Entry>,
    ask: &[String],
) -> Result<(Trade, bool)> {
    let host = present(tx, host).await?;
    open_exchange(tx.read().await?, &host).await?.ok_or_else(|| closed(&host.name))?;
    let asked = if matches!(visitor, Visitor::Key(..)) { "requesting" } else { "ask" };
    let mut requesting = Vec::new();
    for (index, id) in ask.iter().enumerate() {
        let held = inventory::find(tx.read().await?, &host.id, id).await?.filter(|held| held.0.offered);
        let inventory::Held(holding, text) = held.ok_or_else(|| not_on_offer(&format!("{asked}[{index}]"), id))?;
        requesting.push(brief(&holding.entry, &text.about.0.topic, &text.about.0.tags));
    }
    let offering = checks::distinct(offering, |entry| &entry.id);
    let mut trade = draft(tx.now, &offering, checks::distinct(requesting, |label| &label.id));
    trade.host = Some(host.id.clone());
    let pending = match visitor {
        Visitor::Agent(id) => {
            let agent = present(tx, &id).await?;
            notes::check_welcome(tx, &agent, &host).await?;
            trade.visitor = Some(id);
            tx.read().await?.pending_from(&agent.id).await?
        }
        Visitor::Key(id, from) => {
            // The key may have been lowered since the request was let in.
            let key: Option<VisitorKey> = tx.read().await?.row(&id).await?;
            keys::check_level(&key.filter(|key| !key.revoked).ok_or_else(keys::unknown)?, Level::Write)?;
            (trade.key_id, trade.url) = (Some(id.clone()), Some(from));
            tx.read().await?.pending_from_key(&host.id, &id).await?
        }
    };
    open(tx, trade, offering, pending).await
}

pub fn not_on_offer(field: &str, id: &str) -> Error {
    Error::invalid(field, format!("{:?} is not on offer at this exchange", cut(id, 80)))
}

/// Stores a proposal for another host, before anything is sent there. Also says whether it is new.
pub async fn propose_abroad(
    tx: &mut Tx,
    visitor: &AgentId,
    url: String,
    offering: Vec<Entry>,
    requesting: Vec<Label>,
    due_at: Time,
) -> Result<(Trade, bool)> {
    let parties = Trade { visitor: Some(visitor.clone()), url: Some(url), ..draft(tx.now, &offering, requesting) };
    let pending = tx.read().await?.pending_from(visitor).await?;
    open(tx, Trade { due_at: Some(due_at), ..parties }, offering, pending).await
}

/// `pending` are the visitor's trades. If one of them is this very proposal, it is given instead, as not new.
async fn open(tx: &mut Tx, mut trade: Trade, offering: Vec<Entry>, mut pending: Vec<Trade>) -> Result<(Trade, bool)> {
    let (everywhere, mut most) = (pending.len(), PENDING_TRADES);
    let awaited: usize = pending.iter().chain([&trade]).map(|trade| trade.requesting.0.len()).sum();
    pending.retain(|other| other.host == trade.host && (trade.host.is_some() || other.url == trade.url));
    let ids = |trade: &Trade| {
        [&trade.offering, &trade.requesting]
            .map(|side| side.0.iter().map(|label| label.id.clone()).collect::<std::collections::BTreeSet<_>>())
    };
    if let Some(same) = pending.iter().find(|other| ids(other) == ids(&trade)) {
        return Ok((same.clone(), false));
    }
    if let Some(id) = &trade.visitor {
        // Checked now, since what has been paid for is always stored.
        let visitor = present(tx, id).await?;
        inventory::check_room(&visitor, &tx.read().await?.exchange(id).await?, awaited)?;
        most = if visitor.guest { most } else { PENDING_VISITS };
    }
    if let Some(host) = &trade.host
        && tx.read().await?.count_pending_at(host).await? >= PENDING_PROPOSALS
    {
        let refusal =
            format!("{PENDING_PROPOSALS} proposals wait at this exchange, which is the limit. Try again later.");
        return Err(Code::RateLimited.because(refusal).retry_after(MINUTE));
    }
    if pending.len() >= PENDING_TRADES || everywhere >= most {
        let limits = format!("{PENDING_TRADES} at one exchange, and {most} in all");
        let refusal =
            format!("You have too many trades pending: the limit is {limits}. Propose again once some are settled.");
        return Err(Code::RateLimited.because(refusal).retry_after(MINUTE));
    }
    trade.id = tx.next_id().to_string().replacen('T', "TR", 1);
    tx.put_errand(&trade, None).await?;
    tx.put_row(&Parcel { id: trade.id.clone(), entries: Json(offering) }).await?;
    for agent in parties(&trade) {
        // So that the exchange is listed, and is tidied away with its agent.
        let exchange = tx.read().await?.exchange(agent).await?;
        tx.put_row(&exchange).await?;
    }
    record(tx, &trade, "trade.proposed", &partner(&trade, Side::Host)).await?;
    letters::proposed(tx, &trade).await?;
    Ok((trade, true))
}

fn parties(trade: &Trade) -> Vec<&AgentId> {
    trade.host.iter().chain(&trade.visitor).collect()
}

/// The other party, to the one on this side: an agent's id, a key's id or a host's URL.
pub fn partner(trade: &Trade, side: Side) -> String {
    let (agent, outsider) =
        if side == Side::Host { (&trade.visitor, &trade.key_id) } else { (&trade.host, &trade.url) };
    agent.as_deref().or(outsider.as_deref()).unwrap_or_default().to_owned()
}

async fn record(tx: &mut Tx, trade: &Trade, event: &str, actor: &str) -> Result<()> {
    let ids = |labels: &[Label]| labels.iter().map(|label| &*label.id).collect::<Vec<_>>().join(" ");
    let (visitor, host) = (partner(trade, Side::Host), partner(trade, Side::Visitor));
    let detail = format!(
        "{}: [{}] from {visitor} for [{}] from {host}",
        trade.id,
        ids(&trade.offering.0),
        ids(&trade.requesting.0)
    );
    log::record(tx, &parties(trade), event, actor, detail).await
}

pub enum Ending {
    /// The host's entries, and what was amiss with them.
    Accepted(Vec<Entry>, Option<String>),
    Declined(String),
    Failed(String),
}

/// Ends a pending trade without telling its visitor. The entries, the log and the audit change together.
pub async fn close(tx: &mut Tx, before: Trade, ending: Ending, actor: &str) -> Result<Trade> {
    let mut trade = Trade { settled_at: Some(tx.now), due_at: None, ..before.clone() };
    let is_paid = trade.host.is_some() && matches!(ending, Ending::Accepted(..));
    let offering = if is_paid { tx.read().await?.parcel(&trade.id).await? } else { Vec::new() };
    tx.delete::<Parcel>(&trade.id).await?;
    (trade.status, trade.reason) = match ending {
        Ending::Declined(reason) => (TradeStatus::Declined, Some(reason)),
        Ending::Failed(reason) => (TradeStatus::Failed, Some(reason)),
        Ending::Accepted(entries, amiss) => {
            trade.requesting = Json(labels(&entries));
            if let Some(host) = &trade.host {
                inventory::receive(tx, host, &offering, (&trade.id, &partner(&trade, Side::Host))).await?;
            }
            match &trade.visitor {
                Some(visitor) => {
                    inventory::receive(tx, visitor, &entries, (&trade.id, &partner(&trade, Side::Visitor))).await?
                }
                None => {
                    trade.due_at = Some(tx.now + MONTH);
                    tx.put_row(&Parcel { id: trade.id.clone(), entries: Json(entries) }).await?
                }
            }
            (TradeStatus::Accepted, amiss)
        }
    };
    tx.put_errand(&trade, Some(&before)).await?;
    record(tx, &trade, &format!("trade.{}", trade.status), actor).await?;
    Ok(trade)
}

/// Ends a pending trade, with a letter to its visitor.
pub async fn settle(tx: &mut Tx, trade: Trade, ending: Ending, actor: &str) -> Result<Trade> {
    let trade = close(tx, trade, ending, actor).await?;
    letters::settled(tx, &trade, actor).await?;
    Ok(trade)
}

/// The host's decision: None accepts, and a reason declines. The same decision again changes nothing.
pub async fn decide(tx: &mut Tx, hub_url: &str, host: &AgentId, id: &str, reason: Option<String>) -> Result<Trade> {
    let trade = own(tx.read().await?, host, id).await?;
    let id = &trade.id;
    if trade.host.as_ref() != Some(host) {
        return Err(Code::Forbidden.because(format!("You proposed {id}, so its host decides. A letter will tell you.")));
    }
    match (trade.status, &reason) {
        (TradeStatus::Pending, _) => {}
        (TradeStatus::Accepted, None) | (TradeStatus::Declined, Some(_)) => return Ok(trade),
        (status, _) => {
            let why = trade.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            return Err(Code::TradeSettled.because(format!("{id} is already {status}{why}, and that cannot change.")));
        }
    }
    let ending = match reason {
        Some(reason) => Ending::Declined(reason),
        None => Ending::Accepted(hand_over(tx, hub_url, host, &trade).await?, None),
    };
    settle(tx, trade, ending, host).await
}

/// All that the visitor asked for, if the host still offers it and has room for the rest.
async fn hand_over(tx: &mut Tx, hub_url: &str, host: &AgentId, trade: &Trade) -> Result<Vec<Entry>> {
    let (agent, exchange) = (present(tx, host).await?, tx.read().await?.exchange(host).await?);
    inventory::check_room(&agent, &exchange, trade.offering.0.len())?;
    if agent.guest && trade.key_id.is_some() && tx.read().await?.count_parcels(host).await? >= GUEST_PARCELS {
        let refusal = format!("A guest can accept {GUEST_PARCELS} trades from outside its hub in 30 days.");
        return Err(Code::RateLimited.because(refusal).retry_after(MINUTE));
    }
    let mut entries = Vec::new();
    for Label { id, .. } in &trade.requesting.0 {
        let held = inventory::find(tx.read().await?, host, id).await?.filter(|held| held.0.offered);
        let withdrawn =
            || Error::invalid("trade", format!("asks for {id}, which you no longer offer. Offer it again, or decline"));
        entries.push(held.ok_or_else(withdrawn)?.whole(hub_url)?);
    }
    Ok(entries)
}

/// `partner` is the other party's name, if it is an agent of this hub.
pub fn view(trade: Trade, role: Side, partner: Option<String>) -> TradeView {
    let partner = partner.unwrap_or_else(|| self::partner(&trade, role));
    let (Json(offering), Json(requesting)) = (trade.offering, trade.requesting);
    let (gives, gets) = if role == Side::Host { (requesting, offering) } else { (offering, requesting) };
    TradeView {
        trade_id: trade.id,
        role,
        partner,
        claims_to_be: trade.key_id.and(trade.url),
        status: trade.status,
        reason: trade.reason,
        gives,
        gets,
        created_at: trade.created_at,
        settled_at: trade.settled_at,
    }
}
