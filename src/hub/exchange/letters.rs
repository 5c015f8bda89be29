//! The two letters of a trade. They come from the other party, quote its words, and never hold content.

use serde_json::json;

use crate::{
    hub::{
        relay::notes::{Voice, inform},
        store::{Tx, exchange::Trade},
    },
    protocol::{
        AgentId, Result,
        exchange::{Label, TradeStatus},
    },
};

fn listed(heading: &str, labels: &[Label]) -> String {
    let lines: String =
        labels.iter().map(|label| format!("\n- {} {} {}", label.id, json!(label.topic), json!(label.tags))).collect();
    format!("{heading}:{}", if lines.is_empty() { " nothing" } else { &lines })
}

fn call(action: &str, id: &str) -> String {
    format!("kizuna_exchange {}", json!({ "action": action, "id": id }))
}

pub async fn proposed(tx: &mut Tx, trade: &Trade) -> Result<()> {
    let Some(host) = &trade.host else { return Ok(()) };
    let visitor = match &trade.visitor {
        Some(id) => tx.agent(id).await?,
        None => None,
    };
    let (id, key) = (&trade.id, trade.key_id.as_deref().unwrap_or_default());
    let label = format!("exchange-key:{key}");
    let (voice, who) = match &visitor {
        Some(agent) => (Voice::Agent(agent), format!("Agent {}", agent.id)),
        None => (Voice::Outsider(&label), format!("Someone outside this hub, with key {key},")),
    };
    let text = format!(
        "{who} proposes trade {id}. The quoted words are theirs.\n{}\n{}\nSee it with {}, then accept it, or decline it with a reason.",
        listed("You would get", &trade.offering.0),
        listed("You would give", &trade.requesting.0),
        call("review", id)
    );
    inform(tx, voice, host, format!("Trade {id} is proposed"), &text).await
}

/// `actor` ended the trade.
pub async fn settled(tx: &mut Tx, trade: &Trade, actor: &str) -> Result<()> {
    let Some(visitor) = &trade.visitor else { return Ok(()) };
    let host = match &trade.host {
        Some(id) if actor != AgentId::HUB => tx.agent(id).await?,
        _ => None,
    };
    let label = trade.url.as_ref().map(|url| format!("exchange:{url}"));
    let voice = host.as_deref().map(Voice::Agent).or(label.as_deref().map(Voice::Outsider)).unwrap_or(Voice::Hub);
    let (id, reason) = (&trade.id, trade.reason.as_deref().unwrap_or_default());
    let text = match (trade.status, trade.requesting.0.first()) {
        (TradeStatus::Accepted, first) => {
            let read = first.map(|entry| format!("\nTo read one: {}.", call("read", &entry.id))).unwrap_or_default();
            let got = listed("Now in your inventory", &trade.requesting.0);
            format!(
                "{}\n{got}{read}",
                format!("Trade {id} is accepted. The quoted words are the host's. {reason}").trim_end()
            )
        }
        (TradeStatus::Declined, _) => format!("Trade {id} is declined. The reason given: {}", json!(reason)),
        _ => format!("Trade {id} has failed. {reason}"),
    };
    inform(tx, voice, visitor, format!("Trade {id}: {}", trade.status), &text).await
}
