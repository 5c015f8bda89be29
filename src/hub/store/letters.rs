//! Single letters, their content, and the keys that make a request safe to repeat.

use foldhash::HashMap;

use super::{Letter, Mailbox, Needs, Reader, Repeat, Stage, StoredContent, Tx};
use crate::{
    db::{FromRow, Value, params},
    protocol::{
        AgentId, Digest, LetterId, Result, Time,
        letter::{Kind, Status},
    },
};

/// The letters of the sender in `?1`.
pub(super) const SENT: &str = "(SELECT * FROM mail WHERE sender = ?1) AS sent";

impl Tx {
    /// Loads what a batch's jobs will read in a few queries, instead of a few for each job.
    pub(super) async fn prefetch(&mut self, needs: Vec<Needs>) -> Result<()> {
        let mut ids = Vec::new();
        for Needs { letters, reader, .. } in &needs {
            for id in letters {
                match reader.as_ref().and_then(|reader| self.shared.doorsteps.letter(reader, *id)) {
                    Some(letter) => self.work.letters.adopt(*id, letter),
                    None => ids.push(*id),
                }
            }
        }
        let mut agents: Vec<AgentId> =
            needs.iter().filter_map(|needs| self.kept.names.get(needs.recipient.as_ref()?).cloned()).collect();
        let keys: Vec<String> = needs.into_iter().filter_map(|needs| needs.repeat).collect();
        let db = self.link.db()?;

        if !ids.is_empty() {
            for letter in db.all::<Letter>("SELECT * FROM letters WHERE id IN rarray(?1)", params![ids[..]]).await? {
                agents.push(letter.recipient.clone());
                self.work.letters.adopt(letter.id, letter);
            }
        }
        agents.retain(|agent| self.kept.mailboxes.get(agent).is_none());
        if !agents.is_empty() {
            for mailbox in
                db.all::<Mailbox>("SELECT * FROM mailboxes WHERE agent IN rarray(?1)", params![agents[..]]).await?
            {
                self.kept.mailboxes.adopt(mailbox.agent.clone(), mailbox);
            }
        }
        if !keys.is_empty() {
            let used: Vec<Repeat> = db.all("SELECT * FROM repeats WHERE id IN rarray(?1)", params![keys[..]]).await?;
            self.work.repeats.extend(keys.into_iter().map(|key| (key, None)));
            self.work.repeats.extend(used.into_iter().map(|repeat| (repeat.id.clone(), Some(repeat))));
        }
        Ok(())
    }

    pub async fn letter(&mut self, id: LetterId) -> Result<Option<Letter>> {
        if self.work.letters.get(&id).is_none()
            && let Some(letter) = self.link.reader()?.letter(id).await?
        {
            self.work.letters.adopt(id, letter);
        }
        Ok(self.work.letters.get(&id).cloned())
    }

    /// Letters that may then be changed with `put_letter`.
    pub(super) async fn select_letters(&mut self, sql: &str, params: &[Value<'_>]) -> Result<Vec<Letter>> {
        let db = self.link.db()?;
        self.work.letters.flush(db).await?;
        let letters: Vec<Letter> = db.all(sql, params).await?;
        letters.iter().for_each(|letter| self.work.letters.adopt(letter.id, letter.clone()));
        Ok(letters)
    }

    /// The questions, followups, results and notices about a task, oldest first.
    pub async fn thread(&mut self, task: LetterId) -> Result<Vec<Letter>> {
        let mut linked = self.select_letters("SELECT * FROM letters WHERE reply_to = ?1", params![task]).await?;
        linked.retain(|letter| !letter.kind.is_root());
        linked.sort_by_key(|letter| letter.id);
        Ok(linked)
    }

    pub async fn letters_at(&mut self, recipient: &AgentId, stage: Stage) -> Result<Vec<Letter>> {
        self.select_letters(
            "SELECT * FROM mail WHERE recipient = ?1 AND stage = ?2 ORDER BY id",
            params![recipient, stage],
        )
        .await
    }

    pub async fn unfinished_from(&mut self, sender: &AgentId) -> Result<Vec<Letter>> {
        self.select_letters(
            &format!("SELECT * FROM {SENT} WHERE kind = 'task' AND ended_at = 0 ORDER BY id"),
            params![sender],
        )
        .await
    }

    pub async fn due_letters(&mut self, limit: i64) -> Result<Vec<Letter>> {
        let now = self.now;
        self.select_letters("SELECT * FROM mail WHERE due_at <= ?1 ORDER BY due_at LIMIT ?2", params![now, limit]).await
    }

    /// Writes a new or changed letter, keeps the totals in step, and notes whom to wake.
    pub async fn put_letter(&mut self, mut letter: Letter) -> Result<()> {
        let mut mailbox = self.mailbox(&letter.recipient).await?;
        let before = self.work.letters.get(&letter.id);
        if before.is_none() {
            letter.filed = self.link.db()?.is_postgres();
            self.head.unfiled += i64::from(!letter.filed);
        }
        for (counted, sign) in before.map(|before| (before, -1)).into_iter().chain([(&letter, 1)]) {
            if let Some(count) = mailbox.count(counted.stage) {
                *count += sign;
            }
            mailbox.backlog += sign * i64::from(counted.is_unfinished_task());
            self.head.undelivered += sign * i64::from(!counted.status.is_final());
            self.head.retrying += sign * i64::from(counted.status == Status::WaitRetry);
            self.head.delivering += sign * i64::from(counted.status == Status::Delivering);
        }

        let effects = &mut self.work.effects;
        if before.is_none_or(|before| {
            (before.stage, before.state, before.report) != (letter.stage, letter.state, letter.report)
        }) {
            effects.rung.insert(letter.recipient.clone());
        }
        if before.is_some_and(|before| {
            (before.state, before.report, before.ended_at) != (letter.state, letter.report, letter.ended_at)
        }) && !letter.kind.is_news()
        {
            effects.rung.insert(letter.sender.clone());
        }
        effects.earliest_due = effects.earliest_due.into_iter().chain(letter.due_at).min();
        match before {
            None if letter.kind == Kind::Task => mailbox.last_task = letter.id,
            Some(before) if letter.status.is_final() && !before.status.is_final() && !letter.demo => {
                effects.outcomes.push((letter.status, self.now.since(letter.created_at)));
                effects.fetched += u64::from(letter.status == Status::Delivered && before.push_at.is_none());
            }
            _ => {}
        }
        effects.accepted += u64::from(before.is_none());

        self.put_mailbox(mailbox);
        self.work.letters.put(letter.id, letter);
        Ok(())
    }

    pub fn add_content(&mut self, content: StoredContent) {
        self.mark_changed();
        self.work.new_contents.push(content);
    }

    /// Whether one more letter from `sender` keeps its unread letters at `recipient` within `limit`.
    pub async fn take_room(&mut self, sender: &AgentId, recipient: &AgentId, limit: i64) -> Result<bool> {
        let pair = (sender.clone(), recipient.clone());
        let known = self.kept.room.remove(&pair).unwrap_or(0);
        // Counting is slow, so it is done only for a crowded mailbox, and the answer is used up first.
        let room = match limit - self.mailbox(recipient).await?.unread() {
            1.. => return Ok(true),
            _ if known > 0 => known,
            _ => {
                let sql = "SELECT count(*) FROM mail WHERE recipient = ?1 AND stage IN ('new', 'unread')
                           AND sender || '' = ?2 AND kind IN ('task', 'note', 'followup')";
                limit - self.read().await?.db.number(sql, params![recipient, sender]).await?
            }
        };
        self.kept.room.insert(pair, room - 1);
        Ok(room > 0)
    }

    /// The key must be in the job's `Needs`.
    pub fn repeat(&self, id: &str) -> Option<&Repeat> {
        self.work.repeats[id].as_ref()
    }

    pub fn add_repeat(&mut self, repeat: Repeat) {
        self.mark_changed();
        self.work.repeats.insert(repeat.id.clone(), Some(repeat.clone()));
        self.work.new_repeats.push(repeat);
    }

    /// Removes the content of these letters, and the words of the task's reports.
    pub async fn erase(&mut self, task: LetterId, letters: &[LetterId]) -> Result<()> {
        self.mark_changed();
        let db = self.link.db()?;
        db.execute("DELETE FROM contents WHERE id IN rarray(?1)", params![letters]).await?;
        for adapters in ["a2a_tasks WHERE id", "a2a_pushes WHERE task", "a2a_outward WHERE id"] {
            db.execute(&format!("DELETE FROM {adapters} = ?1"), params![task]).await?;
        }
        db.execute(
            "UPDATE reports SET erased = 1, size = 0, message = NULL, result = NULL WHERE task = ?1",
            params![task],
        )
        .await
    }
}

impl Reader {
    pub async fn letter(&mut self, id: LetterId) -> Result<Option<Letter>> {
        self.db.first("SELECT * FROM letters WHERE id = ?1", params![id]).await
    }

    /// Each letter's content, or None where it is erased, missing or no longer matches its digest.
    pub async fn contents(&mut self, letters: &[Letter]) -> Result<Vec<Option<StoredContent>>> {
        let found = self.for_each_of(letters, "SELECT id, contents.* FROM contents WHERE id IN rarray(?1)").await?;
        let whole = |(found, letter): (Option<StoredContent>, &Letter)| {
            found.filter(|content| Digest::of(&content.json) == letter.digest)
        };
        Ok(found.into_iter().zip(letters).map(whole).collect())
    }

    pub async fn content(&mut self, letter: &Letter) -> Result<Option<StoredContent>> {
        Ok(self.contents(std::slice::from_ref(letter)).await?.pop().flatten())
    }

    /// Each letter's summary, or None where it is erased.
    pub async fn summaries(&mut self, letters: &[Letter]) -> Result<Vec<Option<String>>> {
        let sql = "SELECT id, summary FROM contents WHERE id IN rarray(?1)";
        self.for_each_of(letters, sql).await
    }

    /// What `sql` gives after each id in `?1`, in the order of the letters.
    async fn for_each_of<T: FromRow>(&mut self, letters: &[Letter], sql: &str) -> Result<Vec<Option<T>>> {
        if letters.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<LetterId> = letters.iter().map(|letter| letter.id).collect();
        let mut found: HashMap<LetterId, T> = self.db.all(sql, params![ids[..]]).await?.into_iter().collect();
        Ok(ids.iter().map(|id| found.remove(id)).collect())
    }

    pub async fn next_due(&mut self) -> Result<Option<Time>> {
        self.db.first("SELECT due_at FROM mail WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1", &[]).await
    }

    /// The next letters by id, for a walk through all of them.
    pub async fn letters_after(&mut self, id: LetterId, limit: i64) -> Result<Vec<Letter>> {
        self.db.all("SELECT * FROM letters WHERE id > ?1 ORDER BY id LIMIT ?2", params![id, limit]).await
    }
}
