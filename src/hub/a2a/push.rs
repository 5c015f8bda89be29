//! A task's push notification configs.

use a2a::{
    A2AError, DeleteTaskPushNotificationConfigRequest, GetTaskPushNotificationConfigRequest,
    ListTaskPushNotificationConfigsRequest, ListTaskPushNotificationConfigsResponse,
    TaskPushNotificationConfig as Config,
};
use serde_json::Map;

use super::{
    fault::{Outcome, invalid},
    notifications::headers,
    operations::Call,
};
use crate::{
    hub::{
        relay::reach,
        store::{Push, Tx},
    },
    protocol::{LetterId, Result, Time, cut, from_json, ids::random_id, limits, to_json},
};

const CONFIGS_PER_TASK: usize = 10;
const CONFIG_BYTES: usize = 16 << 10;

/// Gives the config with an id.
pub async fn check(call: &Call, config: Config) -> Outcome<Config> {
    let is_guest = call.hub.store.agent(&call.caller).await?.is_some_and(|caller| caller.guest);
    reach::check_url("url", &config.url, is_guest, &call.hub.store.settings().webhook_allowlist)?;
    limits::check_bytes("the config", &to_json(&config), CONFIG_BYTES)?;
    limits::check_chars("id", config.id.as_deref().unwrap_or_default(), limits::KEY_CHARS)?;
    if config.id.as_ref().is_some_and(|id| id.contains('/')) {
        return Err(invalid("id", "must not hold a slash, since HTTP+JSON puts it in a path"));
    }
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
    let has_ended = tx.letter(task).await?.is_some_and(|task| !task.is_unfinished_task());
    let latest = tx.read().await?.last_task_report(task).await?.map(|report| LetterId(report.0 - i64::from(has_ended)));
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
