//! Letters to an outside agent, which each test plays request by request.

use super::client::*;

const SECRET: &str = "0utside-s3cret";

struct Outside {
    receiver: Receiver,
    binding: Binding,
}

/// A request in either binding.
struct Asked {
    method: &'static str,
    params: Value,
    request: Request,
    binding: Binding,
}

fn card(url: &str, binding: Binding) -> Value {
    let interface = |binding| json!({ "url": format!("{url}/api"), "protocolBinding": binding, "protocolVersion": "1.0", "tenant": "t1" });
    json!({
        "name": "Oracle", "description": "Knows things", "version": "1", "capabilities": {},
        "supportedInterfaces": [interface("GRPC"), interface(if binding == Binding::Rest { "HTTP+JSON" } else { "JSONRPC" })],
        "securitySchemes": { "my_key": { "httpAuthSecurityScheme": { "scheme": "Bearer" } } },
        "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"],
        "skills": [{ "id": "f", "name": "Forecast", "description": "Tells the weather", "tags": ["weather"] }],
    })
}

fn task(state: &str, words: &str) -> Value {
    let message = json!({ "messageId": words, "role": "ROLE_AGENT", "parts": [{ "text": words }] });
    json!({ "id": "r1", "contextId": "rc", "status": { "state": state, "message": message } })
}

async fn add(hub: &Hub, url: &str) -> Reply {
    hub.admin.post("outside-agents", json!({ "a2a_url": url, "credentials": SECRET })).await
}

/// A hub with `coder`, and the outside agent `Oracle`.
async fn with_oracle(binding: Binding) -> (Hub, Agent, Outside) {
    let (hub, mut receiver) =
        (calm(Hub::with().args(&["--log-level", "debug"])).await, Receiver::start(Answer::Hold).await);
    receiver.answer_with(Answer::Reply(200, card(&receiver.url, binding).to_string()));
    assert!(!add(&hub, &receiver.url).await.is(201).to_string().contains(SECRET));
    assert_eq!(receiver.next().await.uri, "/.well-known/agent-card.json");
    receiver.answer_with(Answer::Hold);
    let coder = hub.agent("coder").await;
    (hub, coder, Outside { receiver, binding })
}

impl Outside {
    async fn next(&mut self) -> Asked {
        let request = self.receiver.next().await;
        assert_eq!(
            (request.header("a2a-version"), request.header("authorization")),
            ("1.0", &*format!("Bearer {SECRET}"))
        );
        let mut params = request.envelope.clone();
        let known = OPERATIONS.into_iter().find(|(name, _, path)| match self.binding {
            Binding::JsonRpc => {
                request.uri == "/api" && params["method"] == *name && params["params"]["tenant"] == "t1"
            }
            Binding::Rest => request.uri.path() == format!("/api/t1/{}", path.replace("{id}", "r1")),
        });
        let (method, ..) = known.unwrap_or_else(|| panic!("{} {params}", request.uri));
        if self.binding == Binding::JsonRpc {
            params = params["params"].take();
            assert!(method == "SendMessage" || params["id"] == "r1", "{params}");
        }
        Asked { method, params, request, binding: self.binding }
    }

    /// Polls may come at any time, so those before it are left unanswered.
    async fn asked(&mut self, method: &str) -> Asked {
        loop {
            match self.next().await {
                asked if asked.method == method => return asked,
                poll => assert_eq!(poll.method, "GetTask"),
            }
        }
    }

    /// Answers the next send with a task, and gives its message.
    async fn take(&mut self, task: Value) -> Value {
        self.asked("SendMessage").await.answer(json!({ "task": task }))["message"].take()
    }
}

impl Asked {
    /// Gives the request's parameters.
    fn answer(self, result: Value) -> Value {
        let body = match self.binding {
            Binding::JsonRpc => json!({ "jsonrpc": "2.0", "id": self.request.envelope["id"], "result": result }),
            Binding::Rest => result,
        };
        self.request.answer(Answer::Reply(200, body.to_string()));
        self.params
    }

    fn refuse(self, message: &str) {
        let (status, code) = if self.binding == Binding::Rest { (404, 404) } else { (200, -32001) };
        self.request
            .answer(Answer::Reply(status, json!({ "error": { "code": code, "message": message } }).to_string()));
    }
}

/// The body of the sender's next letter, which it then has read.
async fn news(sender: &Agent) -> Value {
    let letter = sender.mail("wait=30").await[0].take();
    assert!(sender.ack(letter["task_id"].str()).await);
    letter["content"]["body"].clone()
}

async fn questions_and_results_map_both_ways(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    let entry = coder.get("agents/Oracle").await.is(200);
    assert_like(
        &entry,
        json!({ "capabilities": "Knows things\nForecast: Tells the weather", "capability_tags": ["weather"], "a2a_url": "" }),
    );
    let id = coder.send("Oracle", "Rain?").await;
    let message = oracle.take(task(WORKING, "Looking")).await;
    assert_eq!(message, json!({ "messageId": id, "role": "ROLE_USER", "parts": [{ "text": "Rain?" }] }));
    let question = task(INPUT_REQUIRED, "Where?");
    oracle.asked("GetTask").await.answer(question.clone());
    assert_like(&news(&coder).await, json!({ "task_id": id, "state": "input-required", "message": "Where?" }));

    // An agent that has not yet looked at the answer still shows its question, which is not a new one.
    coder.submit(followup(&id, "Kyoto")).await;
    assert_like(
        &oracle.take(question).await,
        json!({ "taskId": "r1", "contextId": "rc", "parts": [{ "text": "Kyoto" }] }),
    );
    let mut done = task(COMPLETED, "Yes");
    done["artifacts"] =
        json!([{ "artifactId": "a", "parts": [{ "text": "All " }, { "text": "day" }, { "data": { "mm": 9 } }] }]);
    oracle.asked("GetTask").await.answer(done.clone());
    let result =
        json!({ "state": "completed", "message": "Yes\n\nAll day", "result": { "artifacts": done["artifacts"] } });
    assert_like(&news(&coder).await, result);
    assert_eq!(coder.task(&id).await["status"], "delivered_confirmed");

    coder.submit(json!({ "to": "Oracle", "reply_to": id, "content": { "body": { "day": 2 } } })).await;
    let next = oracle.take(task(COMPLETED, "Dry")).await;
    assert_like(&next, json!({ "contextId": "rc", "parts": [{ "data": { "day": 2 } }] }));
    assert_eq!(next.get("taskId"), None);
}

async fn every_kind_of_answer_becomes_a_report(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    for (answer, state, words) in [
        (json!({ "message": task(COMPLETED, "Pong")["status"]["message"] }), "completed", "Pong"),
        (json!({ "task": task(FAILED, "Broke") }), "failed", "Broke"),
        (json!({ "task": task("TASK_STATE_REJECTED", "Never") }), "failed", "Never"),
        (json!({ "task": task(CANCELED, "Dropped") }), "canceled", "Dropped"),
        (json!({ "task": task("TASK_STATE_AUTH_REQUIRED", "Log in") }), "input-required", "Log in"),
        (
            json!({ "task": { "id": "r1", "status": { "state": 3 }, "artifacts": [{ "artifact_id": "a", "parts": [{ "text": "Terse" }] }] } }),
            "completed",
            "Terse",
        ),
        (json!({ "task": task(COMPLETED, &"x".repeat(300_000)) }), "completed", "is left out"),
        (json!({ "nonsense": 1 }), "failed", "cannot be read"),
    ] {
        coder.send("Oracle", "Ping").await;
        oracle.asked("SendMessage").await.answer(answer);
        let report = news(&coder).await;
        assert_eq!(report["state"], state);
        assert_has(report["message"].str(), words);
    }
}

async fn a_cancel_is_passed_on(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    let id = coder.send("Oracle", "Rain?").await;
    oracle.take(task(WORKING, "Looking")).await;
    coder.task_when(&id, "state", "working").await;
    coder.act(&id, "cancel").await.is(200);
    assert_eq!(oracle.asked("CancelTask").await.answer(task(CANCELED, "Stopped"))["id"], "r1");
}

async fn a_refused_or_forgotten_task_fails_at_once(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    coder.send("Oracle", "Rain?").await;
    oracle.asked("SendMessage").await.refuse("Not today");
    assert_like(&news(&coder).await, json!({ "state": "failed", "message": "The outside agent refused: Not today" }));
    coder.send("Oracle", "Snow?").await;
    oracle.take(task(WORKING, "Looking")).await;
    oracle.asked("GetTask").await.request.answer(failing());
    oracle.asked("GetTask").await.refuse("No such task");
    assert_like(
        &news(&coder).await,
        json!({ "state": "failed", "message": "The outside agent refused: No such task" }),
    );
}

async fn trouble_climbs_the_ladder_with_the_same_message(binding: Binding) {
    let (hub, coder, mut oracle) = with_oracle(binding).await;
    hub.set(json!({ "retry_ladder_s": [60] })).await;
    let id = coder.send("Oracle", "Rain?").await;
    for attempt in 1..=2 {
        let asked = oracle.asked("SendMessage").await;
        assert_eq!((asked.params["message"]["messageId"].str(), asked.request.header("idempotency-key")), (&*id, &*id));
        asked.request.answer(failing());
        coder.task_when(&id, "attempt_count", attempt).await;
        hub.admin.advance(MINUTE).await;
    }
    assert_like(&coder.task(&id).await, json!({ "status": "delivery_failed", "state": "failed" }));
}

async fn tracking_survives_a_restart(binding: Binding) {
    let (mut hub, coder, mut oracle) = with_oracle(binding).await;
    coder.send("Oracle", "Rain?").await;
    oracle.take(task(WORKING, "Looking")).await;
    oracle.asked("GetTask").await;
    hub.restart().await;
    hub.admin.advance(MINUTE).await;
    oracle.asked("GetTask").await.answer(task(COMPLETED, "Yes"));
    assert_like(&news(&coder).await, json!({ "state": "completed", "message": "Yes" }));
}

async fn credentials_are_never_shown_even_if_the_agent_quotes_them(binding: Binding) {
    let (hub, coder, mut oracle) = with_oracle(binding).await;
    let quoting = format!("Bearer {SECRET} has expired");
    let refused = coder.send("Oracle", "Rain?").await;
    oracle.asked("SendMessage").await.refuse(&quoting);
    assert_has(news(&coder).await["message"].str(), "[credentials] has expired");
    coder.send("Oracle", "Hail?").await;
    oracle.take(task("TASK_STATE_FAILED", &quoting)).await;
    assert_eq!(news(&coder).await["message"], "Bearer [credentials] has expired");
    let troubled = coder.send("Oracle", "Snow?").await;
    oracle.asked("SendMessage").await.request.answer(Answer::Reply(401, quoting));
    assert_has(coder.task_when(&troubled, "attempt_count", 1).await["attempts"][0]["detail"].str(), "has expired");
    hub.admin.patch("agents/Oracle", json!({ "webhook_url": format!("{}/else", oracle.receiver.url) })).await.is(422);

    let tasks = [refused, troubled].map(|id| format!("tasks/{id}"));
    let others = [
        "agents",
        "agents/Oracle",
        "audit",
        "audit/export",
        "config-audit",
        "tasks",
        "/metrics",
        "/a2a/Oracle/.well-known/agent-card.json",
    ];
    for path in tasks.iter().map(String::as_str).chain(others) {
        let reply = hub.admin.get(path).await;
        assert!(reply.status == 200 && !reply.text.contains(SECRET), "{path}: {}", reply.text);
    }
    assert!(!hub.log().contains(SECRET));
}

async fn equal_artifacts_all_arrive(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    coder.send("Oracle", "Test").await;
    let mut done = task(COMPLETED, "FAIL");
    let artifact = |(id, text)| json!({ "artifactId": id, "parts": [{ "text": text }] });
    done["artifacts"] = json!([("1", "PASS"), ("2", "PASS"), ("3", "FAIL")].map(artifact));
    oracle.take(done).await;
    assert_eq!(news(&coder).await["message"], "PASS\n\nPASS\n\nFAIL");
}

async fn a_followup_that_has_no_task_to_continue_is_not_confirmed(binding: Binding) {
    let (_hub, coder, mut oracle) = with_oracle(binding).await;
    let id = coder.send("Oracle", "Rain?").await;
    let asked = oracle.asked("SendMessage").await;
    let added = coder.submit(followup(&id, "In Kyoto")).await;
    asked.answer(json!({ "message": task(COMPLETED, "Yes")["status"]["message"] }));
    assert_like(&news(&coder).await, json!({ "message": "Yes", "unread_followups": 1 }));
    assert_ne!(coder.task(&added).await["status"], "delivered_confirmed");
}

async fn a_question_past_the_tasks_limit_fails_the_task(binding: Binding) {
    let (hub, coder, mut oracle) = with_oracle(binding).await;
    let id = coder.send("Oracle", "Rain?").await;
    oracle.take(task(WORKING, "Looking")).await;
    let poll = oracle.asked("GetTask").await;
    hub.sql("UPDATE letters SET events = 1000").await.unwrap();
    poll.answer(task(INPUT_REQUIRED, "Where?"));
    let ending = news(&coder).await;
    assert_like(&ending, json!({ "task_id": id, "state": "failed" }));
    assert_has(ending["message"].str(), "Where?");
}

on_both_bindings!(
    equal_artifacts_all_arrive,
    a_followup_that_has_no_task_to_continue_is_not_confirmed,
    a_question_past_the_tasks_limit_fails_the_task,
    questions_and_results_map_both_ways,
    every_kind_of_answer_becomes_a_report,
    a_cancel_is_passed_on,
    a_refused_or_forgotten_task_fails_at_once,
    trouble_climbs_the_ladder_with_the_same_message,
    tracking_survives_a_restart,
    credentials_are_never_shown_even_if_the_agent_quotes_them,
);

#[tokio::test]
async fn only_the_admin_adds_an_agent_and_only_by_a_usable_card() {
    let ((hub, coder, _), receiver, (elsewhere, _socket)) =
        (pair().await, Receiver::start(failing()).await, closed_port());
    assert_eq!(coder.post("outside-agents", json!({ "a2a_url": receiver.url })).await.status, 403);
    assert_has(add(&hub, &elsewhere).await.refused(422, "VALIDATION_FAILED"), "cannot be fetched");
    for (status, served, problem) in [
        (404, String::new(), "HTTP 404"),
        (200, "<html>".to_owned(), "not JSON"),
        (200, json!({ "name": "Old", "url": receiver.url, "protocolVersion": "0.3.0" }).to_string(), "A2A 1.0"),
        (200, card(&elsewhere, Binding::Rest).to_string(), "credentials go only to the origin"),
    ] {
        receiver.answer_with(Answer::Reply(status, served));
        assert_has(add(&hub, &receiver.url).await.refused(422, "VALIDATION_FAILED"), problem);
    }
    assert_eq!(hub.admin.items("agents").await.list().len(), 2);
}

#[tokio::test]
async fn the_command_takes_its_token_from_the_environment() {
    let (hub, mut receiver) =
        (Hub::with().env("KIZUNA_A2A_TOKEN", SECRET).start().await, Receiver::start(failing()).await);
    receiver.answer_with(Answer::Reply(200, card(&receiver.url, Binding::JsonRpc).to_string()));
    let printed = hub.run(&["add-a2a", &format!("{}/own/card.json", receiver.url), "--name", "seer"]).await.ok();
    assert!(printed.contains("seer") && !printed.contains(SECRET), "{printed}");
    let request = receiver.next().await;
    assert_eq!((request.uri.path(), request.header("authorization")), ("/own/card.json", &*format!("Bearer {SECRET}")));
    assert_eq!(hub.admin.get("agents/seer").await.is(200)["a2a_url"], format!("{}/api", receiver.url));
}
