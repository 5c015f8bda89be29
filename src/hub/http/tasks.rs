//! `/api/v1/tasks`: sending, reporting, and following what was sent.

use std::time::Instant;

use axum::extract::State;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    App,
    extract::{Empty, Id, Keyed, Me, Party, Query, Within},
    reply::{Accepted, Json},
    views::{display_name, latest_report, report_view, task_view},
    wait::Wait,
};
use crate::{
    hub::{
        Hub,
        rates::Bucket,
        relay::{
            check_party,
            content::Sealed,
            endings,
            repeat::{self, Key},
            reports, retrying,
            sending::{self, Outgoing},
        },
        store::{Letter, Needs, QueueFilter, Tx},
    },
    protocol::{
        AgentId, Code, Error, LetterId, Result, cut,
        ids::is_safe_id,
        letter::{Category, Kind},
        limits,
        names::{Address, fold},
        paging::{Page, Window, fitting},
        tasks::*,
    },
};

/// Runs a rule unless its key has been used.
fn write_once<T, F>(
    hub: &Hub,
    needs: Needs,
    key: Option<Key>,
    rule: F,
) -> impl Future<Output = Result<T>> + Send + use<T, F>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    F: AsyncFnOnce(&mut Tx) -> Result<T> + Send + 'static,
{
    let needs = Needs { repeat: key.as_ref().map(|key| key.id.clone()), ..needs };
    hub.store.write_with(needs, async move |tx| repeat::once(tx, key, rule).await)
}

pub fn take_send_allowance(hub: &Hub, caller: &AgentId) -> Result<()> {
    hub.rates.take(Bucket::Sends(caller.clone()), hub.store.settings().send_per_minute, hub.now())
}

pub async fn send(
    State(hub): App,
    Party(caller): Party,
    Within(within): Within,
    Keyed(input, sent): Keyed<SendIn>,
) -> Result<Accepted<SendOut>> {
    let started = Instant::now();
    let key = sent.key(&caller)?;
    limits::check_chars("to", input.to.as_deref().unwrap_or_default(), limits::NAME_CHARS)?;
    let to = input.to.as_deref().filter(|to| !to.trim().is_empty()).map(Address::parse);
    let content = Sealed::accept(input.content, hub.now())?;
    // A repeat gets its first reply even over the limit, so with a key the refusal waits for the writer.
    let allowance = take_send_allowance(&hub, &caller);
    if key.is_none() {
        allowance.clone()?;
    }

    let parent = within.or(input.parent);
    let recipient = if let Some(Address::Agent(name)) = &to { Some(name.clone()) } else { None };
    let needs = Needs { letters: input.reply_to.into_iter().chain(parent).collect(), recipient, ..Needs::default() };
    let outgoing = Outgoing {
        caller,
        from: input.from,
        to,
        content,
        reply_to: input.reply_to,
        note: input.note == Some(true),
        parent,
    };
    let accepted = write_once(&hub, needs, key, async move |tx| {
        allowance?;
        sending::send(tx, outgoing).await
    });
    match accepted.await {
        Err(unknown) if unknown.code == Code::AgentNotFound => {
            Err(Box::pin(suggest(&hub, unknown, input.to.unwrap_or_default())).await?)
        }
        accepted => {
            hub.store.shared.metrics.send_latency.observe(started.elapsed().as_secs_f64());
            accepted.map(Json)
        }
    }
}

/// Adds the nearest names or tags to a refusal. It reads the whole directory, so it is kept out of the writer.
async fn suggest(hub: &Hub, unknown: Error, to: String) -> Result<Error> {
    let mut reader = hub.store.read().await?;
    let (wanted, prefix, known): (_, _, Vec<String>) = match Address::parse(&to) {
        Address::Agent(name) => (name, "", reader.everyone(true).await?.into_iter().map(|(_, name)| name).collect()),
        Address::Tag(tag) => (tag, "tag:", reader.tags_in_use().await?),
        Address::All => return Ok(unknown),
    };
    let likeness = |name: &str| match fold(name) {
        name if name == wanted => 0.0,
        name if name.contains(&wanted) || wanted.contains(&name) || is_one_slip_from(&name, &wanted) => {
            strsim::jaro_winkler(&name, &wanted).max(0.8)
        }
        name => strsim::jaro_winkler(&name, &wanted),
    };
    let score_all =
        || known.into_iter().map(|name| (likeness(&name), name)).filter(|(likeness, _)| *likeness >= 0.75).collect();
    let mut scored: Vec<(f64, String)> = tokio::task::block_in_place(score_all);
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    let nearest: Vec<String> = scored.into_iter().take(3).map(|(_, name)| format!("{prefix}{name}")).collect();
    let advice = match &nearest[..] {
        [] => "Nothing was sent. Look in the directory for who is there.".to_owned(),
        _ => format!(
            "Nothing was sent. Did you mean {}?",
            nearest.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" or ")
        ),
    };
    Ok(unknown.and(advice).with_details(json!({ "nearest": nearest })))
}

/// In a short name, one slip counts for too much in any ratio.
fn is_one_slip_from(name: &str, wanted: &str) -> bool {
    name.len().abs_diff(wanted.len()) <= 1 && wanted.len() <= 8 && strsim::osa_distance(name, wanted) == 1
}

pub async fn report(
    State(hub): App,
    Party(caller): Party,
    within: Within,
    id: Id,
    Keyed(input, sent): Keyed<ReportIn>,
) -> Result<Accepted<ReportOut>> {
    let id = id.letter().map_err(|unknown| if is_safe_id(&id.id) { reports::unknown_task(&id.id) } else { unknown })?;
    input.check()?;
    check_within(&hub, &caller, within, id).await?;
    let key = sent.key(&caller)?;
    // Results and questions pass every limit. Progress does not.
    let allowance =
        if input.state.category() == Category::InProgress { take_send_allowance(&hub, &caller) } else { Ok(()) };
    let reported = write_once(&hub, Needs::letter(id), key, async move |tx| {
        allowance?;
        reports::report(tx, &caller, id, input).await
    });
    reported.await.map(Json)
}

pub async fn claim(
    State(hub): App,
    Me(me): Me,
    within: Within,
    id: Id,
    Keyed(_, sent): Keyed<Empty>,
) -> Result<Accepted<ReportOut>> {
    let (id, key) = (id.letter()?, sent.key(&me.id)?);
    check_within(&hub, &me.id, within, id).await?;
    write_once(&hub, Needs::letter(id), key, async move |tx| reports::claim(tx, &me.id, id).await).await.map(Json)
}

pub async fn cancel(
    State(hub): App,
    Party(caller): Party,
    within: Within,
    id: Id,
    Keyed(_, sent): Keyed<Empty>,
) -> Result<Json<CancelOut>> {
    let (id, key) = (id.letter()?, sent.key(&caller)?);
    check_within(&hub, &caller, within, id).await?;
    write_once(&hub, Needs::letter(id), key, async move |tx| endings::cancel(tx, &caller, id).await).await.map(Json)
}

pub async fn retry(State(hub): App, Party(caller): Party, within: Within, id: Id) -> Result<Json<TaskView>> {
    let (id, sender) = (id.letter()?, caller.clone());
    check_within(&hub, &caller, within, id).await?;
    take_send_allowance(&hub, &caller)?;
    let (due, may_have_arrived) = hub.store.write(async move |tx| retrying::retry(tx, &sender, id).await).await?;
    Ok(Json(TaskView { may_have_arrived: Some(may_have_arrived), ..task_view(&hub, &due).await? }))
}

async fn check_within(hub: &Hub, caller: &AgentId, within: Within, id: LetterId) -> Result<()> {
    if within.0.is_some() { visible(hub, caller, within, id).await.map(drop) } else { Ok(()) }
}

async fn visible(hub: &Hub, caller: &AgentId, within: Within, id: LetterId) -> Result<Letter> {
    let letter = hub.store.read().await?.letter(id).await?.ok_or_else(|| Error::task_not_found(id))?;
    check_party(caller, &letter)?;
    within.check(&letter)?;
    Ok(letter)
}

/// Whether waiting on a letter is over: a task is interrupted or has ended, or any other has its outcome.
fn has_paused(letter: &Letter) -> bool {
    letter.state.map_or(letter.status.is_final(), |state| state.category() != Category::InProgress)
}

/// Of two agents that wait on each other, the one that sent first is let go, so neither is stuck.
async fn mail_arrived(hub: &Hub, query: &WaitQuery, caller: &AgentId, within: Within, since: LetterId) -> Result<bool> {
    // The count needs no search, and is mostly zero.
    let has_mail = query.or_mail && hub.store.count_unread(caller, None).await? > 0;
    Ok(has_mail && hub.store.read().await?.has_request_after(caller, since, within.0).await?)
}

pub async fn show(
    State(hub): App,
    Party(caller): Party,
    within: Within,
    id: Id,
    Query(query): Query<WaitQuery>,
) -> Result<Json<TaskView>> {
    let id = id.letter()?;
    let bell_of = if caller.is_agent() { caller.clone() } else { visible(&hub, &caller, within, id).await?.recipient };
    let mut wait = Wait::on(&hub, &bell_of, &caller, query.wait).await?;
    loop {
        let letter = visible(&hub, &caller, within, id).await?;
        let is_over = has_paused(&letter) && !(query.until_end && letter.is_unfinished_task());
        let mail_arrived = !is_over && mail_arrived(&hub, &query, &caller, within, id).await?;
        if is_over || mail_arrived || !wait.again().await? {
            let view = Box::pin(task_view(&hub, &letter)).await?;
            return Ok(Json(TaskView { report: latest_report(&hub, &letter, &caller).await?, mail_arrived, ..view }));
        }
    }
}

pub async fn sent(
    State(hub): App,
    Me(me): Me,
    within: Within,
    Query(query): Query<WaitQuery>,
) -> Result<Json<SentOut>> {
    let mut wait = Wait::on(&hub, &me.id, &me.id, query.wait).await?;
    loop {
        let unfinished = hub.store.read().await?.unfinished(&me.id, within.0, 100).await?;
        let mail_arrived = match unfinished.first() {
            Some(oldest) => mail_arrived(&hub, &query, &me.id, within, oldest.id).await?,
            None => false,
        };
        if unfinished.is_empty() || unfinished.iter().any(has_paused) || mail_arrived || !wait.again().await? {
            let (finished, unfinished_total) = {
                let mut reader = hub.store.read().await?;
                (reader.finished(&me.id, Kind::Task, within.0).await?, reader.count_unfinished(&me.id, within.0).await?)
            };
            let (unfinished, finished) = (sent_tasks(&hub, unfinished).await?, sent_tasks(&hub, finished).await?);
            return Ok(Json(SentOut { unfinished, unfinished_total, finished, mail_arrived }));
        }
    }
}

async fn sent_tasks(hub: &Hub, letters: Vec<Letter>) -> Result<Vec<SentTask>> {
    let (summaries, mut tasks) = (hub.store.read().await?.summaries(&letters).await?, Vec::new());
    for (letter, summary) in letters.into_iter().zip(summaries) {
        let Some(state) = letter.state else { continue };
        tasks.push(SentTask {
            task_id: letter.id,
            to_name: display_name(hub, &letter.recipient).await?,
            report: if has_paused(&letter) { latest_report(hub, &letter, &letter.sender).await? } else { None },
            to: letter.recipient,
            summary,
            status: letter.status,
            state,
            created_at: letter.created_at,
        });
    }
    Ok(tasks)
}

pub async fn reports(
    State(hub): App,
    Party(caller): Party,
    within: Within,
    id: Id,
    Query(query): Query<ReportsQuery>,
) -> Result<Json<ReportsOut>> {
    let task_id = visible(&hub, &caller, within, id.letter()?).await?.id;
    let mut reader = hub.store.read().await?;
    let sizes = reader.report_sizes(task_id).await?;
    let rest = sizes.get(query.offset.0.unwrap_or(0) as usize..).unwrap_or_default();
    let mut items = Vec::new();
    for (id, _) in &rest[..fitting(rest.iter().map(|(_, size)| *size), limits::PAGE_BYTES)] {
        items.extend(reader.report(*id).await?.map(report_view).map(|view| match query.brief {
            true => {
                ReportView { message: view.message.map(|message| cut(&message, 200).to_owned()), result: None, ..view }
            }
            false => view,
        }));
    }
    Ok(Json(ReportsOut { task_id, items, total: sizes.len() }))
}

pub async fn queue(
    State(hub): App,
    Party(caller): Party,
    Within(within): Within,
    Query(query): Query<TasksQuery>,
) -> Result<Json<Page<TaskView>>> {
    let window = Window::new(query.limit, query.offset, 500);
    let filter = QueueFilter {
        party: Some(caller).filter(AgentId::is_agent),
        status: query.status,
        from: query.from,
        to: query.to,
        within,
    };
    let (letters, total) = hub.store.read().await?.queue(&filter, window).await?;
    // Past the size of a page, letters are listed without their content.
    let with_content = fitting(letters.iter().map(|letter| letter.size), limits::PAGE_BYTES);
    let mut items = Vec::new();
    for letter in &letters {
        let view = task_view(&hub, letter).await?;
        items.push(if items.len() < with_content { view } else { TaskView { content: None, ..view } });
    }
    Ok(Json(window.page(items, total)))
}
