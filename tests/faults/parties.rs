//! The agents. Each sends numbered letters and reads its mail in its own way, answers every task with its number,
//! and writes what it saw in the ledger. None of them ever returns.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::{Notify, mpsc},
    time::{sleep, timeout},
};

use crate::{
    ledger::{Ledger, Letter, News, Way, number_in},
    line::Line,
    support::*,
};

/// One request or receipt in this many is cut.
const CUT_ONE_IN: u32 = 100;
/// A webhook refuses every letter whose number this divides, so that ladders run out.
const REFUSED_EVERY: usize = 101;
/// And every answer that ends like this, which must then be found in the mailbox.
const REFUSED_ANSWERS: &str = "07";
/// A clock that jumps while a send waits for its commit can overtake the deadline. The send is then made again.
const OVERTAKEN: &str = "deadline: has already passed";
const IDLE: Duration = Duration::from_millis(20);

pub struct Party {
    pub way: Way,
    pub agent: Agent,
    /// Where it sends and reads: the hubs, its box, or its proxy.
    pub ports: Vec<u16>,
    pub receiver: Cell<Option<Receiver>>,
    /// Its MCP server, and the order to kill that.
    pub pid: Cell<u32>,
    pub kill: Notify,
}

pub struct Parties {
    pub all: Vec<Party>,
    pub ledger: RefCell<Ledger>,
    pub dice: RefCell<fastrand::Rng>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Signed {
    payload: String,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    task_id: &'a str,
    kind: &'a str,
    #[serde(borrow)]
    content: Content<'a>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    body: &'a RawValue,
}

#[derive(Deserialize)]
struct NewsBody<'a> {
    task_id: &'a str,
    state: Option<&'a str>,
    message: Option<String>,
    #[serde(default)]
    late: bool,
}

fn news(kind: &str, state: Option<&str>, message: &str, late: bool) -> News {
    match (kind, state) {
        ("notice", _) => News::Notice,
        ("result", Some("completed")) => News::Answer { number: message.parse().ok(), late },
        ("result", Some("failed")) if message.contains("partly done") => News::Failure,
        _ => panic!("nobody sends this: {kind} {state:?} {message}"),
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> T {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

impl Parties {
    /// Keeps every party at work until `script` has ended.
    pub async fn during<T>(&self, script: impl Future<Output = T>) -> T {
        let mut work = FuturesUnordered::<LocalBoxFuture<()>>::new();
        for (me, party) in self.all.iter().enumerate() {
            let (senders, reader) = match party.way {
                Way::Http => (10, self.read_mailbox(me).boxed_local()),
                Way::A2a => (3, self.read_mailbox(me).boxed_local()),
                Way::Box => (2, self.read_box(me).boxed_local()),
                Way::Webhook => (2, self.take_pushes(me).boxed_local()),
                Way::Outside => (0, self.serve_a2a(me).boxed_local()),
                Way::Mcp => (0, self.use_tools(me).boxed_local()),
                Way::Worker => continue,
            };
            work.push(reader);
            work.extend((0..senders).map(|_| self.keep_sending(me).boxed_local()));
        }
        tokio::select! { ended = script => ended, _ = work.next() => unreachable!() }
    }

    pub fn line(&self, me: usize) -> Line {
        let party = &self.all[me];
        Line::new(&party.ports, party.agent.token.as_deref(), self.dice.borrow_mut().fork())
    }

    fn draw(&self, me: usize) -> Option<Letter> {
        self.ledger.borrow_mut().draw(me, &mut self.dice.borrow_mut())
    }

    fn cuts(&self) -> bool {
        let cuts = self.dice.borrow_mut().u32(..CUT_ONE_IN) == 0;
        self.ledger.borrow_mut().cuts += usize::from(cuts);
        cuts
    }

    async fn post(&self, line: &mut Line, path: &str, key: &str, body: &str) -> String {
        let start = format!("POST {path}");
        if self.cuts() {
            line.cut(&start, key, body).await;
        }
        loop {
            match line.insist(&start, key, body).await {
                (..300, reply) => return reply,
                (_, refusal) => assert_has(refusal, OVERTAKEN),
            }
        }
    }

    async fn keep_sending(&self, me: usize) {
        let mut line = self.line(me);
        loop {
            match self.draw(me) {
                Some(letter) => {
                    let id = self.send(&mut line, letter, &format!("{:09}", letter.number)).await;
                    self.ledger.borrow_mut().acknowledge(letter, &id);
                }
                None => sleep(IDLE * 5).await,
            }
        }
    }

    /// Gives the letter's id.
    pub async fn send(&self, line: &mut Line, letter: Letter, key: &str) -> String {
        #[derive(Deserialize)]
        struct Accepted {
            task_id: String,
        }
        let (way, to, body) = (self.all[letter.from].way, &self.all[letter.to].agent.id, letter.body());
        if way == Way::A2a {
            let message = format!(r#"{{"messageId":"{key}","role":"ROLE_USER","parts":[{{"text":"{body}"}}]}}"#);
            let request =
                format!(r#"{{"message":{message},"configuration":{{"returnImmediately":true,"historyLength":0}}}}"#);
            let reply: Value = parse(&self.post(line, &format!("/a2a/{to}/message:send"), key, &request).await);
            return reply["task"]["id"].str().to_owned();
        }
        let (note, deadline) = (!letter.is_task, if letter.has_deadline { r#""2m""# } else { "null" });
        let request = format!(r#"{{"to":"{to}","note":{note},"content":{{"body":"{body}","deadline":{deadline}}}}}"#);
        let path = if way == Way::Box { "/tasks" } else { "/api/v1/tasks" };
        parse::<Accepted>(&self.post(line, path, key, &request).await).task_id
    }

    /// Notes a letter, and gives its number if it is a task that has not been shown before.
    fn open(&self, me: usize, letter: &Envelope) -> Option<usize> {
        let (mut ledger, body) = (self.ledger.borrow_mut(), letter.content.body.get());
        if matches!(letter.kind, "task" | "note") {
            let (number, is_first) = ledger.show(me, letter.task_id, body);
            return (is_first && letter.kind == "task").then_some(number);
        }
        let told: NewsBody = parse(body);
        let news = news(letter.kind, told.state, told.message.as_deref().unwrap_or_default(), told.late);
        ledger.show_news(me, letter.task_id, told.task_id, news);
        None
    }

    async fn answer(&self, line: &mut Line, api: &str, task: &str, number: usize) {
        let report = format!(r#"{{"state":"completed","message":"{number}"}}"#);
        self.post(line, &format!("{api}/tasks/{task}/result"), &format!("{number:09} answer"), &report).await;
    }

    async fn read_mailbox(&self, me: usize) {
        let mut line = self.line(me);
        loop {
            let page: Page<Signed> =
                parse(&line.call("GET /api/v1/mailbox?view=unread&wait=1&limit=500", "", "").await);
            let letters: Vec<Envelope> = page.items.iter().map(|item| parse(&item.payload)).collect();
            let tasks: Vec<_> =
                letters.iter().filter_map(|letter| Some((letter.task_id, self.open(me, letter)?))).collect();
            let ids: Vec<&str> = letters.iter().map(|letter| letter.task_id).collect();
            self.post(&mut line, "/api/v1/mailbox/ack", "", &format!(r#"{{"task_ids":{ids:?}}}"#)).await;
            for (task, number) in tasks {
                self.answer(&mut line, "/api/v1", task, number).await;
            }
        }
    }

    async fn read_box(&self, me: usize) {
        let mut line = self.line(me);
        loop {
            let page = line.call("GET /tasks/pending?wait=1&limit=100", "", "").await;
            for letter in parse::<Page<Envelope>>(&page).items {
                match self.open(me, &letter) {
                    Some(number) => self.answer(&mut line, "", letter.task_id, number).await,
                    None => {
                        let (status, reply) =
                            line.insist(&format!("POST /tasks/{}/complete", letter.task_id), "", "").await;
                        // The second means that a try whose reply was lost went through.
                        assert!(matches!(status, 200 | 404), "{reply}");
                    }
                }
            }
        }
    }

    /// Answers each request to a party's receiver with `respond`, unless its letter is one to refuse.
    async fn receive(&self, me: usize, mut respond: impl FnMut(&Request) -> Answer) {
        let mut receiver = self.all[me].receiver.take().unwrap();
        loop {
            let Ok(request) = timeout(PATIENCE / 2, receiver.next()).await else { continue };
            let answer = match number_in(&request.body) {
                Some((number, _)) if number % REFUSED_EVERY == 0 => Answer::Reply(403, String::new()),
                _ => respond(&request),
            };
            request.answer(answer);
        }
    }

    async fn take_pushes(&self, me: usize) {
        let (to_answer, mut tasks) = mpsc::unbounded_channel();
        let receive = self.receive(me, |request| {
            let letter: Envelope = parse(&request.body);
            if letter.kind == "result"
                && request.envelope["content"]["body"]["message"].str().ends_with(REFUSED_ANSWERS)
            {
                return Answer::Reply(403, String::new());
            }
            if let Some(number) = self.open(me, &letter) {
                to_answer.send((letter.task_id.to_owned(), number)).unwrap();
            }
            let is_cut = request.envelope["meta"]["attempt"] == 1 && self.cuts();
            if is_cut { Answer::Reply(500, String::new()) } else { Answer::Receipt }
        });
        let answer = async {
            let mut line = self.line(me);
            while let Some((task, number)) = tasks.recv().await {
                self.answer(&mut line, "/api/v1", &task, number).await;
            }
        };
        tokio::join!(receive, answer);
    }

    /// A result or a notice whose push has failed or expired stays in the mailbox. This takes those, and no other letter.
    pub async fn collect_unpushed_news(&self) {
        for me in (0..self.all.len()).filter(|me| self.all[*me].way == Way::Webhook) {
            let mut line = self.line(me);
            for item in parse::<Page<Signed>>(&line.call("GET /api/v1/mailbox?limit=500", "", "").await).items {
                let letter: Envelope = parse(&item.payload);
                let view: Value = parse(&line.call(&format!("GET /api/v1/tasks/{}", letter.task_id), "", "").await);
                if matches!(letter.kind, "result" | "notice")
                    && matches!(view["status"].str(), "expired" | "delivery_failed")
                {
                    self.open(me, &letter);
                    line.call(&format!("POST /api/v1/mailbox/{}/ack", letter.task_id), "", "").await;
                }
            }
        }
    }

    async fn serve_a2a(&self, me: usize) {
        self.receive(me, |request| {
            let message = &request.envelope["message"];
            let (number, _) =
                self.ledger.borrow_mut().show(me, message["messageId"].str(), message["parts"][0]["text"].str());
            let answer = json!({ "messageId": "m", "role": "ROLE_AGENT", "parts": [{ "text": number.to_string() }] });
            Answer::Reply(200, json!({ "message": answer }).to_string())
        })
        .await
    }

    /// A host that makes its calls in rounds, repeats those that fail, and starts its server again when that is killed.
    async fn use_tools(&self, me: usize) {
        let (party, machine) = (&self.all[me], Sandbox::new());
        let mut command = machine.kizuna();
        command.env("KIZUNA_HUB_URL", format!("http://127.0.0.1:{}", party.ports[0]));
        command.env("KIZUNA_AGENT_TOKEN", party.agent.token.as_ref().unwrap());
        let (mut server, mut calls) = (None, Vec::new());
        loop {
            let mut mcp = match server.take() {
                Some(mcp) => mcp,
                None => Mcp::of(&mut command, "test-host").await,
            };
            party.pid.set(mcp.process.id().unwrap());
            calls.push(("inbox", json!({ "limit": 50 }), None));
            calls.extend(
                (0..8).filter_map(|_| self.draw(me)).map(|letter| ("send", self.as_arguments(letter), Some(letter))),
            );

            let (mut ids, mut results) = (Vec::new(), Vec::new());
            for (tool, arguments, _) in &calls {
                ids.push(mcp.begin(tool, arguments.clone()).await);
            }
            let all_results = async {
                for id in &ids {
                    results.push(mcp.result(*id).await);
                }
            };
            if tokio::select! { () = all_results => false, () = party.kill.notified() => true } {
                let mut written = mcp.kill_and_read().await;
                results.extend(ids[results.len()..].iter().map(|id| written.remove(id).unwrap_or_default()));
            } else {
                server = Some(mcp);
            }

            for (call, result) in std::mem::take(&mut calls).into_iter().zip(results) {
                match (&call, &result["structuredContent"]) {
                    (("inbox", ..), Value::Null) => assert_is_outage(&result),
                    (_, Value::Null) => {
                        assert_is_outage(&result);
                        calls.push(call);
                    }
                    ((.., Some(letter)), sent) => self.ledger.borrow_mut().acknowledge(*letter, sent["task_id"].str()),
                    (("inbox", ..), mail) => {
                        let answers =
                            mail["letters"].list().iter().filter_map(|letter| self.open_from_tool(me, letter));
                        calls.extend(answers.map(|answer| ("reply", answer, None)));
                    }
                    _ => {}
                }
            }
            sleep(IDLE).await;
        }
    }

    fn as_arguments(&self, letter: Letter) -> Value {
        json!({
            "to": self.all[letter.to].agent.id, "body": letter.body(), "note": !letter.is_task,
            "deadline": letter.has_deadline.then_some("2m"), "key": format!("{:09}", letter.number),
        })
    }

    /// As `open`, but gives the arguments of the reply.
    fn open_from_tool(&self, me: usize, letter: &Value) -> Option<Value> {
        let (mut ledger, [id, kind, body]) =
            (self.ledger.borrow_mut(), ["letter_id", "kind", "body"].map(|key| letter[key].str()));
        if matches!(kind, "task" | "note") {
            let (number, is_first) = ledger.show(me, id, body);
            return (is_first && kind == "task").then(|| json!({ "task_id": id, "message": number.to_string() }));
        }
        ledger.show_news(
            me,
            id,
            letter["task_id"].str(),
            news(kind, letter["state"].as_str(), body, letter["late"] == true),
        );
        None
    }
}

/// A call may fail only because its server was killed, or the hub could not serve.
fn assert_is_outage(result: &Value) {
    if !result.is_null() {
        let failure: Value = parse(result["content"][0]["text"].str());
        let is_away = matches!(failure["error"].str(), "HUB_UNREACHABLE" | "UNAVAILABLE");
        assert!(is_away || failure["message"].str().contains(OVERTAKEN), "{failure}");
    }
}
