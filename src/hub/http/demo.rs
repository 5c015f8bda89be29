//! `/demo/run`: one real letter between two throwaway agents, through the real rules and the real courier.

use std::{net::Ipv4Addr, sync::Arc, time::Instant};

use axum::extract::State as With;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::{
    App,
    extract::Body,
    gate::Caller,
    quotas::Public,
    reply::{Created, Json},
    views::log_id_of,
};
use crate::{
    hub::{
        Hub, courier,
        relay::{
            content::Sealed,
            directory,
            joining::{Applicant, Door, admit},
            pushing, reports,
            sending::{self, Outgoing},
        },
        store::Tx,
    },
    protocol::{
        AgentId, Code, Error, Result, Time,
        audit::{DemoIn, DemoOut, DemoStep},
        cut,
        joining::JoinIn,
        letter::{Content, Format, State, Status},
        names::Address,
        secret::{ENDPOINT_SECRET, new_token, random_bytes},
        signature,
        tasks::ReportIn,
    },
};

pub async fn run(With(hub): App, caller: Caller, Body(input): Body<DemoIn>) -> Result<Created<DemoOut>> {
    if !hub.policy.public_install {
        return Err(Code::DemoDisabled.because("This hub runs no public demo. On your own machine, try `kizuna demo`."));
    }
    Public::Demo.take(&hub, caller.address).await?;
    // In a task of its own, so that a visitor who leaves halfway leaves nothing behind.
    let run = hub.tasks.clone().spawn(async move {
        let suffix = hex::encode(random_bytes::<4>());
        let agents = ["DEMO-S", "DEMO-R"].map(|role| AgentId::from(&*format!("{role}-{suffix}")));
        let out = exchange(&hub, &agents, input).await;
        for id in agents {
            let _ = hub.store.write(async move |tx| directory::remove(tx, &AgentId::HUB.into(), &id).await).await;
        }
        out
    });
    run.await.map_err(Error::unavailable)?.map(Json)
}

/// What the throwaway webhook saw.
struct Arrival {
    signed: Value,
    receipt: Value,
}

/// A webhook on loopback that verifies its letter as any receiver should.
async fn receiver(secret: String) -> Result<(String, mpsc::Receiver<Arrival>, AbortOnDropHandle<std::io::Result<()>>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::unavailable)?;
    let url = format!("http://{}", listener.local_addr().map_err(Error::unavailable)?);
    let (arrived, arrivals) = mpsc::channel(1);
    let receive = async move |headers: HeaderMap, body: String| {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (timestamp, claimed) = (header("x-kizuna-timestamp"), header("x-kizuna-signature"));
        if !signature::verify(&secret, timestamp, body.as_bytes(), claimed) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let forgery_rejected = !signature::verify(&secret, timestamp, format!("{body} ").as_bytes(), claimed);
        let signed =
            json!({ "signature_head": cut(claimed, 23), "forgery_rejected": forgery_rejected, "timestamp": timestamp });
        let receipt =
            json!({ "status": "received", "task_id": header("x-kizuna-task-id"), "received_at": Time::system() });
        let _ = arrived.try_send(Arrival { signed, receipt: receipt.clone() });
        Ok(axum::Json(receipt))
    };
    let server = tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    Ok((url, arrivals, AbortOnDropHandle::new(server)))
}

async fn register(
    tx: &mut Tx,
    id: &AgentId,
    webhook_url: Option<String>,
    endpoint_secret: Option<String>,
) -> Result<()> {
    let request = JoinIn {
        name: Some(id.to_string()),
        agent_id: Some(id.to_string()),
        webhook_url,
        endpoint_secret,
        ..JoinIn::default()
    };
    admit(tx, Applicant { door: Door::Demo, request, by_admin: true, uninvited: None }).await.map(drop)
}

async fn exchange(hub: &Arc<Hub>, agents: &[AgentId; 2], input: DemoIn) -> Result<DemoOut> {
    let (started, mut steps) = (Instant::now(), Vec::new());
    let mut step = |name: &str, detail: &str, data: Value| {
        steps.push(DemoStep { at: hub.now(), step: name.into(), ok: true, detail: detail.into(), data })
    };
    let (secret, lease) = (new_token(ENDPOINT_SECRET), courier::new_lease());
    let (url, mut arrivals, _server) = receiver(secret.clone()).await?;
    let title = cut(input.title.as_deref().unwrap_or("A demo letter"), 120).to_owned();
    let body = cut(input.body.as_deref().unwrap_or("Please confirm that this arrived."), 800);
    let content = Sealed::new(&Content::new(Some(title), &body, Format::Text), body, None);

    let ([sender, recipient], own_lease) = (agents.clone(), lease.clone());
    let sent = hub.store.write(async move |tx| {
        register(tx, &sender, None, None).await?;
        register(tx, &recipient, Some(url), Some(secret)).await?;
        // The webhook is on this machine, so no other hub may take the lane.
        tx.lease_new_lane(&recipient, &own_lease, pushing::lease_end(tx.now, &tx.settings)).await?;
        let to = Some(Address::parse(&recipient));
        sending::send(
            tx,
            Outgoing { caller: sender, from: None, to, content, reply_to: None, note: false, parent: None },
        )
        .await
    });
    let sent = sent.await?;
    let ([sender, recipient], task_id) = (agents, sent.task_id);
    step("register", "Two throwaway agents joined.", json!({ "from": sender, "to": recipient }));
    step("enqueue", "The letter was synced to disk.", json!({ "task_id": task_id, "status_before": sent.status }));

    courier::drive(hub.clone(), recipient.clone(), lease).await?;
    let letter = hub.store.read().await?.letter(task_id).await?.filter(|letter| letter.status == Status::Delivered);
    let (Some(letter), Ok(arrival)) = (letter, arrivals.try_recv()) else {
        return Err(Code::Unavailable.because("The demo's letter was not delivered. Try again."));
    };
    let log_id = log_id_of(&letter).unwrap_or_default();
    let record = hub.store.read().await?.record(letter.audit_seq.unwrap_or_default()).await?;
    let ladder: Vec<f64> =
        hub.store.settings().retry_ladder_s.iter().map(|seconds| f64::from(*seconds) / 60.0).collect();
    step("sign", "The webhook verified the HMAC signature, and refused an altered copy.", arrival.signed);
    step("receipt", "The webhook answered with a receipt.", arrival.receipt);
    let audited = json!({ "log_id": log_id, "content_digest": letter.digest, "attempt_count": letter.attempts().len(), "retry_ladder_min": ladder });
    step("audit", "The outcome joined the audit chain.", audited);

    let (mut results, mut reply_task_id) = (Vec::new(), None);
    for (state, message) in
        [(State::Working, "On it."), (State::InputRequired, "By when?"), (State::Completed, "It arrived.")]
    {
        let (recipient, report) =
            (recipient.clone(), ReportIn { state, message: Some(message.into()), result: None, suppress_reply: None });
        let reported = hub.store.write(async move |tx| reports::report(tx, &recipient, task_id, report).await).await?;
        let mut data = json!({ "state": state, "category": reported.category });
        results.push(json!({ "state": state, "category": reported.category, "reported_at": reported.recorded_at }));
        if state.is_final() {
            reply_task_id = reported.relayed.map(|relayed| relayed.task_id);
            data["reply_task_id"] = json!(reply_task_id);
        }
        step(state.into(), &format!("The recipient reported {state}."), data);
    }
    Ok(DemoOut {
        ok: true,
        task_id,
        log_id,
        elapsed_ms: started.elapsed().as_millis() as u64,
        steps,
        proof: json!({ "audit_log": record, "attempts": letter.attempts(), "results": results, "reply_task_id": reply_task_id }),
        note: "Both agents have been removed. Their audit records are marked as a demo's.".to_owned(),
    })
}
