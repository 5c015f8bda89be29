//! The directory, and an agent's own entry.

use std::sync::Arc;

use axum::extract::State;

use super::{
    App,
    extract::{Admin, Body, Id, Me, Party, Query},
    gate::Caller,
    quotas::Public,
    reply::Json,
    views::{agent_view, log_id_of},
};
use crate::{
    hub::{
        Hub, exchange,
        relay::{agent_not_found, directory, joining::own_or_new},
        store::{Admission, Agent, AgentFilter, Letter},
    },
    protocol::{
        AgentId, Code, Digest, Result,
        agents::*,
        names::fold,
        paging::{Page, Window},
        secret,
    },
};

pub async fn list(
    State(hub): App,
    Party(caller): Party,
    Query(query): Query<AgentsQuery>,
) -> Result<Json<Page<AgentView>>> {
    let window = Window::new(query.limit, query.offset, 500);
    let activation = query.activation.unwrap_or(ActivationFilter::Active);
    if caller.is_agent() && activation == ActivationFilter::Pending {
        return Ok(Json(window.page(Vec::new(), 0)));
    }
    let filter = AgentFilter {
        text: query.q.as_deref().map(fold),
        tag: query.tag.as_deref().map(fold),
        presence: query.status,
        online_since: hub.now() - hub.store.settings().heartbeat_window_s.seconds(),
        enabled: query.enabled,
        activation: if caller.is_agent() { ActivationFilter::Active } else { activation },
    };
    let (rows, total) = hub.store.read().await?.directory(&filter, window).await?;
    Ok(Json(
        window.page(rows.iter().map(|(agent, mailbox)| agent_view(&hub, agent, mailbox, &caller)).collect(), total),
    ))
}

/// The agent with this id or name.
pub async fn find(hub: &Hub, name: &str) -> Result<Arc<Agent>> {
    // An exact id is the common case, and is usually in memory.
    if let Some(agent) = hub.store.agent(&name.into()).await?.filter(|agent| !agent.removed) {
        return Ok(agent);
    }
    let id = hub.store.read().await?.id_named(&fold(name)).await?.ok_or_else(|| agent_not_found(name))?;
    hub.store.agent(&id).await?.filter(|agent| !agent.removed).ok_or_else(|| agent_not_found(name))
}

async fn view(hub: &Hub, agent: &Agent, viewer: &AgentId) -> Result<Json<AgentView>> {
    let mailbox = hub.store.read().await?.mailbox(&agent.id).await?;
    Ok(Json(agent_view(hub, agent, &mailbox, viewer)))
}

pub async fn show(State(hub): App, Party(caller): Party, Id { id }: Id) -> Result<Json<AgentDetail>> {
    let agent = find(&hub, &id).await?;
    if agent.admission != Admission::Active && caller.is_agent() && caller != agent.id {
        return Err(agent_not_found(&id));
    }
    let [received, sent] = hub.store.read().await?.recent(&agent.id).await?;
    let listed = |letters: Vec<Letter>, incoming: bool| {
        let visible = letters
            .into_iter()
            .filter(|letter| !caller.is_agent() || caller == letter.sender || caller == letter.recipient);
        let entry = |letter: Letter| {
            Some(RecentLetter {
                log_id: log_id_of(&letter)?,
                task_id: letter.id,
                from_agent: incoming.then(|| letter.shown_sender().clone()),
                to_agent: (!incoming).then_some(letter.recipient),
                outcome: letter.status,
                dequeued_at: letter.settled_at?,
            })
        };
        visible.filter_map(entry).collect()
    };
    Ok(Json(AgentDetail {
        recent_in: listed(received, true),
        recent_out: listed(sent, false),
        agent: view(&hub, &agent, &caller).await?.0,
    }))
}

pub async fn me(State(hub): App, Me(me): Me) -> Result<Json<AgentView>> {
    view(&hub, &me, &me.id).await
}

async fn change(hub: &Hub, caller: AgentId, id: AgentId, patch: AgentPatch) -> Result<Json<AgentView>> {
    let agent = hub.store.write(async move |tx| directory::update(tx, &caller, &id, patch).await).await?;
    view(hub, &agent, &agent.id).await
}

pub async fn update(
    State(hub): App,
    _: Admin,
    Id { id }: Id,
    Body(patch): Body<AgentPatch>,
) -> Result<Json<AgentView>> {
    change(&hub, AgentId::ADMIN.into(), find(&hub, &id).await?.id.clone(), patch).await
}

pub async fn update_me(
    State(hub): App,
    Me(me): Me,
    caller: Caller,
    Body(patch): Body<AgentPatch>,
) -> Result<Json<AgentView>> {
    // A new URL is probed, so for a guest it counts as a registration.
    if me.guest && patch.webhook_url.as_ref().is_some_and(|url| !url.is_empty() && Some(url) != me.webhook_url.as_ref())
    {
        Public::SelfRegister.take(&hub, caller.address).await?;
    }
    change(&hub, me.id.clone(), me.id.clone(), patch).await
}

async fn take_out(hub: &Hub, caller: AgentId, agent_id: AgentId) -> Result<Json<AgentOk>> {
    let id = agent_id.clone();
    let removal = hub.store.write(async move |tx| {
        directory::remove(tx, &caller, &id).await?;
        exchange::depart(tx, &id).await
    });
    removal.await?;
    Ok(Json(AgentOk { ok: true, agent_id }))
}

pub async fn remove(State(hub): App, _: Admin, Id { id }: Id) -> Result<Json<AgentOk>> {
    take_out(&hub, AgentId::ADMIN.into(), find(&hub, &id).await?.id.clone()).await
}

pub async fn leave(State(hub): App, Me(me): Me) -> Result<Json<AgentOk>> {
    take_out(&hub, me.id.clone(), me.id.clone()).await
}

pub async fn revoke(State(hub): App, _: Admin, Id { id }: Id) -> Result<Json<AgentOk>> {
    let agent = find(&hub, &id).await?;
    let agent_id = agent.id.clone();
    hub.store.write(async move |tx| directory::revoke(tx, &AgentId::ADMIN.into(), &agent.id).await).await?;
    Ok(Json(AgentOk { ok: true, agent_id }))
}

pub async fn rotate(State(hub): App, Me(me): Me, Body(input): Body<RotateIn>) -> Result<Json<RotateOut>> {
    let agent_token = own_or_new("agent_token", secret::AGENT_TOKEN, input.agent_token.as_deref())?;
    let endpoint_secret = own_or_new("endpoint_secret", secret::ENDPOINT_SECRET, input.endpoint_secret.as_deref())?;
    let (agent_id, token, secret) = (me.id.clone(), Digest::of(&agent_token), endpoint_secret.clone());
    hub.store.write(async move |tx| directory::rotate(tx, &me.id, token, secret).await).await?;
    Ok(Json(RotateOut { ok: true, agent_id, agent_token, endpoint_secret }))
}

pub async fn heartbeat(State(hub): App, me: Result<Me>) -> Result<Json<HeartbeatOut>> {
    // Here alone, the original answers 403 when there is no token.
    let Me(me) = me.map_err(|refusal| Code::Forbidden.because(refusal.message))?;
    let agent_id = me.id.clone();
    let at = hub.store.write(async move |tx| directory::check_in(tx, &me.id).await).await?;
    Ok(Json(HeartbeatOut { ok: true, agent_id, at }))
}
