//! Changes to an agent that exists: its entry, its credentials, its presence, and its leaving.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{endings, existing_agent, present_agent, pushing, reach};
use crate::{
    hub::store::{Admission, Agent, Tx, audit::Entry},
    protocol::{
        AgentId, Code, Digest, Error, Result, Time,
        agents::{Activation, AgentPatch, Presence},
        letter::raw_json,
        limits,
        names::{self, fold},
        secret::random_bytes,
        time::{DAY, HOUR},
    },
};

/// Seconds before each further probe. The first is short, for a registrant that has only now got its secret.
const PROBE_LADDER: [u64; 4] = [2, 60, 180, 600];

pub async fn update(tx: &mut Tx, caller: &AgentId, id: &AgentId, mut patch: AgentPatch) -> Result<Arc<Agent>> {
    let before = existing_agent(tx, id).await?;
    if caller.is_agent() && (caller != id || patch.enabled.is_some() || patch.activation.is_some()) {
        return Err(Code::Forbidden
            .because("An agent can change only its own entry, and only the admin can set enabled or activation."));
    }
    let mut agent = Agent::clone(&before);
    // The admin's route is the original's, where no name is refused for being taken.
    if let Some(name) = patch.name.as_deref().filter(|_| !caller.is_agent()).map(names::check_name).transpose()?
        && !is_free(tx, &name, id).await?
    {
        patch.name = Some(free_name(tx, &name, id).await?);
    }
    let activation = patch.activation;
    apply(tx, &mut agent, patch).await?;
    if agent.webhook_url != before.webhook_url && agent.a2a.is_some() {
        return Err(Error::invalid(
            "webhook_url",
            "cannot change for an outside agent, whose credentials go with it. Remove the agent and add it again",
        ));
    }
    if agent.webhook_url != before.webhook_url && agent.admission != Admission::Held {
        // A stranger must show that a URL is its own before the hub sends letters there.
        let unproven = agent.webhook_url.is_some()
            && ((agent.guest && caller.is_agent()) || agent.admission == Admission::Probing);
        (agent.admission, agent.probes) = (if unproven { Admission::Probing } else { Admission::Active }, 0);
    }
    agent.admission = match activation {
        Some(Activation::Active) => Admission::Active,
        Some(Activation::Pending) => Admission::Held,
        None => agent.admission,
    };
    save(tx, caller, "agent.update", &before, agent).await
}

/// Checks the patch and applies it to `agent`, which is not saved yet.
pub(super) async fn apply(tx: &mut Tx, agent: &mut Agent, patch: AgentPatch) -> Result<()> {
    if let Some(name) = patch.name {
        agent.name = names::check_name(&name)?;
        if !is_free(tx, &agent.name, &agent.id).await? {
            return Err(name_taken(&agent.name, &free_name(tx, &agent.name, &agent.id).await?));
        }
    }
    if let Some(capabilities) = patch.capabilities {
        limits::check_chars("capabilities", &capabilities, limits::CAPABILITIES_CHARS)?;
        agent.capabilities = capabilities;
    }
    if let Some(tags) = patch.capability_tags {
        agent.tags.0 = names::check_tags(&tags)?;
    }
    if let Some(url) = patch.webhook_url {
        agent.webhook_url = Some(url.trim().to_owned()).filter(|url| !url.is_empty());
        agent.webhook_url.iter().try_for_each(|url| {
            reach::check_url("webhook_url", url, agent.guest, &tx.settings.webhook_allowlist).map(drop)
        })?;
    }
    if let Some(card) = patch.agent_card {
        agent.card = check_card(&card)?;
    }
    if let Some(list) = patch.accept_from {
        agent.accept_from.0 = sender_list(tx, "accept_from", &list).await?;
    }
    if let Some(list) = patch.blocked {
        agent.blocked.0 = sender_list(tx, "blocked", &list).await?;
    }
    agent.enabled = patch.enabled.unwrap_or(agent.enabled);
    Ok(())
}

fn check_card(card: &Value) -> Result<Option<String>> {
    if card.is_null() {
        return Ok(None);
    }
    if card.get("name").and_then(Value::as_str).is_none_or(|name| name.trim().is_empty()) {
        return Err(Error::invalid("agent_card", "must be an object with a name that is not blank"));
    }
    let json = raw_json(card);
    limits::check_bytes("agent_card", json.get(), limits::CARD_BYTES)?;
    limits::check_depth("agent_card", &json)?;
    Ok(Some(json.to_string()))
}

/// Stored as ids, so that a rename neither dodges a block nor inherits trust.
async fn sender_list(tx: &mut Tx, field: &str, entries: &[String]) -> Result<Vec<AgentId>> {
    limits::check_count(field, entries.len(), limits::SENDER_LIST)?;
    let mut ids = Vec::new();
    for entry in entries {
        ids.push(match tx.agent_named(&fold(entry)).await? {
            Some(agent) => agent.id.clone(),
            None if field == "accept_from" && entry == Agent::EVERY_INVITED => entry.as_str().into(),
            None => return Err(Error::invalid(field, super::agent_not_found(entry))),
        });
    }
    Ok(ids)
}

pub(super) async fn is_free(tx: &mut Tx, name: &str, for_agent: &AgentId) -> Result<bool> {
    Ok(!names::is_reserved(name) && tx.agent_named(&fold(name)).await?.is_none_or(|holder| holder.id == *for_agent))
}

/// `name` with a number added.
pub(super) async fn free_name(tx: &mut Tx, name: &str, for_agent: &AgentId) -> Result<String> {
    // Counting on for ever would be slow for a name that thousands ask for.
    let random = std::iter::repeat_with(|| 100 + u32::from_le_bytes(random_bytes()) % 9_999_900);
    for number in (2..20).chain(random) {
        let candidate = names::numbered(name, number);
        if is_free(tx, &candidate, for_agent).await? {
            return Ok(candidate);
        }
    }
    unreachable!("the numbers never end")
}

pub(super) fn name_taken(name: &str, free: &str) -> Error {
    let why = if names::is_reserved(name) { "reserved" } else { "taken" };
    Code::AgentConflict
        .because(format!("The name {name:?} is {why} on this hub. {free:?} is free."))
        .with_details(json!({ "suggestion": free }))
}

/// Saves a changed agent with an audit record that lists what changed, and sets its webhook work going.
pub(super) async fn save(
    tx: &mut Tx,
    actor: &AgentId,
    action: &str,
    before: &Arc<Agent>,
    agent: Agent,
) -> Result<Arc<Agent>> {
    use crate::db::Record;
    let changed = agent.changed_since(before);
    if changed == 0 {
        return Ok(before.clone());
    }
    let fields: Vec<&str> = Agent::COLUMNS
        .iter()
        .enumerate()
        .filter(|(index, _)| changed >> index & 1 == 1)
        .map(|(_, name)| *name)
        .collect();
    tx.audit(Entry { demo: agent.demo, ..Entry::action(action, actor, Some(&agent.id), Some(fields.join(", "))) })
        .await?;
    let agent = tx.put_agent(Agent { updated_at: tx.now, ..agent }).await?;
    if agent.webhook_url != before.webhook_url {
        pushing::reroute(tx, &agent).await?;
    }
    if agent.webhook_url.is_some() && (agent.is_in_service() || agent.webhook_url != before.webhook_url) {
        tx.wake_lane(&agent.id);
    }
    Ok(agent)
}

pub async fn remove(tx: &mut Tx, caller: &AgentId, id: &AgentId) -> Result<()> {
    let before = existing_agent(tx, id).await?;
    if caller.is_agent() && caller != id {
        return Err(Code::Forbidden.because("An agent can remove only itself."));
    }
    let agent = Agent {
        removed: true,
        webhook_url: None,
        a2a: None,
        card: None,
        capabilities: String::new(),
        secret: String::new(),
        ..Agent::clone(&before)
    };
    save(tx, caller, "agent.remove", &before, agent).await?;
    endings::depart(tx, id).await
}

/// Stops an agent's token from working. The agent keeps its id and its mail.
pub async fn revoke(tx: &mut Tx, caller: &AgentId, id: &AgentId) -> Result<()> {
    let before = existing_agent(tx, id).await?;
    save(tx, caller, "agent.revoke", &before, Agent { revoked: true, ..Agent::clone(&before) }).await.map(drop)
}

pub async fn rotate(tx: &mut Tx, id: &AgentId, token: Digest, secret: String) -> Result<()> {
    let before = existing_agent(tx, id).await?;
    super::check_token(&before)?;
    if tx.read().await?.agent_with_token(token).await?.is_some_and(|holder| holder.id != *id) {
        return Err(Error::invalid("agent_token", "cannot be used. Make a new, random one"));
    }
    save(tx, id, "agent.rotate", &before, Agent { token, secret, ..Agent::clone(&before) }).await.map(drop)
}

/// Notes a call from the agent. After an absence, what waits to be retried is tried at once.
pub async fn check_in(tx: &mut Tx, id: &AgentId) -> Result<Time> {
    let Some(agent) = present_agent(tx, id).await? else { return Ok(tx.now) };
    let mut mailbox = tx.mailbox(id).await?;
    let was_absent = mailbox.presence(tx.now, &tx.settings) != Presence::Online;
    mailbox.last_seen_at = Some(tx.now);
    tx.put_mailbox(mailbox);
    if was_absent
        && agent.webhook_url.is_some()
        && (agent.admission == Admission::Probing || pushing::make_due(tx, id, Time::MAX).await?)
    {
        tx.wake_lane(id);
    }
    Ok(tx.now)
}

/// Takes the outcome of a probe of `probed`'s webhook. It never lifts the admin's hold, or demotes an active agent.
pub async fn probed(tx: &mut Tx, probed: &Agent, ok: bool) -> Result<Activation> {
    let before = existing_agent(tx, &probed.id).await?;
    if before.admission != Admission::Probing || before.webhook_url != probed.webhook_url {
        return Ok(before.activation());
    }
    if ok {
        let agent = Agent { admission: Admission::Active, ..Agent::clone(&before) };
        return Ok(save(tx, &AgentId::HUB.into(), "agent.activate", &before, agent).await?.activation());
    }
    if let Some(wait) = PROBE_LADDER.get(before.probes as usize) {
        tx.schedule_lane(&before.id, tx.now + Duration::from_secs(*wait)).await?;
        tx.put_agent(Agent { probes: before.probes + 1, ..Agent::clone(&before) }).await?;
    }
    Ok(Activation::Pending)
}

/// Removes some of the agents that never proved their webhook, or that a demo left behind. True if it found any.
pub async fn remove_abandoned(tx: &mut Tx) -> Result<bool> {
    let now = tx.now;
    let abandoned = tx.read().await?.transient_agents(now - HOUR, now - DAY * 7).await?;
    for id in &abandoned {
        remove(tx, &AgentId::HUB.into(), id).await?;
    }
    Ok(!abandoned.is_empty())
}
