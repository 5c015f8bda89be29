//! Everyone's letters: listed, searched, and read as conversations.

use std::collections::{BTreeMap, HashMap};

use axum::extract::State;

use crate::{
    hub::{
        Hub,
        http::{Admin, App, Id, Json, Query, display_name, report_view, task_view},
        store::Letter,
    },
    protocol::{
        AgentId, Error, LetterId, Result, Time,
        console::*,
        letter::{Content, Kind, Status},
        limits,
        names::fold,
        paging::fitting,
        tasks::TaskView,
        time::DAY,
    },
};

const SEARCHED_PER_REQUEST: i64 = 2_000;
const READ_AT_ONCE: usize = 100;
const NAMES_PER_REQUEST: usize = 200;

pub async fn list(State(hub): App, _: Admin, Query(query): Query<LettersQuery>) -> Result<Json<Letters>> {
    let (wanted, limit) = (query.q.as_deref().map(|text| fold(text.trim())), query.limit.within(50, 200) as usize);
    let before = query.before.0.unwrap_or(i64::MAX);
    let found = match &query.agent {
        Some(agent) => hub.store.read().await?.survey_agent(agent, before).await?,
        None => hub.store.read().await?.survey(query.view, query.status, before, SEARCHED_PER_REQUEST).await?,
    };
    let belongs = |letter: &Letter| {
        !letter.demo
            && query.status.is_none_or(|status| status == letter.status)
            && match query.view {
                LetterView::All => letter.kind.is_root(),
                LetterView::Resendable => can_be_resent(letter) && letter.settled_at > Some(hub.now() - DAY * 7),
                _ => true,
            }
    };

    let mut items = Vec::new();
    for chunk in found.chunks(READ_AT_ONCE) {
        let ids: Vec<LetterId> = chunk.iter().map(|(_, id)| *id).collect();
        let rows = hub.store.read().await?.summarised(&ids).await?;
        let mut rows: HashMap<_, _> = rows.into_iter().map(|row| (row.0.id, row)).collect();
        for (position, id) in chunk {
            let Some((letter, summary)) = rows.remove(id).filter(|(letter, _)| belongs(letter)) else { continue };
            let item = listed(&hub, letter, summary).await?;
            if wanted.as_ref().is_none_or(|wanted| mentions(&item, wanted)) {
                if items.len() == limit {
                    return Ok(Json(Letters { items, next: Some(position + 1) }));
                }
                items.push(item);
            }
        }
    }
    let next = found.last().filter(|_| found.len() as i64 == SEARCHED_PER_REQUEST).map(|(position, _)| *position);
    Ok(Json(Letters { items, next }))
}

/// News stays in its recipient's mailbox, and an agent that has left has none.
fn can_be_resent(letter: &Letter) -> bool {
    let is_done_with = letter.retried_as.is_some() || letter.answered || letter.erased;
    !is_done_with && !letter.kind.is_news() && letter.status != Status::InvalidTarget
}

fn mentions(item: &ListedLetter, wanted: &str) -> bool {
    let (id, summary) = (item.task_id.to_string(), item.summary.as_deref().unwrap_or_default());
    [&id, summary, &item.from, &item.from_name, &item.to, &item.to_name].iter().any(|text| fold(text).contains(wanted))
}

async fn listed(hub: &Hub, letter: Letter, summary: Option<String>) -> Result<ListedLetter> {
    let mut attempts = letter.attempts();
    Ok(ListedLetter {
        task_id: letter.id,
        kind: letter.kind,
        summary,
        from: letter.shown_sender().clone(),
        from_name: display_name(hub, letter.shown_sender()).await?,
        to_name: display_name(hub, &letter.recipient).await?,
        to: letter.recipient,
        priority: letter.priority,
        status: letter.status,
        state: letter.state,
        attempt_count: attempts.len(),
        last_attempt: attempts.pop(),
        retry_at: letter.push_at.filter(|at| *at > Time::ZERO),
        retried_as: letter.retried_as,
        created_at: letter.created_at,
    })
}

/// Any of a conversation's letters leads to the whole of it.
pub async fn conversation(
    State(hub): App,
    _: Admin,
    id: Id,
    Query(query): Query<ConversationQuery>,
) -> Result<Json<Conversation>> {
    let stored = async |id| hub.store.read().await?.letter(id).await?.ok_or_else(|| Error::task_not_found(id));
    let task = stored(stored(id.letter()?).await?.task_id()).await?;

    // Letters and reports take their ids from one sequence. Only the reports on this page are loaded.
    let mut turns: BTreeMap<LetterId, (i64, Option<Letter>)> = BTreeMap::new();
    {
        let mut reader = hub.store.read().await?;
        turns.extend(reader.report_sizes(task.id).await?.into_iter().map(|(id, size)| (id, (size, None))));
        let letters = reader.letters_about(task.id).await?;
        turns.extend(letters.into_iter().map(|letter| (letter.id, (letter.size, Some(letter)))));
    }
    let rest = || turns.iter().skip(query.offset.0.unwrap_or(0) as usize);
    let mut page = Vec::new();
    for (id, (_, letter)) in rest().take(fitting(rest().map(|(_, (size, _))| *size), limits::PAGE_BYTES)) {
        if let Some(letter) = letter {
            page.push(Turn::Letter(Box::new(written(&hub, letter).await?)));
        } else if let Some(mut view) = hub.store.read().await?.report(*id).await?.map(report_view) {
            let text = view.result.take().map(|result| result.get().to_owned());
            page.push(Turn::Report(WrittenReport { view, text }));
        }
    }
    Ok(Json(Conversation {
        task: written(&hub, &task).await?,
        turns: page,
        total: turns.len(),
        retry_ladder_s: hub.store.settings().retry_ladder_s.clone(),
    }))
}

async fn written(hub: &Hub, letter: &Letter) -> Result<WrittenLetter> {
    let stored = match letter.kind {
        Kind::Result | Kind::Question => None,
        _ => hub.store.read().await?.content(letter).await?,
    };
    Ok(WrittenLetter {
        view: TaskView { content: None, ..task_view(hub, letter).await? },
        text: stored
            .and_then(|stored| serde_json::from_str::<Content>(&stored.json).ok())
            .map(|content| content.text()),
        erased: letter.erased,
        guest: letter.guest,
        retried_as: letter.retried_as,
    })
}

/// The audit holds ids alone. An agent that has left keeps its name here.
pub async fn names(
    State(hub): App,
    _: Admin,
    Query(query): Query<NamesQuery>,
) -> Result<Json<BTreeMap<String, String>>> {
    let ids: Vec<&str> = query.ids.split(',').filter(|id| !id.is_empty()).collect();
    limits::check_count("ids", ids.len(), NAMES_PER_REQUEST)?;
    let mut names = BTreeMap::new();
    for id in ids {
        names.insert(id.to_owned(), display_name(&hub, &AgentId::from(id)).await?);
    }
    Ok(Json(names))
}
