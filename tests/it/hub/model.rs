//! Random histories of tasks, checked step by step against a model of a letter's life.

use std::time::Duration;

use super::helpers::*;

/// What the contract says of one task.
#[derive(Debug)]
struct Task {
    id: String,
    state: &'static str,
    status: &'static str,
    has_deadline: bool,
    /// The kind of the letter that tells its sender of the end.
    told_by: Option<&'static str>,
}

impl Task {
    fn is_open(&self) -> bool {
        !matches!(self.state, "completed" | "failed" | "canceled")
    }

    /// The first outcome of a delivery is its only one.
    fn settle(&mut self, status: &'static str) {
        if self.status == "queued" {
            self.status = status;
        }
    }

    fn end(&mut self, state: &'static str, status: &'static str, told_by: Option<&'static str>) {
        self.settle(status);
        (self.state, self.told_by) = (state, told_by);
    }
}

async fn step(dice: &mut fastrand::Rng, task: &mut Task, hub: &Hub, coder: &Agent, reviewer: &Agent) {
    let id = &task.id.clone();
    match dice.u8(..7) {
        0 => {
            reviewer.ack(id).await;
            task.settle("delivered_confirmed");
        }
        1 if task.is_open() => {
            reviewer.report(id, "input-required", "Which?").await.is(202);
            task.settle("delivered_confirmed");
            task.state = "input-required";
        }
        2 | 3 if task.is_open() => {
            let state = dice.choice(["working", "completed", "failed"]).unwrap();
            reviewer.report(id, state, "So").await.is(202);
            task.end(state, "delivered_confirmed", (state != "working").then_some("result"));
        }
        2 if task.told_by == Some("result") => {
            reviewer.report(id, "completed", "Second thoughts").await.refused(409, "TASK_ENDED");
        }
        4 if task.is_open() => {
            coder.submit(followup(id, "This one")).await;
            if task.state == "input-required" {
                task.state = "working";
            }
        }
        5 | 6 => {
            let (canceller, told_by) = if dice.bool() { (&coder.api, None) } else { (&hub.admin, Some("notice")) };
            canceller.act(id, "cancel").await.is(if task.is_open() { 200 } else { 404 });
            if task.is_open() {
                task.end("canceled", "cancelled", told_by);
            }
        }
        _ => {}
    }
}

async fn pass(time: Duration, hub: &Hub, tasks: &mut [Task]) {
    hub.admin.advance(time).await;
    for task in tasks.iter_mut().filter(|task| task.is_open() && (task.has_deadline || time > HOUR)) {
        task.end("failed", "expired", Some("notice"));
    }
}

#[tokio::test]
async fn every_task_follows_the_model_and_ends_once_with_its_sender_told() {
    for seed in 0..4 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let (hub, coder, reviewer) = pair().await;
        let mut tasks: Vec<Task> = Vec::new();
        for turn in 0..160 {
            if tasks.is_empty() || dice.u8(..4) == 0 {
                let deadline = dice.bool().then_some("30m");
                let id =
                    coder.submit(json!({ "to": "reviewer", "content": { "body": "Do", "deadline": deadline } })).await;
                tasks.push(Task {
                    id,
                    state: "submitted",
                    status: "queued",
                    has_deadline: deadline.is_some(),
                    told_by: None,
                });
            }
            let recent = dice.usize(tasks.len().saturating_sub(5)..tasks.len());
            match dice.u8(..40) {
                0 | 1 => pass(HOUR, &hub, &mut tasks).await,
                _ => step(&mut dice, &mut tasks[recent], &hub, &coder, &reviewer).await,
            }
            let (task, seen) = (&tasks[recent], coder.task(&tasks[recent].id).await);
            assert_eq!([&seen["state"], &seen["status"]], [task.state, task.status], "seed {seed}, turn {turn}");
        }

        pass(DAY * 31, &hub, &mut tasks).await;
        let mail = coder.mail("view=unread&limit=500").await;
        for task in &tasks {
            assert_like(&coder.task(&task.id).await, json!({ "state": task.state, "status": task.status }));
            let about_it = mail.list().iter().filter(|letter| letter["reply_to"] == task.id);
            let endings = about_it.filter(|letter| letter["content"]["body"]["event"] != "undelivered");
            let kinds: Vec<_> = endings.map(|letter| letter["kind"].str()).collect();
            assert_eq!(kinds, task.told_by.as_slice(), "seed {seed}, {task:?}");
        }
        assert_eq!(hub.admin.get("audit/verify").await.is(200)["ok"], true, "seed {seed}");
    }
}
