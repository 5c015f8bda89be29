//! Accepting a task, a note or a followup, and finding whom it is for.

use std::sync::Arc;

use serde_json::json;

use super::{
    agent_not_found, check_party, check_token, content::Sealed, delivery, existing_letter, present_agent, root_of,
    timers,
};
use crate::{
    hub::store::{Admission, Agent, Letter, Stage, StoredContent, Tx},
    protocol::{
        AgentId, Code, Error, LetterId, Result, Time,
        letter::{Kind, State, Status},
        limits,
        names::{Address, fold},
        tasks::{Addressed, SendOut},
    },
};

/// A sender's request, checked as far as it can be without rows.
pub struct Outgoing {
    pub caller: AgentId,
    /// Whom the admin sends as.
    pub from: Option<String>,
    pub to: Option<Address>,
    pub content: Sealed,
    pub reply_to: Option<LetterId>,
    pub note: bool,
    pub parent: Option<LetterId>,
}

/// Who a letter is from.
#[derive(Clone)]
pub(super) struct Author {
    pub id: AgentId,
    alias: Option<AgentId>,
    guest: bool,
}

impl Author {
    pub fn hub() -> Self {
        Author { id: AgentId::HUB.into(), alias: None, guest: false }
    }

    pub fn outsider(label: &str) -> Self {
        Author { alias: Some(label.into()), ..Author::hub() }
    }

    pub fn agent(agent: &Agent) -> Self {
        Author { id: agent.id.clone(), alias: None, guest: agent.guest }
    }

    pub fn of(letter: &Letter) -> Self {
        Author { id: letter.sender.clone(), alias: letter.alias.clone(), guest: letter.guest }
    }
}

/// What a new letter is, apart from its recipient and its content.
pub(super) struct Heading {
    pub kind: Kind,
    pub author: Author,
    pub reply_to: Option<LetterId>,
    pub parent: Option<LetterId>,
    pub depth: i64,
}

pub async fn send(tx: &mut Tx, outgoing: Outgoing) -> Result<SendOut> {
    let author = author(tx, &outgoing.caller, outgoing.from.as_deref()).await?;
    if outgoing.content.deadline_at.is_some_and(|deadline| deadline <= tx.now) {
        return Err(Error::invalid("content.deadline", format!("has already passed; it is now {}", tx.now)));
    }
    let earlier = earlier_task(tx, &outgoing.caller, outgoing.reply_to).await?;
    let parent = earlier_task(tx, &outgoing.caller, outgoing.parent).await?;
    let depth = match &parent {
        Some(parent) if parent.depth + 1 >= limits::CHAIN_DEPTH => {
            let limit = limits::CHAIN_DEPTH;
            return Err(Code::ChainTooDeep.because(format!(
                "This would be task {} in a chain of tasks that each caused the next, and the limit is {limit}. \
                 Agents may be passing work round in a ring: answer the task instead of forwarding it.",
                limit + 1
            )));
        }
        Some(parent) => parent.depth + 1,
        None => 0,
    };
    let reply_to = earlier.as_ref().map(|task| task.id);
    let own_task = earlier.filter(|task| task.sender == author.id && task.kind == Kind::Task && !outgoing.note);
    let mut heading = Heading {
        kind: if outgoing.note { Kind::Note } else { Kind::Task },
        author,
        reply_to,
        parent: parent.map(|parent| parent.id),
        depth,
    };

    let mut unread_questions = Vec::new();
    let recipients = match (own_task, &outgoing.to) {
        (Some(task), to) if task.is_unfinished_task() && is_addressed(tx, to.as_ref(), &task.recipient).await? => {
            heading.kind = Kind::Followup;
            let recipient = super::existing_agent(tx, &task.recipient).await?;
            unread_questions = reopen(tx, task, outgoing.content.json.len(), &heading.author, &recipient).await?;
            vec![recipient]
        }
        (_, Some(to)) => choose(tx, &heading, to).await?,
        (Some(task), None) => return Err(super::reports::ended(tx, &task, &task.recipient).await),
        (None, None) => {
            return Err(Error::invalid("to", "is required, unless reply_to is a task of your own that is still open"));
        }
    };

    if recipients.len() * outgoing.content.json.len() > limits::BROADCAST_BYTES {
        let (copies, limit) = (recipients.len(), limits::BROADCAST_BYTES);
        return Err(Error::invalid(
            "content",
            format!("its {copies} copies together are over the limit of {limit} bytes"),
        ));
    }
    let mut addressed = Vec::with_capacity(recipients.len());
    for (recipient, content) in recipients.iter().zip(std::iter::repeat_n(outgoing.content, recipients.len())) {
        let task_id = post(tx, &heading, recipient, content).await?;
        let status = tx.mailbox(&recipient.id).await?.presence(tx.now, &tx.settings);
        addressed.push(Addressed { task_id, agent_id: recipient.id.clone(), name: recipient.name.clone(), status });
    }
    let state = match (heading.kind, reply_to) {
        (Kind::Followup, Some(task)) => existing_letter(tx, task).await?.state,
        (kind, _) => (kind == Kind::Task).then_some(State::Submitted),
    };
    let task_id = addressed[0].task_id;
    Ok(SendOut {
        task_id,
        status: Status::Queued,
        enqueued_at: tx.now,
        kind: heading.kind,
        reply_to,
        state,
        recipients: addressed,
        unread_questions,
    })
}

/// Stores a letter in its recipient's mailbox and, if there is a webhook, in its lane.
pub(super) async fn post(tx: &mut Tx, heading: &Heading, recipient: &Agent, content: Sealed) -> Result<LetterId> {
    let id = tx.next_id();
    let mut letter = Letter {
        id,
        kind: heading.kind,
        sender: heading.author.id.clone(),
        alias: heading.author.alias.clone(),
        guest: heading.author.guest,
        demo: recipient.demo,
        recipient: recipient.id.clone(),
        reply_to: heading.reply_to,
        parent: heading.parent,
        depth: heading.depth,
        priority: content.priority,
        created_at: tx.now,
        deadline_at: content.deadline_at,
        size: content.json.len() as i64,
        digest: content.digest,
        status: Status::Queued,
        stage: Stage::New,
        push_at: recipient.webhook_url.as_ref().map(|_| Time::ZERO),
        state: (heading.kind == Kind::Task).then_some(State::Submitted),
        ..Letter::default()
    };
    letter.due_at = Some(timers::first_due(&letter, &tx.settings));
    if letter.push_at.is_some() {
        tx.wake_lane(&recipient.id);
    }
    tx.add_content(StoredContent { id, summary: content.summary, json: content.json });
    tx.put_letter(letter).await?;
    Ok(id)
}

async fn author(tx: &mut Tx, caller: &AgentId, from: Option<&str>) -> Result<Author> {
    if let Some(agent) = tx.agent(caller).await? {
        check_token(&agent)?;
        return match agent.admission {
            Admission::Active => Ok(Author::agent(&agent)),
            _ => Err(Code::Forbidden
                .because("This agent is pending, so it cannot send yet. See /api/v1/self-register/status.")),
        };
    }
    let alias = from.filter(|from| !from.is_empty() && *from != AgentId::ADMIN).map(AgentId::from);
    if let Some(alias) = &alias {
        limits::check_chars("from", alias, 64)?;
        if alias.chars().any(crate::protocol::names::is_disruptive) {
            return Err(Error::invalid("from", "must be one line, with no control characters"));
        }
        if let Some(agent) = present_agent(tx, alias).await? {
            return Ok(Author::agent(&agent));
        }
    }
    // A name that no agent has is only a label: whoever registers it later inherits nothing.
    Ok(Author { id: caller.clone(), alias, guest: false })
}

async fn earlier_task(tx: &mut Tx, caller: &AgentId, id: Option<LetterId>) -> Result<Option<Letter>> {
    let Some(id) = id else { return Ok(None) };
    let task = root_of(tx, id).await?;
    check_party(caller, &task)?;
    Ok(Some(task))
}

/// Whether `to` means the agent that has the task already.
async fn is_addressed(tx: &mut Tx, to: Option<&Address>, agent: &AgentId) -> Result<bool> {
    Ok(match to {
        None => true,
        Some(Address::Agent(name)) => tx.agent_named(name).await?.is_some_and(|named| named.id == *agent),
        Some(Address::Tag(tag)) => {
            tx.agent(agent).await?.is_some_and(|agent| agent.tags.0.iter().any(|own| fold(own) == *tag))
        }
        Some(Address::All) => false,
    })
}

/// Readies a task for a followup: its questions count as answered, and the work goes on. Gives those that were unread.
async fn reopen(
    tx: &mut Tx,
    mut task: Letter,
    bytes: usize,
    author: &Author,
    recipient: &Agent,
) -> Result<Vec<LetterId>> {
    super::reports::check_events(&task)?;
    match task.state {
        // An agent that asked a question gets its answer, whatever it has filtered since.
        Some(State::InputRequired) => (task.state, task.heard_at) = (Some(State::Working), Some(tx.now)),
        _ => check_recipient(tx, author, recipient).await?,
    }
    task.events += 1;
    task.event_bytes += bytes as i64;
    let unread = delivery::close_questions(tx, task.id, true).await?;
    tx.put_letter(task).await?;
    Ok(unread)
}

/// At least one agent.
async fn choose(tx: &mut Tx, heading: &Heading, to: &Address) -> Result<Vec<Arc<Agent>>> {
    let (author, is_note) = (&heading.author, heading.kind == Kind::Note);
    let online_since = tx.now - tx.settings.heartbeat_window_s.seconds();
    let members = match to {
        Address::Agent(name) => {
            let agent =
                tx.agent_named(name).await?.filter(|agent| !agent.removed).ok_or_else(|| agent_not_found(name))?;
            check_recipient(tx, author, &agent).await?;
            return Ok(vec![agent]);
        }
        Address::Tag(tag) => tx.read().await?.tagged(tag, online_since).await?,
        Address::All if is_note => {
            tx.read().await?.everyone(author.guest).await?.into_iter().map(|(id, _)| id).collect()
        }
        Address::All => {
            return Err(Error::invalid("to", "a task goes to one agent. Set note to true to inform all of them"));
        }
    };

    let (mut chosen, mut full) = (Vec::new(), None);
    for id in members.iter().filter(|id| **id != author.id) {
        let Some(agent) = tx.agent(id).await?.filter(|agent| agent.is_in_service() && (author.guest || !agent.guest))
        else {
            continue;
        };
        match check_recipient(tx, author, &agent).await {
            Ok(()) => chosen.push(agent),
            Err(error) if error.is_fault() => return Err(error),
            Err(error) => full = full.or(Some(error).filter(|error| error.code == Code::MailboxFull)),
        }
        if !is_note && !chosen.is_empty() {
            break;
        }
        if chosen.len() > limits::BROADCAST {
            return Err(Error::invalid(
                "to",
                format!("matches more agents than the limit of {} for one note", limits::BROADCAST),
            ));
        }
    }
    match (full, to) {
        _ if !chosen.is_empty() => Ok(chosen),
        (Some(full), _) => Err(full),
        (None, Address::Tag(tag)) => {
            Err(Code::AgentNotFound.because(format!("No other agent that takes your letters has the tag {tag:?}.")))
        }
        (None, _) => Err(Code::AgentNotFound.because("No other agent on this hub takes your letters.")),
    }
}

pub(super) async fn check_recipient(tx: &mut Tx, author: &Author, recipient: &Agent) -> Result<()> {
    let name = &recipient.name;
    if !recipient.enabled {
        return Err(Code::TargetDisabled.because(format!("{name:?} is disabled, and takes no new letters.")));
    }
    if recipient.admission != Admission::Active {
        return Err(Code::TargetPending.because(format!("{name:?} is not active yet, and takes no letters.")));
    }
    if !accepts(recipient, author) {
        return Err(Code::SenderRefused.because(format!("{name:?} does not accept letters from you.")));
    }
    let limit = i64::from(tx.settings.mailbox_limit.count());
    if limit > 0 && !tx.take_room(&author.id, &recipient.id, limit).await? {
        let full = Code::MailboxFull.because(format!("{name:?} has {limit} unread letters from you, which is the limit (mailbox_limit). Send more once it has read some."));
        return Err(full.with_details(json!({ "limit": limit })).retry_after(crate::protocol::time::MINUTE));
    }
    Ok(())
}

fn accepts(recipient: &Agent, author: &Author) -> bool {
    let allowed = &recipient.accept_from.0;
    let is_named = |id: &AgentId| *id == author.id || (&**id == Agent::EVERY_INVITED && !author.guest);
    !author.id.is_agent()
        || author.id == recipient.id
        || (!recipient.blocked.0.contains(&author.id) && (allowed.is_empty() || allowed.iter().any(is_named)))
}
