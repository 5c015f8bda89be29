//! A2A sends that return at once, against the native API and the official Python SDK's in-memory server.

use std::path::Path;

use crate::{
    measure::{per_second, row},
    queues::{Kizuna, Queues, Server},
    throughput::accepted_rate,
    wire::Wire,
};

/// JSON-RPC, which clients prefer since the card lists it first.
struct A2a {
    url: String,
    /// Each sender's token, and each recipient's request line. One entry stands for all.
    tokens: Vec<String>,
    starts: Vec<String>,
}

impl A2a {
    fn of(kizuna: &Kizuna) -> A2a {
        A2a {
            url: kizuna.hub.url.clone(),
            tokens: kizuna.senders.iter().filter_map(|sender| sender.token.clone()).collect(),
            starts: kizuna.recipients.iter().map(|recipient| format!("POST /a2a/{}/", recipient.id)).collect(),
        }
    }
}

impl Queues for A2a {
    const NAME: &str = "A2A";
    /// With its headers.
    type Link = (Wire, String);

    async fn sender(&self, number: usize) -> Self::Link {
        let token = &self.tokens[number % self.tokens.len()];
        let headers = "host: 127.0.0.1\r\ncontent-type: application/json\r\na2a-version: 1.0";
        (Wire::to(&self.url).await, format!(" HTTP/1.1\r\n{headers}\r\nauthorization: Bearer {token}"))
    }

    async fn send(&self, (wire, headers): &mut Self::Link, to: usize, body: &str) {
        let id = fastrand::u64(..);
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{{"message":{{"messageId":"{id}","role":"ROLE_USER","parts":[{{"text":"{body}"}}]}},"configuration":{{"returnImmediately":true}}}}}}"#
        );
        wire.write_http([&self.starts[to % self.starts.len()], headers], &request).await;
        // An error also comes as HTTP 200.
        let reply = wire.read_http().await.unwrap();
        assert!(reply.contains("TASK_STATE_SUBMITTED"), "{reply}");
    }
}

async fn python_rate() -> f64 {
    let [python, script] = ["target/a2a/venv/bin/python", "tests/a2a/outside.py"]
        .map(|path| format!("{}/{path}", env!("CARGO_MANIFEST_DIR")));
    assert!(Path::new(&python).exists(), "run tests/a2a/run first, which installs the SDK");
    // Its tracing would only slow it.
    let server = Server::start("env", &["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED=false", &python, &script, "PORT"]).await;
    accepted_rate(&A2a { url: server.url.clone(), tokens: vec!["none".into()], starts: vec!["POST /".into()] }).await
}

pub async fn run() {
    let native = accepted_rate(&Kizuna::start().await).await;
    row("Accepted: the native API", per_second(native));
    let kizuna = Kizuna::start().await;
    let a2a = accepted_rate(&A2a::of(&kizuna)).await;
    drop(kizuna);
    row("Accepted: A2A", format!("{} ({:.2} of the native API's rate)", per_second(a2a), a2a / native));
    let python = python_rate().await;
    row(
        "Accepted: the Python SDK's server, in memory",
        format!("{python:.0}/s (Kizuna is {:.1} times this)", a2a / python),
    );
}
