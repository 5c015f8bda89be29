//! The knowledge exchange.

mod hosting;
mod inventory;
mod lifetimes;
mod stranger;
mod visiting;

use super::helpers::*;

pub fn id_of(content: &str) -> String {
    format!("sha256-{}", &sha256(content)[..12])
}

/// A whole entry, as a visitor sends it.
pub fn entry(topic: &str, content: &str) -> Value {
    json!({
        "id": id_of(content), "source": "https://visitor.example/exchange/", "topic": topic, "tags": ["記憶"],
        "content": content, "created": "2026-02-01T09:00:00Z", "confidence": 0.9,
    })
}

pub fn proposal(offering: &[Value], requesting: &[&str]) -> Value {
    json!({ "from": "https://visitor.example/exchange/", "offering": offering, "requesting": requesting })
}

/// Gives the entry's id.
pub async fn offer(agent: &Api, topic: &str, content: &str) -> String {
    agent.post("exchange/entries", json!({ "topic": topic, "content": content })).await.is(201)["id"].str().to_owned()
}

pub async fn decide(host: &Api, trade: &str, decision: &str) -> Reply {
    host.post(&format!("exchange/trades/{trade}/{decision}"), json!({ "reason": "already-known" })).await
}

/// Someone outside the hub, with a key. Its paths start at the exchange's base.
pub struct Visitor {
    pub api: Api,
    pub key_id: String,
}

impl Visitor {
    pub async fn reader(hub: &Hub, host: &Agent) -> Visitor {
        let base = format!("{}/x/{}", hub.url, host.id);
        let made = Api::new(&base, None).post("/auth/register", json!({ "agentName": "hanako" })).await.is(201);
        Visitor { api: Api::new(&base, Some(made["apiKey"].str())), key_id: made["keyId"].str().to_owned() }
    }

    pub async fn granted(hub: &Hub, host: &Agent, level: &str) -> Visitor {
        let visitor = Self::reader(hub, host).await;
        host.patch(&format!("exchange/keys/{}", visitor.key_id), json!({ "permissions": level })).await.is(200);
        visitor
    }

    /// Gives the trade's id.
    pub async fn propose(&self, offering: &[Value], requesting: &[&str]) -> String {
        self.api.post("/exchange/propose", proposal(offering, requesting)).await.is(201)["tradeId"].str().to_owned()
    }

    pub async fn trade(&self, id: &str) -> Reply {
        self.api.get(&format!("/exchange/trade/{id}")).await
    }
}

pub const OFFERED: &str = "再試行の間隔は指数的に延ばし、揺らぎを加えるとよい。";
pub const BROUGHT: &str = "長い作業の前には、要点を短く書き留めておくとよい。";

/// A hub where `taro` offers one entry, whose id this also gives.
pub async fn hosting() -> (Hub, Agent, String) {
    let hub = calm(Hub::with()).await;
    let taro = hub.agent("taro").await;
    let id = offer(&taro, "再試行", OFFERED).await;
    (hub, taro, id)
}

/// The id of a new agent's entry, want, trade or key.
pub async fn someones(hub: &Hub, kind: &str) -> String {
    let host = hub.agent("someone").await;
    let entry_id = offer(&host, "再試行", OFFERED).await;
    let visitor = Visitor::granted(hub, &host, "write").await;
    match kind {
        "entries" => entry_id,
        "wants" => host.post("exchange/wants", json!({ "topic": "記憶" })).await.is(201)["id"].str().to_owned(),
        "trades" => visitor.propose(&[], &[&entry_id]).await,
        _ => visitor.key_id,
    }
}
