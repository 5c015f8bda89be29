//! The letters that the hub writes itself: results, questions and notices.

use super::{
    content::Sealed,
    delivery::may_have_arrived,
    present_agent,
    sending::{Author, Heading, post},
};
use crate::{
    hub::store::{Letter, Tx},
    protocol::{
        AgentId, LetterId, Result,
        letter::{Content, Event, Format, Kind, News, NewsKind, Status},
    },
};

/// Gives the letter's id, or None if `to` has no letterbox.
pub(super) async fn tell(
    tx: &mut Tx,
    author: Author,
    to: &AgentId,
    task: &Letter,
    news: &News,
) -> Result<Option<LetterId>> {
    let Some(recipient) = present_agent(tx, to).await? else { return Ok(None) };
    let (kind, title) = match news.kind {
        NewsKind::Result => (Kind::Result, "Result of"),
        NewsKind::Question => (Kind::Question, "Question about"),
        NewsKind::Notice => (Kind::Notice, "Notice about"),
    };
    let content = Content::new(Some(format!("{title} {}", news.task_id)), news, Format::Json);
    let heading = Heading { kind, author, reply_to: Some(task.id), parent: task.parent, depth: 0 };
    post(tx, &heading, &recipient, Sealed::new(&content, "", None)).await.map(Some)
}

/// `message` is in the hub's voice, so it names agents by id and quotes nothing that one wrote.
pub(super) async fn notify(
    tx: &mut Tx,
    to: &AgentId,
    task: &Letter,
    event: Event,
    message: String,
) -> Result<Option<LetterId>> {
    let notice = News {
        kind: NewsKind::Notice,
        task_id: task.id,
        state: task.state,
        message: Some(message),
        result: None,
        reported_by: AgentId::HUB.into(),
        reported_at: tx.now,
        event: Some(event),
        late: false,
        unread_followups: None,
    };
    tell(tx, Author::hub(), to, task, &notice).await
}

/// What a sender can do about a letter that has its outcome.
pub(super) fn retry_advice(letter: &Letter) -> &'static str {
    match letter.status {
        Status::Failed | Status::Expired if may_have_arrived(letter) => {
            " A retry sends it again, but an earlier attempt may have arrived."
        }
        Status::Failed | Status::Expired => " No receipt came for it; a retry sends it again.",
        _ => "",
    }
}
