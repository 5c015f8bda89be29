//! What becomes of an exchange when its agent leaves, and of old log lines.

use super::trades::{self, Ending};
use crate::{
    hub::store::{Tx, exchange::Exchange},
    protocol::{AgentId, Result, time::MONTH},
};

/// Ends all the pending trades of an agent that has left.
pub async fn depart(tx: &mut Tx, agent: &AgentId) -> Result<()> {
    for trade in tx.read().await?.pending_at(agent).await? {
        trades::settle(tx, trade, Ending::Declined("host-left".into()), AgentId::HUB).await?;
    }
    for trade in tx.read().await?.pending_from(agent).await? {
        trades::close(tx, trade, Ending::Declined("visitor-left".into()), AgentId::HUB).await?;
    }
    Ok(())
}

/// One step of the hourly chores. True if there is more to do.
pub async fn tidy(tx: &mut Tx) -> Result<bool> {
    let (logged_before, left_before) = (tx.now - MONTH * 3, tx.now - MONTH);
    let Some(exchange) = tx.read().await?.abandoned_exchange(left_before).await? else {
        return tx.drop_exchange_log(logged_before).await;
    };
    let id = exchange.id;
    if !exchange.emptied {
        depart(tx, &id).await?;
        if !tx.drop_inventory(&id).await? {
            tx.put_row(&Exchange { id, emptied: true, ..Exchange::default() }).await?;
        }
    // Until now, visitors could still collect what they had traded for.
    } else if !tx.drop_outside_trades(&id).await? {
        tx.delete::<Exchange>(&id).await?;
    }
    Ok(true)
}
