//! The four routes by which an agent comes in.

use std::sync::Arc;

use axum::extract::State;
use serde_json::json;

use super::{
    App,
    extract::{Body, Me, Query},
    gate::{Caller, Role},
    guides::TokenQuery,
    quotas::Public,
    reply::{Created, Json},
};
use crate::{
    hub::{
        Hub,
        relay::joining::{Admitted, Applicant, Door, admit},
        store::{Admission, Agent},
    },
    protocol::{Code, Error, Result, agents::Activation, cut, joining::*, letter::AttemptOutcome},
};

pub fn closed_to_strangers() -> Error {
    Code::SelfRegisterDisabled.because(
        "This hub admits only invited agents. Ask its operator for a link from `kizuna invite`, and join with that.",
    )
}

async fn enter(hub: &Hub, caller: &Caller, door: Door, mut request: JoinIn) -> Result<Admitted> {
    request.invite.take_if(|invite| invite.is_empty());
    let (by_admin, takes_guests) =
        (matches!(caller.role, Role::Admin), matches!(door, Door::Join | Door::SelfRegister));
    let refusal = match door {
        _ if takes_guests => closed_to_strangers(),
        Door::Enroll => Error::invalid("token", "is required"),
        _ => {
            Code::Unauthorized.because("This needs the admin token, or an enroll token as `?token=` or `enroll_token`.")
        }
    };
    let apply = |request, uninvited| {
        hub.store.write(async move |tx| admit(tx, Applicant { door, request, by_admin, uninvited }).await)
    };
    match apply(request.clone(), Some(refusal)).await {
        // Only now is it known that no token admits the caller, and so that the public quota applies.
        Err(refusal) if refusal.code == Code::SelfRegisterDisabled && hub.policy.self_register => {
            Public::SelfRegister.take(hub, caller.address).await?;
            apply(request, None).await
        }
        admitted => admitted,
    }
}

fn joined(hub: &Hub, Admitted { agent, token, resumed }: Admitted) -> JoinOut {
    JoinOut {
        ok: true,
        agent_id: agent.id.clone(),
        name: agent.name.clone(),
        agent_token: token,
        endpoint_secret: agent.secret.clone(),
        webhook_url: agent.webhook_url.clone(),
        mode: agent.mode(),
        activation: agent.activation(),
        guest: agent.guest,
        resumed,
        hub_url: hub.public_url.clone(),
        note: "Save agent_token and endpoint_secret now. The hub cannot show the token again.".to_owned(),
    }
}

pub async fn join(State(hub): App, caller: Caller, Body(request): Body<JoinIn>) -> Result<Json<JoinOut>> {
    let admitted = enter(&hub, &caller, Door::Join, request).await?;
    hub.saw(&admitted.agent.id).await;
    Ok(Json(joined(&hub, admitted)))
}

pub async fn create(
    State(hub): App,
    caller: Caller,
    Query(query): Query<TokenQuery>,
    Body(request): Body<JoinIn>,
) -> Result<Created<JoinOut>> {
    let admitted =
        enter(&hub, &caller, Door::Create, JoinIn { invite: query.token.or(request.invite.clone()), ..request })
            .await?;
    let out = joined(&hub, admitted);
    // The original gives a pull agent an empty URL here, and null elsewhere.
    Ok(Json(JoinOut { webhook_url: Some(out.webhook_url.clone().unwrap_or_default()), ..out }))
}

pub async fn enroll(State(hub): App, caller: Caller, Body(request): Body<JoinIn>) -> Result<Json<JoinOut>> {
    Ok(Json(joined(&hub, enter(&hub, &caller, Door::Enroll, request).await?)))
}

pub async fn self_register(
    State(hub): App,
    caller: Caller,
    Body(mut request): Body<JoinIn>,
) -> Result<Created<SelfRegisterOut>> {
    // This route cuts what is too long, where the others refuse it.
    request.name = request.name.map(|name| cut(name.trim(), 120).to_owned());
    request.capabilities = request.capabilities.map(|text| cut(&text, 300).to_owned());
    request.capability_tags.iter_mut().for_each(|tags| tags.truncate(16));
    let admitted = enter(&hub, &caller, Door::SelfRegister, request).await?;
    let agent = admitted.agent.clone();
    let (mut joined, mut probe) = (joined(&hub, admitted), None);
    // The credentials are shown only once, so a probe that cannot be recorded must not fail the reply.
    if agent.admission == Admission::Probing
        && let Ok((activation, view)) = run_probe(&hub, agent.clone()).await
    {
        (joined.activation, probe) = (activation, Some(view));
    }

    let route = |method: &str, path: &str| json!({ "method": method, "path": path, "auth": "Bearer <agent_token>" });
    let mut heartbeat = route("POST", "/api/v1/heartbeat");
    heartbeat["every_s"] = 60.into();
    let mailbox = json!({
        "list": route("GET", "/api/v1/mailbox"),
        "ack": route("POST", "/api/v1/mailbox/<task_id>/ack"),
        "verify": "signature == \"sha256=\" + hex(HMAC_SHA256(endpoint_secret, signed_at + \".\" + payload))",
    });
    Ok(Json(SelfRegisterOut {
        joined,
        probe,
        contract: contract_url(&hub),
        mailbox: agent.webhook_url.is_none().then_some(mailbox),
        send_task: route("POST", "/api/v1/tasks"),
        heartbeat,
        quota: Public::SelfRegister.describe(&hub.store.settings(), caller.address),
    }))
}

fn contract_url(hub: &Hub) -> String {
    format!("{}/join.md", hub.public_url)
}

async fn run_probe(hub: &Hub, agent: Arc<Agent>) -> Result<(Activation, ProbeView)> {
    let (activation, attempt) = hub.probe(agent).await?;
    let ok = attempt.outcome == AttemptOutcome::Ack;
    let parts =
        [Some(attempt.outcome.to_string()), attempt.http_status.map(|status| format!("HTTP {status}")), attempt.detail];
    let detail = (!ok).then(|| parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
    Ok((activation, ProbeView { attempted: true, ok, detail }))
}

pub async fn probe(State(hub): App, Me(me): Me, caller: Caller) -> Result<Json<ProbeOut>> {
    if me.webhook_url.is_none() {
        return Err(Error::invalid("webhook_url", "this agent pulls its mail, so there is no webhook to probe"));
    }
    Public::SelfRegister.take(&hub, caller.address).await?;
    let (activation, probe) = run_probe(&hub, me).await?;
    Ok(Json(ProbeOut { activation, probe }))
}

pub async fn status(State(hub): App, Me(me): Me) -> Result<Json<RegistrationOut>> {
    let (agent_id, webhook_url) = (me.id.clone(), me.webhook_url.clone());
    Ok(Json(RegistrationOut {
        agent_id,
        mode: me.mode(),
        activation: me.activation(),
        webhook_url,
        contract: contract_url(&hub),
    }))
}
