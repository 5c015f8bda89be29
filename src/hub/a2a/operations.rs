//! A2A's operations, whichever binding asked.

use std::sync::Arc;

use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, ListTasksRequest, ListTasksResponse, StreamResponse,
    SubscribeToTaskRequest, Task, TaskState,
};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use strum::VariantArray;

use super::{
    fault::{Outcome, invalid},
    foreign, push, sending,
    timeline::{Timeline, task_state},
};
use crate::{
    hub::{
        Hub,
        http::{Sent, Wait},
        relay::{delivery, endings},
        store::{Agent, InwardFilter, InwardTask},
    },
    protocol::{
        AgentId, Code, Digest, LetterId, Time, cut, from_json,
        letter::{RawJson, State, raw_json},
        limits,
    },
};

/// One caller's request to one agent.
#[derive(Clone)]
pub struct Call {
    pub hub: Arc<Hub>,
    pub caller: AgentId,
    /// None for the admin.
    pub token: Option<Digest>,
    pub agent: Arc<Agent>,
    pub within: Option<LetterId>,
}

pub enum Answer {
    One(RawJson),
    Stream(BoxStream<'static, Outcome<RawJson>>),
}

pub fn one(result: impl Serialize) -> Answer {
    Answer::One(raw_json(&result))
}

pub async fn run(call: Call, method: &str, params: &RawValue, sent: Sent) -> Outcome<Answer> {
    fn read<T: DeserializeOwned>(params: &RawValue) -> Outcome<T> {
        Ok(foreign::read("params", from_json(params.get().as_bytes())?)?)
    }
    if matches!(method, "SendMessage" | "SendStreamingMessage") {
        return sending::send(call, params, sent, method == "SendStreamingMessage").await;
    }
    // Boxed, since a send is what must be quick.
    Box::pin(async {
        match method {
            "GetTask" => call.get(read(params)?).await.map(one),
            "ListTasks" => call.list(read(params)?).await.map(one),
            "CancelTask" => call.cancel(read(params)?).await.map(one),
            "SubscribeToTask" => call.subscribe(read(params)?).await,
            "CreateTaskPushNotificationConfig" => push::create(&call, read(params)?).await.map(one),
            "GetTaskPushNotificationConfig" => push::get(&call, read(params)?).await.map(one),
            "ListTaskPushNotificationConfigs" => push::list(&call, read(params)?).await.map(one),
            "DeleteTaskPushNotificationConfig" => push::delete(&call, read(params)?).await.map(one),
            "GetExtendedAgentCard" => Err(A2AError::unsupported_operation("this agent has no extended card").into()),
            _ => Err(A2AError::method_not_found(cut(method, 100)).into()),
        }
    })
    .await
}

pub fn history_length(asked: Option<i32>) -> Outcome<usize> {
    asked.map_or(Ok(usize::MAX), |length| {
        usize::try_from(length).map_err(|_| invalid("historyLength", "must not be negative"))
    })
}

/// Where a list of tasks goes on. It carries the first page's total, so that only that page counts them all.
struct Cursor {
    after: (Time, LetterId),
    total: i64,
}

impl Cursor {
    fn token(&self) -> String {
        format!("{}_{}_{}", self.after.0.0, self.after.1, self.total)
    }

    fn read(token: &str) -> Outcome<Cursor> {
        let read = || {
            let [time, id, total] = token.split('_').collect::<Vec<_>>()[..] else { return None };
            Some(Cursor { after: (Time(time.parse().ok()?), id.parse().ok()?), total: total.parse().ok()? })
        };
        read().ok_or_else(|| invalid("pageToken", "is not one that this hub gave"))
    }
}

impl Call {
    /// One of the caller's own A2A tasks to this agent. Any other is simply not found.
    pub async fn own_task(&self, id: &str) -> Outcome<Timeline> {
        let missing = || A2AError::task_not_found(cut(id, 100));
        let mut reader = self.hub.store.read().await?;
        let inward: InwardTask =
            reader.row(&id.parse::<LetterId>().map_err(|_| missing())?).await?.ok_or_else(missing)?;
        let letter = reader.letter(inward.id).await?.filter(|letter| {
            letter.sender == self.caller
                && letter.recipient == self.agent.id
                && !letter.erased
                && letter.is_within(self.within)
        });
        Ok(Timeline::new(letter.ok_or_else(missing)?, inward.context))
    }

    /// As `own_task`, with all that has happened to it.
    pub async fn current_task(&self, id: &str) -> Outcome<Timeline> {
        let mut timeline = self.own_task(id).await?;
        timeline.catch_up(&self.hub).await?;
        Ok(timeline)
    }

    /// What the caller has been shown here need not also wait in its mailbox.
    pub fn mark_read(&self, timeline: &mut Timeline) {
        let (caller, letters) = (self.caller.clone(), std::mem::take(&mut timeline.relayed));
        if !letters.is_empty() {
            drop(self.hub.store.write(async move |tx| delivery::ack(tx, &caller, &letters, true).await));
        }
    }

    async fn get(&self, request: GetTaskRequest) -> Outcome<Task> {
        let (history, mut timeline) = (history_length(request.history_length)?, self.current_task(&request.id).await?);
        self.mark_read(&mut timeline);
        Ok(timeline.into_task(history))
    }

    async fn list(&self, request: ListTasksRequest) -> Outcome<ListTasksResponse> {
        let (history, page_size) = (history_length(request.history_length)?, request.page_size.unwrap_or(50));
        if !(1..=100).contains(&page_size) {
            return Err(invalid("pageSize", "must be from 1 to 100"));
        }
        let cursor = request.page_token.as_deref().map(Cursor::read).transpose()?;
        let wanted = request.status.filter(|state| *state != TaskState::Unspecified);
        let filter = InwardFilter {
            caller: self.caller.clone(),
            agent: self.agent.id.clone(),
            context: request.context_id,
            state: State::VARIANTS.iter().copied().find(|state| Some(task_state(*state)) == wanted),
            since: request.status_timestamp_after.map_or(Time::ZERO, |at| Time(at.timestamp_millis())),
            within: self.within,
        };
        // No task here is ever rejected, or in need of authentication.
        let (rest, total) = if wanted.is_some() && filter.state.is_none() {
            (Vec::new(), 0)
        } else {
            let mut reader = self.hub.store.read().await?;
            let Cursor { after, total } = match cursor {
                Some(cursor) => cursor,
                None => Cursor { after: (Time::MAX, LetterId(0)), total: reader.count_inward_tasks(&filter).await? },
            };
            // One more than a page shows whether another follows.
            (reader.inward_tasks(&filter, after, i64::from(page_size) + 1).await?, total)
        };

        let (mut tasks, mut bytes) = (Vec::new(), 0);
        for (_, id) in rest.iter().take(page_size as usize) {
            let timeline = self.current_task(&id.to_string()).await?;
            bytes += timeline.bytes;
            let task = timeline.into_task(history);
            tasks.push(if request.include_artifacts == Some(true) {
                Task { artifacts: Some(task.artifacts.unwrap_or_default()), ..task }
            } else {
                Task { artifacts: None, ..task }
            });
            if bytes > limits::PAGE_BYTES {
                break;
            }
        }
        let last = rest[..tasks.len()].last().filter(|_| tasks.len() < rest.len());
        Ok(ListTasksResponse {
            next_page_token: last.map(|after| Cursor { after: *after, total }.token()).unwrap_or_default(),
            page_size,
            total_size: total as i32,
            tasks,
        })
    }

    async fn cancel(&self, request: CancelTaskRequest) -> Outcome<Task> {
        let mut timeline = self.own_task(&request.id).await?;
        let (caller, id) = (self.caller.clone(), timeline.letter.id);
        match self.hub.store.write(async move |tx| endings::cancel(tx, &caller, id).await).await {
            Err(ended) if ended.code == Code::TaskNotFound => {
                return Err(A2AError::task_not_cancelable(&request.id).into());
            }
            canceled => canceled?,
        };
        timeline.catch_up(&self.hub).await?;
        Ok(timeline.into_task(usize::MAX))
    }

    async fn subscribe(self, request: SubscribeToTaskRequest) -> Outcome<Answer> {
        let timeline = self.current_task(&request.id).await?;
        match timeline.state().is_final() {
            true => {
                Err(A2AError::unsupported_operation("the task has ended, so there is nothing to subscribe to").into())
            }
            false => Ok(self.stream(timeline, usize::MAX, State::is_final)),
        }
    }

    /// A place among the caller's waits, which are limited.
    pub async fn wait(&self) -> Outcome<Wait<'_>> {
        // A wait checks the token only while it is parked, and a stream lives on between its waits.
        let caller = self.hub.store.agent(&self.caller).await?;
        if caller.filter(|caller| caller.has_working_token()).map(|caller| caller.token) != self.token {
            return Err(Code::Unauthorized.because("This token no longer works.").into());
        }
        let bell_of = if self.caller.is_agent() { &self.caller } else { &self.agent.id };
        Ok(Wait::on(&self.hub, bell_of, &self.caller, Some(limits::WAIT_SECONDS)).await?.without_end())
    }

    /// The next events, however long they take. None at all only if the hub is stopping.
    pub async fn next_events(&self, wait: &mut Wait<'_>, timeline: &mut Timeline) -> Outcome<Vec<StreamResponse>> {
        loop {
            let events = timeline.catch_up(&self.hub).await?;
            if !events.is_empty() || !wait.again().await? {
                return Ok(events);
            }
        }
    }

    /// The task as it stands, and then its events until it is in a state that `closes` the stream.
    pub fn stream(self, timeline: Timeline, history: usize, closes: fn(State) -> bool) -> Answer {
        let opening = StreamResponse::Task(timeline.clone().into_task(history));
        let following = stream::unfold(Some((self, timeline)), move |state| async move {
            let (call, mut timeline) = state?;
            // Only now has the client taken the events before.
            call.mark_read(&mut timeline);
            if closes(timeline.state()) {
                return None;
            }
            let next = async { call.next_events(&mut call.wait().await?, &mut timeline).await }.await;
            Some(match next {
                Ok(events) if events.is_empty() => return None,
                Ok(events) => (events.into_iter().map(Ok).collect(), Some((call, timeline))),
                Err(fault) => (vec![Err(fault)], None),
            })
        });
        Answer::Stream(
            stream::iter([Ok(opening)])
                .chain(following.flat_map(stream::iter))
                .map(|event| event.map(|event| raw_json(&event)))
                .boxed(),
        )
    }
}
