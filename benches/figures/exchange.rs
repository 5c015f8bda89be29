//! Searching one agent's 100,000 entries, on each engine.

use futures_util::future::join_all;

use crate::{
    measure::{Times, row, text, unlimited},
    support::*,
    wire::Http,
};

const ENTRIES: usize = 100_000;
const LOADERS: usize = 50;
const WORDS: [&str; 20] = [
    "記憶",
    "再試行",
    "設計",
    "障害",
    "検索",
    "翻訳",
    "哲学",
    "通信",
    "整理",
    "並行処理",
    "Rust",
    "PostgreSQL",
    "caching",
    "retries",
    "testing",
    "deployment",
    "security",
    "latency",
    "parsing",
    "queues",
];
const QUERIES: [(&str, &str); 4] =
    [("no match", "存在しない"), ("one match", "NOTE-00007"), ("a quarter match", "記憶"), ("two words", "rust 設計")];

async fn stocked(options: HubOptions) -> (Hub, Agent) {
    let hub = unlimited(options).await;
    let agent = hub.agent("collector").await;
    let load = async |first: usize| {
        let (mut link, mut random) = (Http::as_caller(&agent).await, fastrand::Rng::with_seed(first as u64));
        for number in (first..ENTRIES).step_by(LOADERS) {
            let [a, b, tags @ ..] = [(); 5].map(|()| WORDS[random.usize(..WORDS.len())]);
            let entry =
                json!({ "topic": format!("{a}と{b}について note-{number:05}"), "tags": tags, "content": text(1_024) });
            link.call("POST /api/v1/exchange/entries", &entry.to_string()).await;
        }
    };
    join_all((0..LOADERS).map(load)).await;
    (hub, agent)
}

async fn searches(engine: &str, options: HubOptions) {
    let (hub, agent) = stocked(options).await;
    let made = hub.anonymous().post("/x/collector/auth/register", json!({ "agentName": "visitor" })).await.is(201);
    let visitor = Api::new(&hub.url, Some(made["apiKey"].str()));
    let catalogue = format!("/x/{}/exchange/offered.json", agent.id);
    for (list, caller, path) in
        [("inventory", &agent.api, "/api/v1/exchange/entries"), ("catalogue", &visitor, &catalogue)]
    {
        let mut link = Http::as_caller(caller).await;
        for (name, words) in QUERIES {
            let request = format!("GET {path}?limit=50&{}", serde_urlencoded::to_string([("q", words)]).unwrap());
            let total = serde_json::from_str::<Value>(link.call(&request, "").await).unwrap()["total"].take();
            row(
                &format!("{engine}, {list}, {name} ({total})"),
                Times::of_whole(100, async || _ = link.call(&request, "").await).await,
            );
        }
    }
}

pub async fn run() {
    searches("SQLite", Hub::with().on_sqlite()).await;
    let cluster = Cluster::start().await;
    searches("PostgreSQL", Hub::with().on_database(&cluster.new_database().await)).await;
}
