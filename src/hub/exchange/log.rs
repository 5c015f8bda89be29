//! An exchange's log, which its agent can read, and which is also written to the hub's audit.

use crate::{
    hub::store::{Reader, Tx, audit::Entry, exchange::LogLine},
    protocol::{
        AgentId, Result,
        exchange::LogView,
        paging::{Page, Window},
    },
};

/// `detail` holds only ids and words of ours. One audit record serves all the `agents`.
pub async fn record(tx: &mut Tx, agents: &[&AgentId], event: &str, actor: &str, detail: String) -> Result<()> {
    for agent in agents {
        let (id, agent) = (tx.next_id(), AgentId::clone(agent));
        tx.put_row(&LogLine { id, agent, event: event.into(), actor: actor.into(), detail: detail.clone() }).await?;
    }
    let (action, actor) = (format!("exchange.{event}"), actor.into());
    tx.audit(Entry::action(&action, &actor, agents.first().copied(), Some(detail))).await.map(drop)
}

/// An outsider sees only what concerns keys, and of their trades only the ids.
pub async fn page(reader: &mut Reader, agent: &AgentId, for_outsider: bool, window: Window) -> Result<Page<LogView>> {
    let (mut lines, total) = reader.exchange_log(agent, for_outsider, window).await?;
    for line in lines.iter_mut().filter(|_| for_outsider) {
        line.detail.truncate(line.detail.find(':').unwrap_or(line.detail.len()));
    }
    let view =
        |line: LogLine| LogView { at: line.id.time(), event: line.event, actor: line.actor, detail: line.detail };
    Ok(window.page(lines.into_iter().map(view).collect(), total))
}
