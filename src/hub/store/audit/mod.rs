//! The audit: an append-only chain in which each record's hash covers the one before.

mod query;
mod verify;

pub use query::{AuditFilter, Export};
pub use verify::verify;

use super::{AuditRecord, Letter, Tx};
use crate::{
    db::{Record, params},
    protocol::{
        AgentId, Digest, LetterId, Result, Time,
        audit::{AuditView, RecordType},
        ids::base32,
        letter::{Attempt, raw_json},
        to_json,
    },
};

const CHAIN_FORMAT: &str = "kizuna-audit-1";
const DEMO: &str = "demo:";
const PRUNED_PER_BATCH: i64 = 1_000;

/// What to record. The chain adds the position, the time and the hash.
pub struct Entry<'a> {
    pub record_type: RecordType,
    /// A delivery's outcome, a reported state, or the name of an action.
    pub outcome: &'a str,
    pub actor: &'a AgentId,
    pub subject: Option<&'a AgentId>,
    pub letter: Option<&'a Letter>,
    /// Only an outcome lists them.
    pub attempts: &'a [Attempt],
    pub digest: Option<Digest>,
    pub note: Option<String>,
    pub demo: bool,
}

impl<'a> Entry<'a> {
    /// Something that the admin or an agent did, such as `agent.update`.
    pub fn action(name: &'a str, actor: &'a AgentId, subject: Option<&'a AgentId>, note: Option<String>) -> Self {
        Entry {
            record_type: RecordType::Admin,
            outcome: name,
            actor,
            subject,
            letter: None,
            attempts: &[],
            digest: None,
            note,
            demo: false,
        }
    }
}

fn class(word: &str, demo: bool) -> String {
    [if demo { DEMO } else { "" }, word].concat()
}

pub fn log_id(seq: i64, written_at: Time, demo: bool) -> String {
    match demo {
        true => format!("AL-DEMO-{seq:06X}"),
        false => format!("AL-{}-{}", written_at.date_number(), base32(seq as u64, 6)),
    }
}

fn prune_note(seq: i64, hash: Digest) -> String {
    format!("pruned through {seq} {hash}")
}

impl AuditRecord {
    fn chained_to(&self, previous: Digest) -> Digest {
        let numbers = [self.seq, self.written_at.0, self.enqueued_at.unwrap_or_default().0, self.attempt_count]
            .map(i64::to_be_bytes);
        let letter = self.letter.as_ref().map(LetterId::to_string).unwrap_or_default();
        let (subject, note) = (self.subject.as_deref().unwrap_or_default(), self.note.as_deref().unwrap_or_default());
        let texts = [&self.class, &letter, &*self.actor, subject, &self.outcome, &self.attempts, note];
        let digest = self.digest.as_ref().map_or(&[][..], |digest| &digest.0);
        let parts = [CHAIN_FORMAT.as_bytes(), &previous.0].into_iter().chain(numbers.iter().map(|number| &number[..]));
        Digest::of_parts(parts.chain(texts.map(str::as_bytes)).chain([digest]))
    }

    pub fn view(self) -> AuditView {
        let is_demo = self.class.starts_with(DEMO);
        AuditView {
            log_id: log_id(self.seq, self.written_at, is_demo),
            task_id: self.letter,
            from: self.actor,
            to: self.subject,
            enqueued_at: self.enqueued_at,
            dequeued_at: self.written_at,
            outcome: self.outcome,
            attempt_count: self.attempt_count,
            attempts: serde_json::from_str(&self.attempts).unwrap_or_else(|_| raw_json(&[0; 0])),
            content_digest: self.digest,
            note: self.note,
            is_demo,
            record_type: self.class.trim_start_matches(DEMO).parse().unwrap_or(RecordType::Outcome),
            seq: self.seq,
            hash: self.hash,
        }
    }
}

impl Tx {
    /// The time that the next record gets.
    pub fn audit_time(&self) -> Time {
        self.now.max(self.head.audit_at)
    }

    /// Appends a record, and gives its position.
    pub async fn audit(&mut self, entry: Entry<'_>) -> Result<i64> {
        let is_outcome = entry.record_type == RecordType::Outcome;
        let class = class(if is_outcome { entry.outcome } else { entry.record_type.into() }, entry.demo);
        let nth = 1 + match self.kept.audit_counts.get(&class) {
            Some(count) => *count,
            None => self.link.reader()?.last_nth(&class, Time::MAX).await?,
        };
        self.kept.audit_counts.insert(class.clone(), nth);

        let mut record = AuditRecord {
            seq: self.head.audit_seq + 1,
            written_at: self.audit_time(),
            class,
            nth,
            letter: entry.letter.map(|letter| letter.id),
            actor: entry.actor.clone(),
            subject: entry.subject.cloned(),
            enqueued_at: entry.letter.map(|letter| letter.created_at),
            outcome: entry.outcome.to_owned(),
            attempt_count: entry.attempts.len() as i64,
            attempts: to_json(&entry.attempts),
            digest: entry.digest,
            note: entry.note,
            hash: Digest::default(),
        };
        record.hash = record.chained_to(self.head.audit_hash);
        (self.head.audit_seq, self.head.audit_at, self.head.audit_hash) = (record.seq, record.written_at, record.hash);
        self.mark_changed();
        self.work.new_records.push(record);
        Ok(self.head.audit_seq)
    }

    /// Removes the next few records written before `before`, and records where the chain now starts.
    /// Gives how many went. Refuses records that do not fit the chain, since that would hide the damage.
    pub async fn prune_audit(&mut self, before: Time) -> Result<i64> {
        let stored = self.head.clone();
        let records = self.read().await?.records_after(stored.pruned_seq, PRUNED_PER_BATCH).await?;
        let mut last = (stored.pruned_seq, stored.pruned_hash);
        for record in records.iter().take_while(|record| record.written_at < before) {
            last = verify::follow(last, record).map_err(|broken| broken.into_error())?;
        }
        if last.0 > stored.pruned_seq {
            (self.head.pruned_seq, self.head.pruned_hash) = last;
            // The trigger lets go only what the head row says is pruned.
            self.link.db()?.update(self.head.changed_since(&stored), [&self.head]).await?;
            self.execute("DELETE FROM audit WHERE seq > ?1 AND seq <= ?2", params![stored.pruned_seq, last.0]).await?;
            let admin = AgentId::ADMIN.into();
            let entry = Entry::action("audit.prune", &admin, None, Some(prune_note(last.0, last.1)));
            self.audit(Entry { record_type: RecordType::Prune, ..entry }).await?;
        }
        Ok(last.0 - stored.pruned_seq)
    }
}
