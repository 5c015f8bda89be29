//! `/api/v1/me/wake`: what hooks ask. It consumes no letter.

use axum::extract::State;

use super::{
    App,
    extract::{Body, Me, Query},
    reply::Json,
    wait::Wait,
};
use crate::{
    hub::{Hub, relay::waking, store::Agent},
    protocol::{LetterId, Result, limits, wake::*},
};

pub async fn look(State(hub): App, Me(me): Me, Query(query): Query<WakeQuery>) -> Result<Json<WakeView>> {
    let mut wait = Wait::on(&hub, &me.id, &me.id, query.wait).await?;
    loop {
        let view = Box::pin(view(&hub, &me, query.conversation.as_deref())).await?;
        if view.letters > 0 || !wait.again().await? {
            return Ok(Json(view));
        }
    }
}

async fn view(hub: &Hub, me: &Agent, conversation: Option<&str>) -> Result<WakeView> {
    let mut reader = hub.store.read().await?;
    let Some(conversation) = conversation else {
        return Ok(WakeView { letters: reader.trusted_unread(me, LetterId(0)).await?.0, open: 0 });
    };
    let mailbox = reader.mailbox(&me.id).await?;
    Ok(waking::due(&mut reader, me, &mailbox, conversation, Occasion::Idle, hub.now()).await?.view)
}

pub async fn announce(State(hub): App, Me(me): Me, Body(request): Body<WakeIn>) -> Result<Json<WakeView>> {
    limits::check_chars("conversation", &request.conversation, limits::KEY_CHARS)?;
    // Nearly every hook has nothing to say, and that needs no write.
    let changes_nothing = {
        let mut reader = hub.store.read().await?;
        let mailbox = reader.mailbox(&me.id).await?;
        !(request.human_turn && mailbox.wakes > 0)
            && waking::due(&mut reader, &me, &mailbox, &request.conversation, request.occasion, hub.now())
                .await?
                .is_empty()
    };
    match changes_nothing {
        true => Ok(Json(WakeView::default())),
        false => hub.store.write(async move |tx| waking::announce(tx, &me.id, request).await).await.map(Json),
    }
}
