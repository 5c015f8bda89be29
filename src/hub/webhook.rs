//! One signed request to an agent's webhook, and what its answer means.

use std::time::Instant;

use super::{
    Hub,
    outbound::{Call, Failure, Reply},
    relay::{content, directory},
    store::Agent,
};
use crate::protocol::{
    AgentId, Result,
    agents::Activation,
    cut,
    letter::{Attempt, AttemptOutcome, Content, Envelope, Format, Kind, Meta, Sender},
    secret::random_bytes,
    signature, to_json,
};

const DELIVER_PATH: &str = "/kizuna/deliver";

pub struct Parcel {
    pub id: String,
    pub envelope: String,
    pub attempt: usize,
    /// Whether a guest can see the attempt, and so must not be shown what the webhook said.
    pub guest_involved: bool,
}

impl Hub {
    /// Gives the attempt, and whether its receipt counts as reading the letter.
    pub async fn call_webhook(&self, agent: &Agent, parcel: Parcel) -> (Attempt, bool) {
        let timestamp = self.now().to_string();
        let headers = [
            ("x-kizuna-task-id", &*parcel.id),
            ("x-kizuna-timestamp", &timestamp),
            ("x-kizuna-attempt", &parcel.attempt.to_string()),
            ("x-kizuna-signature", &signature::sign(&agent.secret, &timestamp, parcel.envelope.as_bytes())),
        ];
        let started = Instant::now();
        let answer = match deliver_url(agent) {
            Some(url) => self.outbound.call(Call::post(url, agent.guest, &headers, parcel.envelope)).await,
            None => Err(Failure::Unreachable("the webhook's URL cannot be read".to_owned())),
        };
        let received = answer.as_ref().ok().filter(|reply| (200..300).contains(&reply.status));
        let receipt = received.and_then(|reply| serde_json::from_slice::<serde_json::Value>(&reply.body).ok());
        match receipt.filter(|receipt| receipt["task_id"] == parcel.id) {
            Some(receipt) => (
                Attempt {
                    http_status: received.map(|reply| reply.status),
                    ..self.attempt(AttemptOutcome::Ack, started, None)
                },
                receipt["read"] != false,
            ),
            None => (self.failed_attempt(&answer, started, parcel.guest_involved), false),
        }
    }

    /// An attempt that has just ended. It gets its number when it is recorded.
    pub fn attempt(&self, outcome: AttemptOutcome, started: Instant, detail: Option<String>) -> Attempt {
        let took = started.elapsed();
        self.store.shared.metrics.count_attempt(outcome, took);
        Attempt {
            n: 0,
            attempted_at: self.now(),
            outcome,
            http_status: None,
            latency_ms: Some(took.as_millis() as u64),
            detail,
        }
    }

    /// For an answer that is no receipt.
    pub fn failed_attempt(&self, answer: &Result<Reply, Failure>, started: Instant, guest_involved: bool) -> Attempt {
        let (outcome, detail) = match answer {
            Ok(Reply { status: 200..300, .. }) => {
                (AttemptOutcome::BadAck, Some("the reply is not JSON with this letter's task_id".to_owned()))
            }
            Ok(Reply { status: 300..400, .. }) => {
                (AttemptOutcome::Http4xx, Some("the reply is a redirect, which is not followed".to_owned()))
            }
            Ok(Reply { status, body }) => (
                if *status < 500 { AttemptOutcome::Http4xx } else { AttemptOutcome::Http5xx },
                (!guest_involved).then(|| cut(&String::from_utf8_lossy(body), 300).to_owned()),
            ),
            Err(Failure::Timeout) => (
                AttemptOutcome::Timeout,
                Some(format!("no receipt within {:?}", self.store.settings().ack_timeout_s.seconds())),
            ),
            Err(failure) => (AttemptOutcome::NetworkError, Some(cut(&failure.to_string(), 300).to_owned())),
        };
        let attempt = self.attempt(outcome, started, detail);
        let latency_ms = attempt.latency_ms.filter(|_| !matches!(answer, Err(Failure::Unreachable(_))));
        Attempt { http_status: answer.as_ref().ok().map(|reply| reply.status), latency_ms, ..attempt }
    }

    /// Sends a letter that is neither queued nor audited. Its receipt activates a pending agent.
    pub async fn probe(&self, agent: std::sync::Arc<Agent>) -> Result<(Activation, Attempt)> {
        let id = format!("P-{}", hex::encode_upper(random_bytes::<4>()));
        let text = "Answer with a receipt for this task_id to activate your webhook. There is nothing else to do.";
        let envelope = to_json(&Envelope {
            task_id: &id,
            from: Sender {
                agent_id: AgentId::ADMIN.into(),
                name: content::name_of(&AgentId::HUB.into(), None),
                guest: false,
            },
            content: Content::new(Some("Activation probe".to_owned()), &text, Format::Text),
            meta: Meta { attempt: 1, enqueued_at: self.now(), hub: self.public_url.clone() },
            kind: Kind::Note,
            reply_to: None,
        });
        let (attempt, _) =
            self.call_webhook(&agent, Parcel { id, envelope, attempt: 1, guest_involved: agent.guest }).await;
        let ok = attempt.outcome == AttemptOutcome::Ack;
        Ok((self.store.write(async move |tx| directory::probed(tx, &agent, ok).await).await?, attempt))
    }
}

/// The suffix goes on the path, so that no query or fragment can swallow it.
fn deliver_url(agent: &Agent) -> Option<url::Url> {
    let mut url = url::Url::parse(agent.webhook_url.as_ref()?).ok()?;
    let path = url.path().trim_end_matches('/');
    url.set_path(&[path.strip_suffix(DELIVER_PATH).unwrap_or(path), DELIVER_PATH].concat());
    Some(url)
}
