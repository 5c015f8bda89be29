//! Push notifications: a task's events, POSTed in order to the caller's URL, and retried on the hub's ladder.

use std::time::Duration;

use a2a::{
    A2AError, DeleteTaskPushNotificationConfigRequest, GetTaskPushNotificationConfigRequest,
    ListTaskPushNotificationConfigsRequest, ListTaskPushNotificationConfigsResponse, StreamResponse,
    TaskPushNotificationConfig as Config,
};
use serde_json::Map;

use super::{
    fault::{Outcome, invalid},
    operations::Call,
    timeline::Timeline,
};
use crate::{
    hub::{
        Hub,
        errands::Errand,
        outbound::{Call as Outgoing, Reply},
        relay::{delivery, reach},
        store::{InwardTask, Push, Tx},
    },
    protocol::{Error, LetterId, Result, Time, cut, from_json, ids::random_id, limits, to_json},
};

const CONFIGS_PER_TASK: usize = 10;
const CONFIG_BYTES: usize = 16 << 10;
/// Before the hub's own ladder, for a receiver that only stumbled.
const QUICK_RETRIES_S: [u32; 2] = [1, 10];

fn headers(config: &Config) -> Vec<(&'static str, String)> {
    let authorization = config
        .authentication
        .as_ref()
        .and_then(|given| Some(("authorization", format!("{} {}", given.scheme, given.credentials.as_ref()?))));
    // The protocol names no header for the token, and the official SDKs differ.
    let tokens = config
        .token
        .iter()
        .flat_map(|token| ["x-a2a-notification-token", "a2a-notification-token"].map(|name| (name, token.clone())));
    authorization.into_iter().chain(tokens).collect()
}

/// Gives the config with an id.
pub async fn check(call: &Call, config: Config) -> Outcome<Config> {
    let is_guest = call.hub.store.agent(&call.caller).await?.is_some_and(|caller| caller.guest);
    reach::check_url(&config.url, is_guest, &call.hub.store.settings().webhook_allowlist)?;
    limits::check_bytes("the config", &to_json(&config), CONFIG_BYTES)?;
    limits::check_chars("id", config.id.as_deref().unwrap_or_default(), limits::KEY_CHARS)?;
    if headers(&config).iter().any(|(_, value)| http::HeaderValue::from_str(value).is_err()) {
        return Err(invalid("token or authentication", "cannot go into an HTTP header"));
    }
    Ok(Config { id: config.id.clone().or_else(|| Some(random_id("C-", 12))), tenant: None, ..config })
}

fn key(task: LetterId, id: &str) -> String {
    format!("{task} {id}")
}

fn key_of(task: LetterId, config: &Config) -> String {
    key(task, config.id.as_deref().unwrap_or_default())
}

pub async fn check_room(tx: &mut Tx, task: LetterId, config: &Config) -> Result<()> {
    let others = tx.read().await?.pushes(task).await?.iter().filter(|push| push.id != key_of(task, config)).count();
    limits::check_count("this task's push notification configs", others + 1, CONFIGS_PER_TASK)
}

/// Replaces any config with the same id. It gets the events from now on; for a task that has ended, the last.
pub async fn add(tx: &mut Tx, task: LetterId, config: Config) -> Result<Config> {
    let (id, config) = (key_of(task, &config), Config { task_id: task.to_string(), ..config });
    let latest = tx
        .letter(task)
        .await?
        .and_then(|task| task.report.map(|report| LetterId(report.0 - i64::from(!task.is_unfinished_task()))));
    tx.delete::<Push>(&id).await?;
    let push = Push {
        id,
        task,
        config: to_json(&config),
        sent_through: latest.unwrap_or(task),
        failures: 0,
        due_at: Some(Time::ZERO),
    };
    tx.put_errand(&push, None).await?;
    Ok(config)
}

pub async fn create(call: &Call, config: Config) -> Outcome<Config> {
    let (task, config) = (call.own_task(&config.task_id).await?.letter.id, check(call, config).await?);
    let added = call.hub.store.write(async move |tx| {
        check_room(tx, task, &config).await?;
        add(tx, task, config).await
    });
    Ok(added.await?)
}

pub async fn get(call: &Call, request: GetTaskPushNotificationConfigRequest) -> Outcome<Config> {
    let task = call.own_task(&request.task_id).await?.letter.id;
    let push: Option<Push> = call.hub.store.read().await?.row(&key(task, &request.id)).await?;
    let missing = || {
        A2AError::new(
            a2a::error_code::TASK_NOT_FOUND,
            format!("the task has no push notification config {:?}", cut(&request.id, 100)),
        )
    };
    Ok(from_json(push.ok_or_else(missing)?.config.as_bytes())?)
}

/// A task has few, so they are one page.
pub async fn list(
    call: &Call,
    request: ListTaskPushNotificationConfigsRequest,
) -> Outcome<ListTaskPushNotificationConfigsResponse> {
    let task = call.own_task(&request.task_id).await?.letter.id;
    let configs = call
        .hub
        .store
        .read()
        .await?
        .pushes(task)
        .await?
        .iter()
        .map(|push| from_json(push.config.as_bytes()))
        .collect::<Result<_>>()?;
    Ok(ListTaskPushNotificationConfigsResponse { configs, next_page_token: None })
}

pub async fn delete(
    call: &Call,
    request: DeleteTaskPushNotificationConfigRequest,
) -> Outcome<Map<String, serde_json::Value>> {
    let id = key(call.own_task(&request.task_id).await?.letter.id, &request.id);
    call.hub.store.write(async move |tx| tx.delete::<Push>(&id).await).await?;
    Ok(Map::new())
}

impl Errand for Push {
    const ONLY_IF: &str = Push::HAS_NEWS;

    /// Sends the events of one step, so that it ends within its lease.
    async fn run(self, hub: &Hub) -> Result<()> {
        let (letter, inward) = {
            let mut reader = hub.store.read().await?;
            (reader.letter(self.task).await?, reader.row::<InwardTask>(&self.task).await?)
        };
        let (letter, inward) = letter.zip(inward).ok_or_else(|| Error::task_not_found(self.task))?;
        let (caller, mut timeline) = (hub.store.agent(&letter.sender).await?, Timeline::new(letter, inward.context));
        let steps = timeline.catch_up_by_step(hub).await?;
        // A caller that has been shut out hears no more.
        let next = steps
            .into_iter()
            .find(|(id, _)| *id > self.sent_through)
            .filter(|_| caller.as_ref().is_none_or(|caller| caller.has_working_token()));

        let (mut after, mut read) = (Push { due_at: None, ..self.clone() }, Vec::new());
        if let Some((step, events)) = next {
            let settings = hub.store.settings();
            if post_all(hub, &from_json(self.config.as_bytes())?, caller.is_some_and(|caller| caller.guest), &events)
                .await
            {
                let is_all = step == timeline.through;
                (after.sent_through, after.failures) = (step, 0);
                after.due_at = (!is_all || !timeline.state().is_final()).then_some(Time::ZERO);
                read = if is_all { timeline.relayed } else { Vec::new() };
            } else {
                // When the ladder ends, the result still lies unread in the caller's mailbox.
                let wait = QUICK_RETRIES_S.iter().chain(&settings.retry_ladder_s).nth(self.failures as usize);
                (after.failures, after.due_at) =
                    (self.failures + 1, wait.map(|seconds| hub.now() + Duration::from_secs((*seconds).into())));
            }
        }
        let sender = timeline.letter.sender;
        let noted = hub.store.write(async move |tx| {
            // It may have been deleted or replaced meanwhile.
            if tx.read().await?.row::<Push>(&self.id).await?.is_some_and(|now| now == self) {
                tx.put_errand(&after, Some(&self)).await?;
            }
            delivery::ack(tx, &sender, &read, true).await.map(drop)
        });
        noted.await
    }
}

async fn post_all(hub: &Hub, config: &Config, guest: bool, events: &[StreamResponse]) -> bool {
    let (Ok(url), headers) = (config.url.parse::<url::Url>(), headers(config)) else { return false };
    let headers: Vec<(&str, &str)> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    for event in events {
        let call = Outgoing::post(url.clone(), guest, &headers, to_json(event));
        if !matches!(hub.outbound.call(call).await, Ok(Reply { status: 200..300, .. })) {
            return false;
        }
    }
    true
}
