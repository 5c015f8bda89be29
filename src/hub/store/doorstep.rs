//! Unread letters as the writer has just stored them, so that a reader that keeps up needs no query.
//!
//! Only the writer changes a doorstep, right after each commit, and a reader waits for that, so nobody sees a doorstep
//! differ from the database. That holds for one hub alone, so there are none on PostgreSQL.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Letter, Tx};
use crate::protocol::{AgentId, LetterId};

/// An agent with more unread is behind, and its queries each bring many letters.
const LETTERS_PER_AGENT: i64 = 64;
const TOTAL_BYTES: i64 = 4 << 20;
/// About what a letter or a doorstep takes, apart from content.
const OVERHEAD_BYTES: i64 = 512;
/// A commit that takes longer than this is not waited for, since the database can still be read.
const COMMIT_PATIENCE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Mail {
    pub letter: Letter,
    /// None where it is erased, missing or no longer matches its digest.
    pub content: Option<Arc<String>>,
}

#[derive(Default)]
pub(super) struct Doorstep {
    /// In the order sent.
    pub unread: Vec<Mail>,
    /// How many letters are read and wait for an answer.
    pub open: i64,
    /// False while the agent has older unread letters too.
    is_whole: bool,
    /// The commit that is under way touches it.
    is_changing: bool,
}

impl Doorstep {
    fn place_of(&self, id: LetterId) -> Result<usize, usize> {
        self.unread.binary_search_by_key(&id, |mail| mail.letter.id)
    }
}

fn bytes(mail: &Mail) -> i64 {
    OVERHEAD_BYTES + mail.letter.size
}

#[derive(Default)]
pub(super) struct Doorsteps {
    held: Mutex<Held>,
    committed: Notify,
}

#[derive(Default)]
struct Held {
    by_agent: HashMap<AgentId, Doorstep>,
    mail_bytes: i64,
}

impl Doorsteps {
    /// None unless it has all of the agent's unread letters.
    pub async fn look<T>(&self, agent: &AgentId, see: impl FnOnce(&Doorstep) -> T) -> Option<T> {
        let committed = self.committed.notified();
        if self.held.lock().by_agent.get(agent)?.is_changing {
            // Once is enough: whatever it holds after that was true at some moment of this call.
            tokio::time::timeout(COMMIT_PATIENCE, committed).await.ok()?;
        }
        self.held.lock().by_agent.get(agent).filter(|doorstep| doorstep.is_whole).map(see)
    }

    pub fn letter(&self, agent: &AgentId, id: LetterId) -> Option<Letter> {
        let held = self.held.lock();
        let doorstep = held.by_agent.get(agent)?;
        Some(doorstep.unread[doorstep.place_of(id).ok()?].letter.clone())
    }

    /// For a commit that may or may not have been stored.
    pub fn clear(&self) {
        *self.held.lock() = Held::default();
        self.committed.notify_waiters();
    }
}

impl Tx {
    /// Call this before the commit.
    pub(super) fn mark_doorsteps(&self) {
        let mut held = self.shared.doorsteps.held.lock();
        for letter in self.work.letters.rows() {
            if let Some(doorstep) = held.by_agent.get_mut(&letter.recipient) {
                doorstep.is_changing = true;
            }
        }
    }

    /// Call this after it.
    pub(super) fn update_doorsteps(&mut self) {
        let mut held = self.shared.doorsteps.held.lock();
        let Held { by_agent, mail_bytes } = &mut *held;
        for letter in self.work.letters.drain() {
            let mailbox = self.kept.mailboxes.get(&letter.recipient);
            let Some(mailbox) = mailbox.filter(|mailbox| mailbox.unread() <= LETTERS_PER_AGENT) else {
                let dropped = by_agent.remove(&letter.recipient).unwrap_or_default();
                *mail_bytes -= dropped.unread.iter().map(bytes).sum::<i64>();
                continue;
            };
            let doorstep = by_agent.entry(letter.recipient.clone()).or_default();
            match (doorstep.place_of(letter.id), letter.stage.is_unread()) {
                (Ok(place), true) => doorstep.unread[place].letter = letter,
                (Ok(place), false) => *mail_bytes -= bytes(&doorstep.unread.remove(place)),
                (Err(place), true) if let Some(content) = self.work.stored_contents.remove(&letter.id) => {
                    doorstep.unread.insert(place, Mail { letter, content: Some(Arc::new(content)) });
                    *mail_bytes += bytes(&doorstep.unread[place]);
                }
                (Err(_), _) => {}
            }
            doorstep.is_whole = doorstep.unread.len() as i64 == mailbox.unread();
            (doorstep.open, doorstep.is_changing) = (mailbox.unanswered, false);
        }
        if *mail_bytes + by_agent.len() as i64 * OVERHEAD_BYTES > TOTAL_BYTES {
            *held = Held::default();
        }
        drop(held);
        self.shared.doorsteps.committed.notify_waiters();
    }
}
