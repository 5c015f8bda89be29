//! Following a task that an outside agent has taken, until it ends.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    answers::{refusal, report_of},
    remote::{self, Operation, Said},
};
use crate::{
    db::Json as Stored,
    hub::{
        Hub,
        errands::Errand,
        relay::reports,
        store::{Agent, Letter, OutwardTask, Tx},
    },
    protocol::{Code, LetterId, Result, Time, from_json, letter::State, tasks::ReportIn, time::MINUTE},
};

/// Notes that the agent has taken a letter of the task, and what it said to that.
pub async fn track(tx: &mut Tx, id: LetterId, sent_through: LetterId, said: Value) -> Result<()> {
    let before: Option<OutwardTask> = tx.read().await?.row(&id).await?;
    let text =
        |pointers: [&str; 2]| pointers.iter().find_map(|pointer| said.pointer(pointer)?.as_str()).map(str::to_owned);
    let tracked = OutwardTask {
        id,
        remote_id: text(["/task/id", "/message/taskId"])
            .or(before.as_ref().and_then(|before| before.remote_id.clone())),
        context: text(["/task/contextId", "/message/contextId"]),
        sent_through,
        sent_at: tx.now,
        unreported: Some(said.to_string()),
        reported: before.as_ref().map(|before| before.reported.clone()).unwrap_or_default(),
        // After the courier has recorded the attempt.
        due_at: Some(tx.now + Duration::from_millis(20)),
    };
    tx.put_errand(&tracked, before.as_ref()).await
}

impl Errand for OutwardTask {
    async fn run(self, hub: &Hub) -> Result<()> {
        let letter = hub.store.read().await?.letter(self.id).await?.filter(Letter::is_unfinished_task);
        let agent = match &letter {
            Some(letter) => hub.store.agent(&letter.recipient).await?,
            None => None,
        };
        let said = match (&self.unreported, &self.remote_id, agent.as_deref()) {
            (Some(said), ..) => Some(from_json(said.as_bytes())?),
            (None, Some(remote), Some(agent @ Agent { a2a: Some(Stored(endpoint)), enabled: true, .. })) => {
                match remote::call(hub, agent, endpoint, Operation::Get(remote)).await {
                    Said::Result(task) => {
                        hub.saw(&agent.id).await;
                        Some(json!({ "task": task }))
                    }
                    Said::Refusal(reason) => Some(refusal(&reason)),
                    Said::Trouble(_) => None,
                }
            }
            _ => None,
        };
        let news = said.map(report_of).filter(|(name, _)| *name != self.reported);
        hub.store.write(async move |tx| take_news(tx, self, news).await).await
    }
}

async fn take_news(tx: &mut Tx, leased: OutwardTask, news: Option<(String, ReportIn)>) -> Result<()> {
    // A followup may have been sent meanwhile, and what came with that is newer.
    if tx.read().await?.row::<OutwardTask>(&leased.id).await?.is_none_or(|now| now != leased) {
        return Ok(());
    }
    let mut after = OutwardTask { unreported: None, ..leased.clone() };
    if let (Some((name, report)), Some(task)) = (news, tx.letter(leased.id).await?) {
        after.reported = name;
        let question = (report.state == State::InputRequired).then(|| report.message.clone().unwrap_or_default());
        match (reports::report(tx, &task.recipient, task.id, report).await, question) {
            (Err(fault), _) if fault.is_fault() => return Err(fault),
            // Progress past a task's limit can be left out, but nothing goes on after a question that nobody sees.
            (Err(refusal), Some(question)) if refusal.code == Code::TaskConflict => {
                let failure =
                    ReportIn::failed(format!("The outside agent asked more than this task has room for: {question}"));
                reports::report(tx, &task.recipient, task.id, failure).await?;
            }
            _ => {}
        }
    }
    let state = tx.letter(leased.id).await?.and_then(|task| task.state).filter(|state| !state.is_final());
    after.due_at = state.map(|state| -> Time {
        if state == State::InputRequired { tx.now + MINUTE } else { next_poll(after.sent_at, tx.now) }
    });
    tx.put_errand(&after, Some(&leased)).await
}

/// When to ask again about something that has been going on since `since`: soon at first, and then less often.
fn next_poll(since: Time, now: Time) -> Time {
    now + (now.since(since) / 4).clamp(Duration::from_millis(100), Duration::from_secs(30))
}
