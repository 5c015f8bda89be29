//! Push notifications: a task's events, POSTed in order to the caller's URL, and retried on the hub's ladder.

use std::time::Duration;

use a2a::{StreamResponse, TaskPushNotificationConfig as Config};

use super::timeline::Timeline;
use crate::{
    hub::{
        Hub,
        errands::Errand,
        outbound::{Call, Reply},
        relay::delivery,
        store::{InwardTask, Push, Reader},
    },
    protocol::{Error, Result, Time, from_json, to_json},
};

/// Before the hub's own ladder, for a receiver that only stumbled.
const QUICK_RETRIES_S: [u32; 2] = [1, 10];

pub fn headers(config: &Config) -> Vec<(&'static str, String)> {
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

impl Errand for Push {
    const ONLY_IF: &str = Push::HAS_NEWS;

    /// Sends the events of one step, so that it ends within its lease.
    async fn run(self, hub: &Hub) -> Result<()> {
        let (timeline, next) = self.next_events(&mut hub.store.read().await?).await?;
        let caller = hub.store.agent(&timeline.letter.sender).await?;
        // A caller that has been shut out hears no more.
        let next = next.filter(|_| caller.as_ref().is_none_or(|caller| caller.has_working_token()));

        let (mut after, mut read) = (Push { due_at: None, ..self.clone() }, Vec::new());
        if let Some(events) = next {
            let (config, is_guest) = (from_json(self.config.as_bytes())?, caller.is_some_and(|caller| caller.guest));
            match post_all(hub, &config, is_guest, &events).await {
                Ok(()) => {
                    (after.sent_through, after.failures) = (timeline.through, 0);
                    after.due_at = (!timeline.state().is_final()).then_some(Time::ZERO);
                    read = timeline.relayed;
                }
                Err(problem) => {
                    tracing::info!(task = %self.task, problem, "a push notification failed");
                    (after.failures, after.due_at) = (self.failures + 1, next_try(hub, &self));
                }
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

impl Push {
    /// The events of the step after the last one sent, if there is one, and the timeline that has taken it in.
    async fn next_events(&self, reader: &mut Reader) -> Result<(Timeline, Option<Vec<StreamResponse>>)> {
        let (letter, inward) = (reader.letter(self.task).await?, reader.row::<InwardTask>(&self.task).await?);
        let (letter, inward) = letter.zip(inward).ok_or_else(|| Error::task_not_found(self.task))?;
        let mut timeline = Timeline::new(letter, inward.context).skip_to(reader, self.sent_through).await?;
        let events = match reader.next_step(self.task, self.sent_through).await? {
            Some(step) => Some(timeline.advance_to(reader, step).await?),
            None => None,
        };
        Ok((timeline, events))
    }
}

/// None at the end of the ladder. The result then still lies unread in the caller's mailbox.
fn next_try(hub: &Hub, push: &Push) -> Option<Time> {
    let wait = QUICK_RETRIES_S.iter().chain(&hub.store.settings().retry_ladder_s).nth(push.failures as usize).copied();
    if wait.is_none() {
        tracing::warn!(task = %push.task, "gave up on push notifications");
    }
    wait.map(|seconds| hub.now() + Duration::from_secs(seconds.into()))
}

async fn post_all(hub: &Hub, config: &Config, guest: bool, events: &[StreamResponse]) -> Result<(), String> {
    let (url, headers) = (config.url.parse::<url::Url>().map_err(|error| error.to_string())?, headers(config));
    let headers: Vec<(&str, &str)> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
    for event in events {
        match hub.outbound.call(Call::post(url.clone(), guest, &headers, to_json(event))).await {
            Ok(Reply { status: 200..300, .. }) => {}
            Ok(Reply { status, .. }) => return Err(format!("HTTP {status}")),
            Err(failure) => return Err(failure.to_string()),
        }
    }
    Ok(())
}
