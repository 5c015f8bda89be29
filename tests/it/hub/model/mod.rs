//! Random histories, played on a hub and on the model in `life`. After every step, both mailboxes and every letter
//! that has changed must be as the model says. `KIZUNA_TEST_SEED` picks the histories, and `KIZUNA_TEST_ROUNDS` makes more.

mod life;

use std::{collections::BTreeSet, time::Instant};

use life::{ATTEMPTS, Life, Place, Side, Webhook};

use super::helpers::*;

const STEPS: usize = 110;

struct Game {
    life: Life,
    dice: fastrand::Rng,
    hub: Hub,
    sender: Agent,
    recipient: Agent,
    receiver: Receiver,
    /// Beside each of the model's letters: its id once that is known, and how it stood when last compared.
    known: Vec<(Option<String>, Value)>,
    /// The requests that succeeded under a key: who, key, path, body and reply.
    keyed: Vec<(Api, String, String, Value, String)>,
    history: Vec<String>,
}

/// A call that does not count as presence, since an agent's return would bring its retries forward.
async fn unseen(api: &Api, method: Method, path: &str, key: &str, body: &Value) -> Reply {
    let request = api.request(method, path).header(kizuna::protocol::PEEK_HEADER, "1");
    Reply::to(request.header("idempotency-key", key).json(body)).await
}

impl Game {
    async fn start(seed: u64, webhook: Option<Webhook>) -> Game {
        let (hub, receiver) = (calm(Hub::with()).await, Receiver::start(Answer::Receipt).await);
        hub.lift_limits().await;
        hub.set(json!({ "retry_ladder_s": vec![DAY.as_secs(); ATTEMPTS - 1] })).await;
        let recipient =
            hub.register(json!({ "name": "reviewer", "webhook_url": webhook.map(|_| &receiver.url) })).await;
        let (life, dice, history) =
            (Life { webhook, ..Life::default() }, fastrand::Rng::with_seed(seed), vec![format!("seed {seed}")]);
        Game {
            life,
            dice,
            sender: hub.agent("coder").await,
            hub,
            recipient,
            receiver,
            known: Vec::new(),
            keyed: Vec::new(),
            history,
        }
    }

    fn agent(&self, side: Side) -> Api {
        if side == Side::Sender { self.sender.api.clone() } else { self.recipient.api.clone() }
    }

    fn id(&self, index: usize) -> &str {
        self.known[index].0.as_ref().unwrap()
    }

    async fn post(&mut self, by: Api, path: String, body: Value, status: u16) -> Value {
        let key = self.history.len().to_string();
        self.history.push(format!("{path} {body} -> {status}"));
        let reply = unseen(&by, Method::POST, &path, &key, &body).await;
        assert_eq!(reply.status, status, "{}\n{}", reply.text, self.history.join("\n"));
        if status < 300 && !path.ends_with("ack") && !path.ends_with("retry") {
            self.keyed.push((by, key, path, body, reply.text.clone()));
        }
        reply.is(status)
    }

    async fn send(&mut self, request: Value, status: u16) {
        let sent = self.post(self.agent(Side::Sender), "tasks".to_owned(), request, status).await;
        self.known.extend(sent["task_id"].as_str().map(|id| (Some(id.to_owned()), Value::Null)));
    }

    /// Gives the letter that it acted on.
    async fn step(&mut self) -> usize {
        let (count, roll) = (self.life.letters.len(), self.dice.u8(..100));
        if count == 0 || roll < 15 {
            let (is_note, has_deadline) = (self.dice.u8(..4) == 0, self.dice.u8(..3) == 0);
            let status = self.life.send(if is_note { "note" } else { "task" }, has_deadline);
            let content = json!({ "body": "Do", "deadline": has_deadline.then_some("10m") });
            self.send(json!({ "to": "reviewer", "note": is_note, "content": content }), status).await;
            return count;
        }
        let index = self.dice.usize(count.saturating_sub(7)..count);
        let (letter, sender, recipient) =
            (self.life.letters[index].clone(), self.agent(Side::Sender), self.agent(Side::Recipient));
        let (id, root_id) = (self.id(index).to_owned(), self.id(letter.root).to_owned());
        match roll {
            ..28 => {
                let read = self.dice.bool();
                let status = self.life.ack(index, read);
                self.post(self.agent(letter.to), format!("mailbox/{id}/ack"), json!({ "read": read }), status).await;
            }
            28..48 => {
                let state =
                    self.dice.choice(["working", "input-required", "input-required", "completed", "failed"]).unwrap();
                let status = self.life.report(letter.root, state);
                self.post(
                    recipient,
                    format!("tasks/{root_id}/result"),
                    json!({ "state": state, "message": "So" }),
                    status,
                )
                .await;
            }
            48..60 if self.life.letters[letter.root].kind == "task" => {
                let status = self.life.follow_up(letter.root);
                self.send(followup(&root_id, "More"), status).await;
            }
            60..63 => {
                let status = self.life.claim(letter.root);
                self.post(recipient, format!("tasks/{root_id}/claim"), json!({}), status).await;
            }
            63..73 => {
                let by_sender = self.dice.bool();
                let (status, by) =
                    (self.life.cancel(index, by_sender), if by_sender { sender } else { self.hub.admin.clone() });
                self.post(by, format!("tasks/{id}/cancel"), json!({}), status).await;
            }
            73..83 => {
                let index = if letter.is_news() { letter.root } else { index };
                let status = self.life.retry(index);
                let due = self.post(sender, format!("tasks/{}/retry", self.id(index)), json!({}), status).await;
                self.known.resize(self.life.letters.len(), (due["task_id"].as_str().map(str::to_owned), Value::Null));
                if status == 200 {
                    assert_eq!(due["task_id"], self.id(self.life.letters[index].retried_as.unwrap_or(index)));
                }
            }
            83..87 => self.repeat().await,
            87..90 => self.pass_deadlines().await,
            90..96 => self.pass_a_ladder_step().await,
            _ => self.change_webhook(),
        }
        index
    }

    /// However long ago and whatever has happened since, it gets its first reply and changes nothing.
    async fn repeat(&mut self) {
        let (by, key, path, body, first) = self.dice.choice(&self.keyed).unwrap();
        self.history.push(format!("repeat {key}"));
        assert_eq!(unseen(by, Method::POST, path, key, body).await.text, *first);
        unseen(by, Method::POST, "tasks", key, &letter("reviewer", "Other")).await.refused(409, "KEY_CONFLICT");
    }

    fn change_webhook(&mut self) {
        let (webhook, answer) = match self.dice.u8(..6) {
            0 => (Webhook::Reads, Answer::Receipt),
            1 => (Webhook::Stores, Answer::Stored),
            2 | 3 => (Webhook::Refuses, Answer::Reply(403, String::new())),
            _ => (Webhook::Breaks, failing()),
        };
        self.life.webhook = self.life.webhook.and(Some(webhook));
        self.history.push(format!("webhook {:?}", self.life.webhook));
        self.receiver.answer_with(answer);
    }

    async fn pass_deadlines(&mut self) {
        self.history.push("the deadlines pass".to_owned());
        self.life.pass_deadlines();
        self.hub.admin.advance(MINUTE * 10).await;
    }

    /// The deadlines go first, since they would race with the attempts.
    async fn pass_a_ladder_step(&mut self) {
        self.pass_deadlines().await;
        self.compare(0).await;
        self.history.push("a ladder step passes".to_owned());
        self.life.pass_a_ladder_step();
        self.hub.admin.advance(DAY).await;
    }

    async fn finish(&mut self, leaver: Option<Side>) {
        if let Some(side) = leaver {
            self.history.push(format!("{side:?} leaves"));
            self.life.leave(side);
            unseen(&self.agent(side), Method::DELETE, "me", "", &json!({})).await.is(200);
        } else {
            while self.life.letters.iter().any(|letter| letter.status() == "wait_retry") {
                self.pass_a_ladder_step().await;
                self.compare(0).await;
            }
            self.history.push("a month passes".to_owned());
            self.life.pass_a_month();
            self.hub.admin.advance(DAY * 31).await;
        }
        self.known.iter_mut().for_each(|(_, compared)| *compared = Value::Null);
        self.compare(0).await;

        let records = json_lines(&self.hub.run(&["audit", "export", "--type", "outcome"]).await.ok());
        let mut audited: Vec<_> =
            records.list().iter().map(|one| (one["task_id"].str(), one["outcome"].str())).collect();
        let letters = self.life.letters.iter().enumerate();
        let mut outcomes: Vec<_> =
            letters.filter_map(|(index, letter)| Some((self.id(index), letter.outcome?))).collect();
        audited.sort();
        outcomes.sort();
        assert_eq!(audited, outcomes, "{}", self.history.join("\n"));
        assert_eq!(self.hub.admin.get("audit/verify").await.is(200)["ok"], true);
    }

    /// Webhook attempts take their time, so this looks until the hub agrees.
    async fn compare(&mut self, acted_on: usize) {
        self.life.push();
        self.known.resize(self.life.letters.len(), (None, Value::Null));
        self.known[acted_on].1 = Value::Null;
        let started = Instant::now();
        while let Err(difference) = self.look().await {
            let may_change = self.life.webhook.is_some() && started.elapsed() < PATIENCE;
            assert!(may_change, "{}\n{difference}", self.history.join("\n"));
        }
    }

    async fn look(&mut self) -> Result<(), String> {
        for side in [Side::Sender, Side::Recipient] {
            if self.life.departed != Some(side) {
                self.look_at_mailbox(side).await?;
            }
        }
        for (index, letter) in self.life.letters.iter().enumerate() {
            let expected = json!([letter.status(), letter.state, letter.pushes]);
            if let (id, compared) = &mut self.known[index]
                && *compared != expected
            {
                let seen = self.hub.admin.task(id.as_ref().ok_or_else(|| format!("missing: {letter:?}"))?).await;
                let pushes = seen["attempts"].list().iter().filter(|attempt| attempt["outcome"] != "mailbox").count();
                if json!([seen["status"], seen["state"], pushes]) != expected {
                    return Err(format!("expected {letter:?}\nfound {seen}"));
                }
                *compared = expected;
            }
        }
        Ok(())
    }

    async fn look_at_mailbox(&mut self, side: Side) -> Result<(), String> {
        use Place::*;
        for (view, places) in [
            ("all", &[Undelivered, Unread, Open, Done][..]),
            ("undelivered", &[Undelivered]),
            ("unread", &[Undelivered, Unread]),
            ("open", &[Open]),
        ] {
            let page =
                unseen(&self.agent(side), Method::GET, &format!("mailbox?view={view}&limit=500"), "", &json!({}))
                    .await
                    .is(200);
            let mut listed = BTreeSet::new();
            // The view `all` lists the newest first.
            for item in page["items"].list().iter().rev() {
                listed.insert(self.recognise(side, item)?);
            }
            let letters = self.life.letters.iter().enumerate();
            let expected = letters
                .filter(|(_, letter)| letter.to == side && places.contains(&letter.place))
                .map(|(index, _)| index);
            if let Some(index) = listed.symmetric_difference(&expected.collect()).next() {
                return Err(format!(
                    "{side:?}'s view {view} is wrong about {:?}: {:?}",
                    self.known[*index], self.life.letters[*index]
                ));
            }
            if page["total"] != listed.len() {
                return Err(format!("{side:?}'s view {view} lists {} of {}", listed.len(), page["total"]));
            }
        }
        Ok(())
    }

    /// Which of the model's letters this is. The id of one that the hub wrote is learnt here.
    fn recognise(&mut self, side: Side, item: &Value) -> Result<usize, String> {
        let id = item["task_id"].str();
        if let Some(index) = self.known.iter().position(|(known, _)| known.as_deref() == Some(id)) {
            return Ok(index);
        }
        let envelope: Value = serde_json::from_str(item["payload"].str()).unwrap();
        let news = &envelope["content"]["body"];
        let label = if news["late"] == true { "late" } else { news["event"].as_str().unwrap_or_default() };
        let index = self.life.letters.iter().zip(&self.known).position(|(letter, (id, _))| {
            let is_about_it = self.known[letter.root].0.as_deref() == envelope["reply_to"].as_str();
            id.is_none()
                && is_about_it
                && (letter.to, letter.kind, letter.label) == (side, envelope["kind"].str(), label)
        });
        let index = index.ok_or_else(|| format!("{side:?} has a letter that it should not: {envelope}"))?;
        self.known[index].0 = Some(id.to_owned());
        Ok(index)
    }
}

/// Plays a history to each of the three ends, and gives what its letters came to.
async fn play(webhook: Option<Webhook>) -> BTreeSet<&'static str> {
    let rounds: u64 = std::env::var("KIZUNA_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut reached = BTreeSet::new();
    for (seed, leaver) in (seed()..).zip([None, Some(Side::Sender), Some(Side::Recipient)].repeat(rounds as usize)) {
        let mut game = Game::start(seed, webhook).await;
        game.change_webhook();
        for _ in 0..STEPS {
            let acted_on = game.step().await;
            game.compare(acted_on).await;
        }
        game.finish(leaver).await;
        for letter in &game.life.letters {
            let retried = if letter.retried_as.is_some() { "retried" } else { "" };
            reached.extend([letter.kind, letter.label, letter.status(), letter.state.unwrap_or_default(), retried]);
        }
    }
    reached
}

#[track_caller]
fn assert_reached(reached: &BTreeSet<&str>, more: &str) {
    let words = "task note followup question result notice late undelivered retried completed failed canceled \
                 delivered_confirmed cancelled expired invalid_target";
    let missed: Vec<_> = words.split(' ').chain([more]).filter(|word| !reached.contains(word)).collect();
    assert!(missed.is_empty(), "no history reached {missed:?}");
}

#[tokio::test]
async fn letters_to_a_mailbox_follow_the_model() {
    assert_reached(&play(None).await, "queued");
}

#[tokio::test]
async fn letters_to_a_webhook_follow_the_model() {
    assert_reached(&play(Some(Webhook::Reads)).await, "delivery_failed");
}
