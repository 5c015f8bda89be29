//! The rows of the hub's tables.

use crate::{
    db::{Json, record, word_fields},
    protocol::{
        AgentId, Digest, LetterId, Time,
        agents::{Activation, Mode, Presence},
        joining::Draft,
        letter::{Attempt, AttemptOutcome, Kind, Priority, State, Status},
        settings::Settings,
        time::HOUR,
        wake::WAKES_PER_HOUR,
        words,
    },
};

word_fields!(Kind, Status, State, Priority, Stage, Admission);

record! {
    /// The one row that every batch of writes locks first.
    #[derive(Default)]
    pub struct Head in "head" {
        pub id: i64,
        pub hub_id: String,
        /// Counts batches, so that a hub can tell whether another has written since it did.
        pub version: i64,
        /// Counts changes to agents and settings, which hubs cache.
        pub directory_version: i64,
        pub change_seq: i64,
        pub last_id: LetterId,
        /// Every letter up to this one is filed, and this many have come since.
        pub filed_through: LetterId,
        pub unfiled: i64,
        /// Agents in the directory, and those of them that have ever called.
        pub agents: i64,
        pub agents_seen: i64,
        pub undelivered: i64,
        pub retrying: i64,
        pub delivering: i64,
        /// When the hourly chores last finished.
        pub chores_at: Time,
        pub audit_seq: i64,
        pub audit_hash: Digest,
        pub audit_at: Time,
        /// The last record that was pruned, which is where the chain now starts.
        pub pruned_seq: i64,
        pub pruned_hash: Digest,
    }
}

record! {
    pub struct StoredSettings in "settings" { pub id: i64, pub json: Json<Settings> }
}

words! {
    /// `probing` ends with a receipt from the agent's webhook; `held` only by the admin.
    pub enum Admission { Active = "active", Probing = "probing", Held = "held" }
}

record! {
    pub struct Agent in "agents" {
        pub id: AgentId,
        /// The order of joining.
        pub serial: LetterId,
        /// The row stays, so that the id is never reused.
        pub removed: bool,
        pub enabled: bool,
        /// The token no longer works, but the agent keeps its mail until it is given a new one.
        pub revoked: bool,
        pub admission: Admission,
        /// Failed probes of the current webhook.
        pub probes: i64,
        pub guest: bool,
        /// Lives for one run of the demo, and is hidden.
        pub demo: bool,
        pub home: Option<String>,
        pub token: Digest,
        /// Signs the agent's letters, so it cannot be stored hashed.
        pub secret: String,
        pub created_at: Time,
        pub updated_at: Time,
        pub name: String,
        pub webhook_url: Option<String>,
        pub tags: Json<Vec<String>>,
        pub accept_from: Json<Vec<AgentId>>,
        pub blocked: Json<Vec<AgentId>>,
        pub capabilities: String,
        /// The id, name, tags and capabilities, folded.
        pub search: String,
        /// Set for an outside A2A agent, whose interface is then at `webhook_url`.
        pub a2a: Option<Json<super::Endpoint>>,
        pub card: Option<String>,
    }
}

impl Agent {
    /// In `accept_from`, every invited agent.
    pub const EVERY_INVITED: &str = "*";

    pub fn activation(&self) -> Activation {
        if self.admission == Admission::Active { Activation::Active } else { Activation::Pending }
    }

    pub fn mode(&self) -> Mode {
        if self.webhook_url.is_some() { Mode::Push } else { Mode::Pull }
    }

    /// Whether a sender's letters may run a command or start a turn. A guest's may only if it is named.
    pub fn trusts(&self, letter: &Letter) -> bool {
        !letter.guest || letter.sender == self.id || self.accept_from.0.contains(&letter.sender)
    }

    pub fn is_listed(&self) -> bool {
        !self.removed && !self.demo
    }

    pub fn has_working_token(&self) -> bool {
        self.enabled && !self.removed && !self.revoked
    }

    pub fn is_in_service(&self) -> bool {
        self.has_working_token() && self.admission == Admission::Active
    }
}

record! {
    /// A folded id or name. Both share one namespace.
    pub struct Name in "names" { pub folded: String, pub agent: AgentId }
}

record! {
    pub struct Tag in "tags" { pub folded: String, pub agent: AgentId }
}

record! {
    /// An agent's running totals, which change with its letters.
    #[derive(Default)]
    pub struct Mailbox in "mailboxes" {
        pub agent: AgentId,
        pub undelivered: i64,
        pub delivered_unread: i64,
        pub unanswered: i64,
        /// Tasks for the agent that have not ended.
        pub backlog: i64,
        /// Breaks ties when tasks are spread over a tag.
        pub last_task: LetterId,
        pub last_seen_at: Option<Time>,
        /// The newest letter that has been announced, to which conversation, and when.
        pub woken_through: LetterId,
        pub woken_for: Option<String>,
        pub woken_at: Time,
        /// Turns that mail has started in the hour from `wakes_since`.
        pub wakes: i64,
        pub wakes_since: Time,
    }
}

impl Mailbox {
    pub fn empty(agent: AgentId) -> Self {
        Mailbox { agent, ..Mailbox::default() }
    }

    pub fn wakes_are_spent(&self, now: Time) -> bool {
        self.wakes >= WAKES_PER_HOUR && now < self.wakes_since + HOUR
    }

    pub fn spend_wake(&mut self, now: Time) {
        if self.wakes == 0 || now >= self.wakes_since + HOUR {
            (self.wakes, self.wakes_since) = (0, now);
        }
        self.wakes += 1;
    }

    pub fn unread(&self) -> i64 {
        self.undelivered + self.delivered_unread
    }

    /// None for a stage that is not counted.
    pub fn count(&mut self, stage: Stage) -> Option<&mut i64> {
        match stage {
            Stage::New => Some(&mut self.undelivered),
            Stage::Unread => Some(&mut self.delivered_unread),
            Stage::Open => Some(&mut self.unanswered),
            Stage::Claimed | Stage::Done | Stage::Gone => None,
        }
    }

    pub fn presence(&self, now: Time, settings: &Settings) -> Presence {
        match self.last_seen_at {
            None => Presence::Unknown,
            Some(seen) if seen >= now - settings.heartbeat_window_s.seconds() => Presence::Online,
            Some(_) => Presence::Offline,
        }
    }
}

words! {
    /// Where a letter lies in its recipient's mailbox.
    #[derive(Default)]
    pub enum Stage {
        /// No receipt yet.
        #[default]
        New = "new",
        /// Receipted with `"read": false`.
        Unread = "unread",
        /// Read, and waiting for an answer.
        Open = "open",
        /// A worker has it, so no other reader is shown it.
        Claimed = "claimed",
        Done = "done",
        /// Withdrawn before it arrived, or erased. It is never shown.
        Gone = "gone",
    }
}

impl Stage {
    pub fn is_unread(self) -> bool {
        matches!(self, Stage::New | Stage::Unread)
    }
}

record! {
    #[derive(Default)]
    pub struct Letter in "letters" {
        pub id: LetterId,
        pub kind: Kind,
        pub sender: AgentId,
        /// The name that the admin sent under, if it is no agent's.
        pub alias: Option<AgentId>,
        pub guest: bool,
        pub demo: bool,
        pub recipient: AgentId,
        pub reply_to: Option<LetterId>,
        /// The task that the sender was working on. News of a letter has that letter's.
        pub parent: Option<LetterId>,
        /// How many tasks lead to this one as parents.
        pub depth: i64,
        pub priority: Priority,
        pub created_at: Time,
        pub deadline_at: Option<Time>,
        pub size: i64,
        pub digest: Digest,
        pub status: Status,
        pub stage: Stage,
        /// Webhook attempts, as a JSON list that is parsed only when it is needed.
        pub attempts: Option<String>,
        /// When a webhook attempt is due: zero for now, and null if none is.
        pub push_at: Option<Time>,
        /// When the delivery got its outcome.
        pub settled_at: Option<Time>,
        pub audit_seq: Option<i64>,
        pub read_at: Option<Time>,
        pub retried_as: Option<LetterId>,
        /// Only a task has one.
        pub state: Option<State>,
        /// The latest report.
        pub report: Option<LetterId>,
        /// Reports and followups so far, and their size.
        pub events: i64,
        pub event_bytes: i64,
        /// The recipient has made its final report.
        pub answered: bool,
        /// The sender has been told that the recipient shows no sign.
        pub stalled: bool,
        /// The recipient has been reminded that it is open.
        pub reminded: bool,
        /// When the recipient last reported, or its question was answered.
        pub heard_at: Option<Time>,
        /// When a task ended, or another letter got its outcome. Zero until then.
        pub ended_at: Time,
        pub erased: bool,
        /// It is in the indexes of the view `mail`. See filing.rs.
        pub filed: bool,
        /// When to look at the letter's deadlines again. It may be early, never late.
        pub due_at: Option<Time>,
    }
    // No content has this digest, so the letter fails alone, as a damaged one.
    salvage |letter| Letter { digest: Digest::default(), ..letter }
}

impl Letter {
    pub fn task_id(&self) -> LetterId {
        self.kind.task_of(self.id, self.reply_to)
    }

    /// Whether a worker on `task` sees this letter: it is about that task, or about one sent from it.
    pub fn is_within(&self, task: Option<LetterId>) -> bool {
        task.is_none_or(|task| self.task_id() == task || self.parent == Some(task))
    }

    pub fn is_unfinished_task(&self) -> bool {
        self.state.is_some_and(|state| !state.is_final())
    }

    pub fn shown_sender(&self) -> &AgentId {
        self.alias.as_ref().unwrap_or(&self.sender)
    }

    /// Its webhook attempts, and then its fetch from the mailbox if that is how it arrived. The fetch is not stored, so
    /// that a receipt hardly grows the row. A damaged list reads as empty, so that it cannot hold up the letter.
    pub fn attempts(&self) -> Vec<Attempt> {
        let mut attempts: Vec<Attempt> =
            self.attempts.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        if let (Status::Delivered, Some(at)) = (self.status, self.settled_at)
            && attempts.last().is_none_or(|attempt| attempt.outcome != AttemptOutcome::Ack)
        {
            attempts.push(Attempt { n: attempts.len() + 1, ..Attempt::bare(AttemptOutcome::Mailbox, at) });
        }
        attempts
    }
}

record! {
    pub struct StoredContent in "contents" {
        pub id: LetterId,
        /// The title, or else the start of the body.
        pub summary: String,
        pub json: String,
    }
}

record! {
    pub struct Report in "reports" {
        pub id: LetterId,
        pub task: LetterId,
        pub state: State,
        pub reported_by: AgentId,
        pub reported_at: Time,
        pub relayed_to: Option<LetterId>,
        pub late: bool,
        pub unread_followups: i64,
        pub erased: bool,
        pub size: i64,
        /// Of the result.
        pub digest: Digest,
        pub message_digest: Digest,
        pub message: Option<String>,
        pub result: Option<String>,
    }
}

impl Report {
    /// Of a message or a result. One that is absent counts as empty.
    pub fn digest_of(text: Option<&str>) -> Digest {
        Digest::of(text.unwrap_or_default())
    }

    pub fn saying(self, message: Option<String>, result: Option<String>) -> Report {
        let [message_digest, digest] = [&message, &result].map(|text| Report::digest_of(text.as_deref()));
        let size = [&message, &result].into_iter().flatten().map(|text| text.len() as i64).sum();
        Report { size, digest, message_digest, message, result, ..self }
    }

    pub fn is_damaged(&self) -> bool {
        !self.erased
            && [&self.message, &self.result].map(|text| Report::digest_of(text.as_deref()))
                != [self.message_digest, self.digest]
    }
}

record! {
    /// An idempotency key, and the reply that it got.
    pub struct Repeat in "repeats" {
        /// The key, then the sender, so that keys that grow with time are stored side by side.
        pub id: String,
        pub created_at: Time,
        pub request: Digest,
        pub reply: String,
    }
}

record! {
    /// A recipient with webhook work. Whoever holds the lease makes its attempts, one at a time.
    pub struct Lane in "lanes" {
        pub agent: AgentId,
        /// When the work is due, or when the lease runs out.
        pub due_at: Time,
        pub lease: Option<String>,
    }
}

record! {
    /// An invite, or an enroll token if it has a draft.
    pub struct Invite in "invites" {
        pub id: String,
        pub token: Digest,
        pub uses_left: i64,
        pub created_at: Time,
        pub expires_at: Time,
        /// A stranger asked for it, so it admits a guest.
        pub guest: bool,
        pub rekeys: Option<AgentId>,
        pub draft: Option<Json<Draft>>,
    }
}

record! {
    /// A `KIZUNA_HOME` that an invite has admitted.
    pub struct Home in "homes" {
        pub id: String,
        pub token: Digest,
        pub invite: String,
        pub created_at: Time,
        pub revoked: bool,
    }
}

record! {
    pub struct AuditRecord in "audit" {
        pub seq: i64,
        /// Never earlier than the record before.
        pub written_at: Time,
        /// A delivery's outcome, or else the record's type; after `demo:` for a demo's.
        pub class: String,
        /// The position within its class, so that any range is counted with two lookups.
        pub nth: i64,
        pub letter: Option<LetterId>,
        pub actor: AgentId,
        pub subject: Option<AgentId>,
        pub enqueued_at: Option<Time>,
        pub outcome: String,
        pub attempt_count: i64,
        pub attempts: String,
        pub digest: Option<Digest>,
        pub note: Option<String>,
        pub hash: Digest,
    }
}
