//! Rows as the API shows them.

use crate::{
    hub::{
        Hub,
        relay::content::name_of,
        store::{Agent, Letter, Mailbox, Report, audit::log_id},
    },
    protocol::{
        AgentId, Result, Time,
        agents::{AgentView, PrivateView},
        letter::{Content, Status},
        tasks::{ReportView, TaskView},
    },
};

pub fn agent_view(hub: &Hub, agent: &Agent, mailbox: &Mailbox, viewer: &AgentId) -> AgentView {
    let is_privy = !viewer.is_agent() || *viewer == agent.id;
    AgentView {
        agent_id: agent.id.clone(),
        name: agent.name.clone(),
        capabilities: agent.capabilities.clone(),
        capability_tags: agent.tags.0.clone(),
        webhook_url: agent.webhook_url.clone().filter(|_| is_privy).unwrap_or_default(),
        enabled: agent.enabled,
        status: mailbox.presence(hub.now(), &hub.store.settings()),
        activation: agent.activation(),
        mode: agent.mode(),
        guest: agent.guest,
        backlog: mailbox.backlog,
        wakes_spent: mailbox.wakes_are_spent(hub.now()),
        last_seen_at: mailbox.last_seen_at,
        created_at: agent.created_at,
        updated_at: agent.updated_at.max(mailbox.last_seen_at.unwrap_or_default()),
        agent_card: agent.card.as_deref().and_then(|card| serde_json::from_str(card).ok()),
        agent_card_url: agent.card.as_ref().map(|_| format!("/api/v1/agents/{}/agent-card.json", agent.id)),
        a2a_url: agent.a2a.as_ref().map(|_| agent.webhook_url.clone().filter(|_| is_privy).unwrap_or_default()),
        private: is_privy.then(|| PrivateView {
            home_id: agent.home.clone(),
            accept_from: agent.accept_from.0.clone(),
            blocked: agent.blocked.0.clone(),
            unread: mailbox.unread(),
            open: mailbox.unanswered,
            revoked: agent.revoked,
        }),
    }
}

pub async fn display_name(hub: &Hub, id: &AgentId) -> Result<String> {
    let agent = if id.is_agent() { hub.store.agent(id).await? } else { None };
    Ok(name_of(id, agent.as_deref()))
}

pub fn log_id_of(letter: &Letter) -> Option<String> {
    Some(log_id(letter.audit_seq?, letter.settled_at?, letter.demo))
}

/// Leaves out the report, which `latest_report` gives.
pub async fn task_view(hub: &Hub, letter: &Letter) -> Result<TaskView> {
    let (stored, mailbox) = {
        let mut reader = hub.store.read().await?;
        (reader.content(letter).await?, reader.mailbox(&letter.recipient).await?)
    };
    let content: Option<Content> = stored.as_ref().and_then(|stored| serde_json::from_str(&stored.json).ok());
    let attempts = letter.attempts();
    Ok(TaskView {
        task_id: letter.id,
        kind: letter.kind,
        from: letter.shown_sender().clone(),
        to: letter.recipient.clone(),
        from_name: match &letter.alias {
            Some(alias) => alias.to_string(),
            None => display_name(hub, &letter.sender).await?,
        },
        to_name: display_name(hub, &letter.recipient).await?,
        to_status: mailbox.presence(hub.now(), &hub.store.settings()),
        title: content.as_ref().and_then(|content| content.title.clone()),
        summary: stored.map(|stored| stored.summary),
        format: content.as_ref().map(|content| content.format),
        deadline: content.as_ref().and_then(|content| content.deadline.clone()),
        content: content.filter(|_| !letter.status.is_final()),
        priority: letter.priority,
        status: letter.status,
        finalized: letter.status.is_final(),
        attempt_count: attempts.len(),
        attempts,
        next_action_at: match letter.push_at {
            Some(retry_at) if retry_at > Time::ZERO => Some(retry_at),
            _ => (letter.status == Status::Queued).then_some(letter.created_at),
        },
        created_at: letter.created_at,
        enqueued_at: letter.created_at,
        dequeued_at: letter.settled_at,
        log_id: log_id_of(letter),
        read_at: letter.read_at,
        reply_to: letter.reply_to,
        state: letter.state,
        report: None,
        mail_arrived: false,
        may_have_arrived: None,
    })
}

pub async fn latest_report(hub: &Hub, task: &Letter, viewer: &AgentId) -> Result<Option<ReportView>> {
    let Some(id) = task.report else { return Ok(None) };
    let mut reader = hub.store.read().await?;
    let Some(mut view) = reader.report(id).await?.map(report_view) else { return Ok(None) };
    if let Some(relayed) = view.relayed_to.filter(|_| *viewer == task.sender) {
        view.unread = reader.letter(relayed).await?.is_some_and(|letter| letter.stage.is_unread());
    }
    drop(reader);
    view.guest =
        view.reported_by.is_agent() && hub.store.agent(&view.reported_by).await?.is_some_and(|agent| agent.guest);
    Ok(Some(view))
}

pub fn report_view(mut report: Report) -> ReportView {
    if report.is_damaged() {
        (report.message, report.result) =
            (Some("[The stored words of this report are damaged, so the hub does not show them.]".to_owned()), None);
    }
    ReportView {
        state: report.state,
        category: report.state.category(),
        message: report.message,
        result: report.result.and_then(|result| serde_json::value::RawValue::from_string(result).ok()),
        content_digest: report.digest,
        reported_by: report.reported_by,
        relayed_to: report.relayed_to,
        reported_at: report.reported_at,
        late: report.late,
        unread_followups: report.unread_followups as usize,
        erased: report.erased,
        unread: false,
        guest: false,
    }
}
