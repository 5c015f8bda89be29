//! Seeing a trade through: sending its proposal to another host, polling until that decides, and expiry.

use std::time::Duration;

use serde_json::Value;
use url::Url;

use super::{
    browsing::Offers,
    checks::{self, Proposal},
    lenient,
    remote::{Trouble, Visit},
    trades::{self, Ending},
    url_of,
};
use crate::{
    hub::{
        Hub,
        errands::Errand,
        relay::{pushing::lease_end, repeat::Key},
        store::{Agent, Tx, exchange::Trade},
    },
    protocol::{
        AgentId, Code, Error, Result,
        exchange::{Entry, Label, REASON_CHARS, TradeStatus, VISIT_SECONDS},
        limits,
        time::{DAY, MINUTE, MONTH},
        to_json,
    },
};

/// A host may not know a trade at once, or its proxy may misbehave, so one refusal ends nothing.
const REFUSALS: i64 = 12;

enum Step {
    /// The host has the trade under this id, and has not decided.
    Waits(String),
    /// What went wrong this time.
    Stalls(String),
    Refused(String),
    /// It is accepted, but the entries are not there. They may follow.
    Lacks(Ending),
    Ends(Ending),
}

/// Proposes to another host. The trade is stored first, so a crash or a lost answer only delays it.
pub async fn propose(
    hub: &Hub,
    agent: &Agent,
    base: Url,
    offering: Vec<Entry>,
    ask: &[String],
    key: Option<Key>,
) -> Result<Trade> {
    let until = tokio::time::Instant::now() + Duration::from_secs(VISIT_SECONDS);
    let mut visit = Visit::to(hub, agent, base.clone()).await?;
    let offers = tokio::time::timeout_at(until, Offers::fetch(&mut visit, None)).await.map_err(|_| too_slow())??;
    let requesting = ask.iter().enumerate().map(|(index, id)| requested(&offers, index, id.trim()));
    let requesting = checks::distinct(requesting.collect::<Result<Vec<_>>>()?, |label| &label.id);
    limits::check_bytes("give", &proposal(hub, agent, offering.clone(), &requesting), limits::REQUEST_BYTES)?;

    let visitor = agent.id.clone();
    let stored = trades::once(hub, key, async move |tx: &mut Tx| {
        let due_at = lease_end(tx.now, &tx.settings).max(tx.now + Duration::from_secs(VISIT_SECONDS + 5));
        trades::propose_abroad(tx, &visitor, base.into(), offering, requesting, due_at).await
    });
    let (trade, is_new) = stored.await?;
    if !is_new {
        return Ok(trade);
    }
    let step = match tokio::time::timeout_at(until, send(hub, agent, &mut visit, &trade)).await {
        Ok(Ok(step)) => step,
        // The caller hears of it now, so only a second caller needs a letter. See `trades::once`.
        Ok(Err(Trouble::Unreachable(why) | Trouble::Refused(_, why))) => {
            let ending = Ending::Failed(why.clone());
            let given_up = hub.store.write(async move |tx| match pending(tx, &trade.id).await? {
                Some(trade) if trade.reason.is_some() => {
                    trades::settle(tx, trade, ending, AgentId::HUB).await.map(drop)
                }
                Some(trade) => trades::close(tx, trade, ending, AgentId::HUB).await.map(drop),
                None => Ok(()),
            });
            return given_up.await.and(Err(Code::ExchangeFailed.because(why)));
        }
        Ok(Err(trouble)) => Step::Stalls(Error::from(trouble).message),
        Err(_) => Step::Stalls(too_slow().message),
    };
    hub.store.write(async move |tx| Ok(take(tx, &trade.id, step).await?.unwrap_or(trade))).await
}

pub fn too_slow() -> Error {
    Code::ExchangeFailed.because(format!("The host did not finish answering within {VISIT_SECONDS} s."))
}

/// Checked here, so that nothing is handed over for an entry that the host does not list.
fn requested(offers: &Offers, index: usize, id: &str) -> Result<Label> {
    let usual = checks::usual_id(id);
    match offers.labels.iter().find(|label| checks::usual_id(&label.id) == usual) {
        Some(label) => Ok(trades::brief(&label.id, &label.topic, &label.tags)),
        None if !offers.are_all() && lenient::is_plain_id(id) => Ok(Label { id: usual, ..Label::default() }),
        None => Err(trades::not_on_offer(&format!("ask[{index}]"), id)),
    }
}

fn proposal(hub: &Hub, agent: &Agent, offering: Vec<Entry>, requesting: &[Label]) -> String {
    let requesting = requesting.iter().map(|label| label.id.clone()).collect();
    to_json(&Proposal { from: url_of(&hub.public_url, &agent.id), offering, requesting })
}

async fn send(hub: &Hub, agent: &Agent, visit: &mut Visit<'_>, trade: &Trade) -> Result<Step, Trouble> {
    let offering = hub.store.read().await?.parcel(&trade.id).await?;
    if offering.len() != trade.offering.0.len() {
        return Ok(Step::Ends(Ending::Failed("What it offers is no longer in the hub's store.".into())));
    }
    let answer = visit.propose(proposal(hub, agent, offering, &trade.requesting.0), &trade.id).await?;
    let id = lenient::text(&answer, &["tradeId", "trade_id", "id"], 200);
    Ok(match (decision(hub, trade, &answer), id) {
        // An accepted trade's entries may be only at its own route.
        (Some(Ending::Accepted(..)), Some(id)) if lenient::lacks_entries(&answer) => Step::Waits(id),
        (Some(ending), _) => Step::Ends(ending),
        (None, Some(id)) => Step::Waits(id),
        (None, None) => Step::Ends(Ending::Failed("The host took the proposal, but gave no tradeId to follow.".into())),
    })
}

fn decision(hub: &Hub, trade: &Trade, answer: &Value) -> Option<Ending> {
    match &*lenient::text(answer, &["status"], 20)?.to_lowercase() {
        "accepted" => {
            let (entries, amiss) = lenient::entries(answer, &trade.requesting.0, trade.url.as_deref()?, hub.now());
            Some(Ending::Accepted(entries, amiss))
        }
        status @ ("declined" | "rejected" | "expired" | "cancelled" | "canceled") => Some(Ending::Declined(
            lenient::text(answer, &["reason", "message"], REASON_CHARS).unwrap_or_else(|| status.into()),
        )),
        _ => None,
    }
}

async fn look(hub: &Hub, trade: &Trade, visitor: &AgentId, url: &str) -> Result<Step> {
    let (Some(agent), Ok(base)) = (hub.store.agent(visitor).await?, url.parse()) else {
        return Ok(Step::Ends(Ending::Failed("Its record is damaged.".into())));
    };
    let mut visit = Visit::to(hub, &agent, base).await?;
    let step = match &trade.remote_id {
        None => send(hub, &agent, &mut visit, trade).await,
        Some(id) => visit.trade(id).await.map(|answer| match decision(hub, trade, &answer) {
            Some(ending) if lenient::lacks_entries(&answer) && !trade.requesting.0.is_empty() => Step::Lacks(ending),
            Some(ending) => Step::Ends(ending),
            None if answer.get("status").is_some() => Step::Waits(id.clone()),
            None => Step::Stalls("The host's answer has no status.".into()),
        }),
    };
    match step {
        Ok(step) => Ok(step),
        Err(Trouble::Fault(error)) => Err(error),
        Err(Trouble::Unreachable(why) | Trouble::Unclear(why) | Trouble::Refused(408 | 429, why)) => {
            Ok(Step::Stalls(why))
        }
        // The host may have taken an earlier copy.
        Err(Trouble::Refused(_, why)) if trade.remote_id.is_none() => Ok(Step::Stalls(why)),
        Err(Trouble::Refused(_, why)) => Ok(Step::Refused(why)),
    }
}

async fn pending(tx: &mut Tx, id: &str) -> Result<Option<Trade>> {
    Ok(trades::find(tx.read().await?, id).await?.filter(|trade| trade.status == TradeStatus::Pending))
}

/// Applies a step to a trade, unless that has been settled meanwhile.
async fn take(tx: &mut Tx, id: &str, step: Step) -> Result<Option<Trade>> {
    let Some(before) = pending(tx, id).await? else { return Ok(None) };
    let age = tx.now.since(before.created_at);
    let is_refused = matches!(step, Step::Refused(_));
    let after = match step {
        Step::Lacks(_) if before.refusals < REFUSALS => {
            let reason = Some("The host has accepted, but has not sent the entries yet.".to_owned());
            Trade { refusals: before.refusals + 1, reason, ..before.clone() }
        }
        Step::Lacks(ending) | Step::Ends(ending) => {
            return trades::settle(tx, before, ending, AgentId::HUB).await.map(Some);
        }
        Step::Waits(id) => {
            Trade { remote_id: before.remote_id.clone().or(Some(id)), refusals: 0, reason: None, ..before.clone() }
        }
        Step::Stalls(why) => Trade { reason: Some(why), ..before.clone() },
        Step::Refused(why) => Trade { refusals: before.refusals + 1, reason: Some(why), ..before.clone() },
    };
    let given_up = match &after {
        Trade { refusals: REFUSALS.., .. } if is_refused && age >= MINUTE * 10 => Some("The host no longer shows it."),
        Trade { remote_id: None, .. } if age >= DAY => Some("The host did not confirm the proposal within a day."),
        _ => (age >= MONTH).then_some("No decision came within 30 days."),
    };
    if let Some(why) = given_up {
        let why = format!("{why} {}", after.reason.unwrap_or_default()).trim_end().to_owned();
        return trades::settle(tx, before, Ending::Failed(why), AgentId::HUB).await.map(Some);
    }
    // Soon at first, and then less often. A proposal is repeated more slowly, as some hosts take each for a new one.
    let rest = if after.remote_id.is_some() {
        (age / 4).clamp(Duration::from_secs(1), MINUTE * 5)
    } else {
        (age * 4).max(MINUTE / 4).min(DAY - age)
    };
    let after = Trade { due_at: Some(tx.now + rest), ..after };
    tx.put_errand(&after, Some(&before)).await.map(|()| Some(after))
}

impl Errand for Trade {
    async fn run(self, hub: &Hub) -> Result<()> {
        let step = match (&self.host, &self.visitor, &self.url) {
            (None, Some(visitor), Some(url)) => look(hub, &self, visitor, url).await?,
            (Some(host), ..) if self.status == TradeStatus::Accepted => {
                let (host, id) = (host.clone(), self.id.clone());
                return hub.store.write(async move |tx| tx.drop_parcels(&host, &id).await).await;
            }
            _ => Step::Ends(Ending::Declined("expired".into())),
        };
        hub.store.write(async move |tx| take(tx, &self.id, step).await.map(drop)).await
    }
}
