//! `/api/v1/mailbox`: an agent's letters, signed as they are fetched. No GET consumes one.

use axum::extract::State;

use super::{
    App,
    extract::{Body, Id, Me, Query, Within},
    reply::Json,
    views::display_name,
    wait::Wait,
};
use crate::{
    hub::{
        Hub,
        relay::{content, delivery},
        store::{Agent, Mail, MailPage, MailRange, Needs, Stage},
    },
    protocol::{
        AgentId, Code, Error, LetterId, Result, ids::is_safe_id, limits, mailbox::*, paging::Window, signature,
    },
};

pub async fn list(
    State(hub): App,
    Me(me): Me,
    Within(within): Within,
    Query(query): Query<MailboxQuery>,
) -> Result<Json<MailboxOut>> {
    let mut wait = Wait::on(&hub, &me.id, &me.id, query.wait).await?;
    loop {
        // Boxed, so that a parked request holds none of its state.
        let page = Box::pin(page(&hub, &me, within, &query)).await?;
        if !page.items.is_empty() || !page.damaged.is_empty() || !wait.again().await? {
            return Ok(Json(page));
        }
    }
}

async fn page(hub: &Hub, me: &Agent, within: Option<LetterId>, query: &MailboxQuery) -> Result<MailboxOut> {
    let window = Window { limit: query.limit.within(100, 500), offset: query.offset.0.unwrap_or(0) };
    let range = MailRange {
        after: LetterId(query.after.0.unwrap_or(0)),
        window,
        newest_first: query.view == View::All,
        within,
    };
    let viewed: &[Stage] = match query.view {
        View::Undelivered => &[Stage::New],
        View::Unread => &[Stage::New, Stage::Unread],
        View::Open => &[Stage::Open],
        View::All => &[Stage::New, Stage::Unread, Stage::Open, Stage::Claimed, Stage::Done],
    };
    let max_bytes = query.max_bytes.within(limits::PAGE_BYTES, limits::PAGE_BYTES);
    let MailPage { mail, total, open_total } = hub.store.mail(&me.id, viewed, &range, max_bytes).await?;
    let (items, damaged) = signed(hub, me, mail).await?;
    let open = match query.open.within(0, 100).min(open_total) {
        0 => Vec::new(),
        limit => open_items(hub, &me.id, within, limit).await?,
    };
    Ok(MailboxOut { agent_id: me.id.clone(), total, limit: window.limit, items, open_total, open, damaged })
}

/// The letters that are whole, and the ids of those that are not.
async fn signed(hub: &Hub, me: &Agent, mail: Vec<Mail>) -> Result<(Vec<MailItem>, Vec<LetterId>)> {
    let (mut items, mut damaged) = (Vec::with_capacity(mail.len()), Vec::new());
    if mail.is_empty() {
        return Ok((items, damaged));
    }
    let signed_at = hub.now();
    let timestamp = signed_at.to_string();
    for Mail { letter, content } in &mail {
        let sender = if letter.sender.is_agent() { hub.store.agent(&letter.sender).await? } else { None };
        let Some(payload) =
            content.as_ref().and_then(|json| content::envelope(letter, json, sender.as_deref(), 1, &hub.public_url))
        else {
            let id = letter.id;
            hub.store.write(async move |tx| delivery::damaged(tx, id).await).await?;
            damaged.push(id);
            continue;
        };
        items.push(MailItem {
            seq: letter.id.0,
            task_id: letter.id,
            signature: signature::sign(&me.secret, &timestamp, payload.as_bytes()),
            payload,
            signed_at,
            queued_at: letter.created_at,
            state: if letter.stage.is_unread() { ReadState::Pending } else { ReadState::Read },
            read_at: letter.read_at,
            task_state: letter.state,
        });
    }
    Ok((items, damaged))
}

async fn open_items(hub: &Hub, me: &AgentId, within: Option<LetterId>, limit: i64) -> Result<Vec<OpenItem>> {
    let range = MailRange { after: LetterId(0), window: Window { limit, offset: 0 }, newest_first: false, within };
    let mut reader = hub.store.read().await?;
    let letters = reader.mail(me, &[Stage::Open], &range).await?;
    let summaries = reader.summaries(&letters).await?;
    drop(reader);
    let mut items = Vec::new();
    for (letter, summary) in letters.into_iter().zip(summaries) {
        let from = display_name(hub, &letter.sender).await?;
        items.push(OpenItem {
            task_id: letter.task_id(),
            letter_id: letter.id,
            kind: letter.kind,
            from,
            guest: letter.guest,
            title: summary.unwrap_or_default(),
        });
    }
    Ok(items)
}

pub async fn show(State(hub): App, Me(me): Me, within: Within, id: Id) -> Result<Json<MailItem>> {
    let id = id.letter()?;
    let letter = hub
        .store
        .read()
        .await?
        .letter(id)
        .await?
        .filter(|letter| letter.recipient == me.id)
        .ok_or_else(|| Error::task_not_found(id))?;
    within.check(&letter)?;
    if letter.stage == Stage::Gone {
        let what =
            if letter.erased { "erased, 30 days after it was last read" } else { "withdrawn before you read it" };
        return Err(Code::TaskNotFound.because(format!("{id} was {what}.")));
    }
    let item = signed(&hub, &me, hub.store.with_contents(vec![letter]).await?).await?.0.pop();
    item.map(Json).ok_or_else(|| {
        Code::ContentDamaged.because(format!("The stored content of {id} is damaged, so it is not shown."))
    })
}

pub async fn settled(State(hub): App, Me(me): Me, Body(asked): Body<LetterIds>) -> Result<Json<LetterIds>> {
    limits::check_count("task_ids", asked.task_ids.len(), limits::ACK_BATCH)?;
    Ok(Json(LetterIds { task_ids: hub.store.read().await?.settled(&me.id, &asked.task_ids).await? }))
}

async fn receipt(hub: &Hub, me: &Agent, ids: Vec<LetterId>, read: Option<bool>) -> Result<usize> {
    let (me, needs) = (me.id.clone(), Needs { letters: ids.clone(), reader: Some(me.id.clone()), ..Needs::default() });
    hub.store.write_with(needs, async move |tx| delivery::ack(tx, &me, &ids, read != Some(false)).await).await
}

pub async fn ack(State(hub): App, Me(me): Me, Body(input): Body<AckIn>) -> Result<Json<AckOut>> {
    limits::check_count("task_ids", input.task_ids.len(), limits::ACK_BATCH)?;
    Ok(Json(AckOut { ok: true, acked: receipt(&hub, &me, input.task_ids, input.read).await? }))
}

pub async fn ack_one(State(hub): App, Me(me): Me, id: Id, Body(input): Body<AckOneIn>) -> Result<Json<AckOneOut>> {
    let acked = match id.letter() {
        Ok(letter) => receipt(&hub, &me, vec![letter], input.read).await? == 1,
        Err(_) if is_safe_id(&id.id) => false,
        Err(unknown) => return Err(unknown),
    };
    Ok(Json(AckOneOut { ok: true, task_id: id.id, acked }))
}
