//! Unread letters as the writer has just stored them, so that a reader that keeps up needs no query.
//!
//! Only the writer changes a doorstep, and it takes one away while it commits, so a doorstep never differs from
//! the database. That holds for one hub alone, so there are none on PostgreSQL.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Letter, Tx};
use crate::protocol::{AgentId, LetterId};

/// An agent with more unread is behind, and its queries each bring many letters.
const LETTERS_PER_AGENT: i64 = 64;
const TOTAL_BYTES: i64 = 4 << 20;
/// About what a letter or a doorstep takes, apart from content.
const OVERHEAD_BYTES: i64 = 512;

#[derive(Clone)]
pub struct Mail {
    pub letter: Letter,
    /// None where it is erased, missing or no longer matches its digest.
    pub content: Option<Arc<String>>,
}

#[derive(Clone, Default)]
pub(super) struct Doorstep {
    /// In the order sent.
    pub unread: Vec<Mail>,
    /// How many letters are read and wait for an answer.
    pub open: i64,
    /// False while the agent has older unread letters too.
    is_whole: bool,
}

impl Doorstep {
    fn bytes(&self) -> i64 {
        OVERHEAD_BYTES + self.unread.iter().map(|mail| OVERHEAD_BYTES + mail.letter.size).sum::<i64>()
    }

    fn place_of(&self, id: LetterId) -> Result<usize, usize> {
        self.unread.binary_search_by_key(&id, |mail| mail.letter.id)
    }
}

#[derive(Default)]
pub(super) struct Doorsteps(Mutex<Held>);

#[derive(Default)]
struct Held {
    by_agent: HashMap<AgentId, Doorstep>,
    bytes: i64,
}

impl Doorsteps {
    /// None unless it has all of the agent's unread letters.
    pub fn look<T>(&self, agent: &AgentId, see: impl FnOnce(&Doorstep) -> T) -> Option<T> {
        self.0.lock().by_agent.get(agent).filter(|doorstep| doorstep.is_whole).map(see)
    }

    pub fn letter(&self, agent: &AgentId, id: LetterId) -> Option<Letter> {
        let held = self.0.lock();
        let doorstep = held.by_agent.get(agent)?;
        Some(doorstep.unread[doorstep.place_of(id).ok()?].letter.clone())
    }

    fn take(&self, agent: &AgentId) -> Doorstep {
        let mut held = self.0.lock();
        held.by_agent.remove(agent).inspect(|doorstep| held.bytes -= doorstep.bytes()).unwrap_or_default()
    }

    pub fn put_back(&self, doorsteps: BTreeMap<AgentId, Doorstep>) {
        let mut held = self.0.lock();
        held.bytes += doorsteps.values().map(Doorstep::bytes).sum::<i64>();
        held.by_agent.extend(doorsteps);
        if held.bytes > TOTAL_BYTES {
            *held = Held::default();
        }
    }
}

impl Tx {
    /// Takes away the doorsteps that this batch touches. Gives them as they will be once it is stored.
    pub(super) fn take_doorsteps(&mut self) -> BTreeMap<AgentId, Doorstep> {
        let mut taken = BTreeMap::<AgentId, Doorstep>::new();
        for letter in self.work.letters.drain() {
            let agent = &letter.recipient;
            let doorstep = taken.entry(agent.clone()).or_insert_with(|| self.shared.doorsteps.take(agent));
            match (doorstep.place_of(letter.id), letter.stage.is_unread()) {
                (Ok(place), true) => doorstep.unread[place].letter = letter,
                (Ok(place), false) => drop(doorstep.unread.remove(place)),
                (Err(place), true) if let Some(content) = self.work.stored_contents.remove(&letter.id) => {
                    doorstep.unread.insert(place, Mail { letter, content: Some(Arc::new(content)) });
                }
                (Err(_), _) => {}
            }
        }
        taken.retain(|agent, doorstep| {
            let Some(mailbox) = self.kept.mailboxes.get(agent) else { return false };
            (doorstep.open, doorstep.is_whole) = (mailbox.unanswered, doorstep.unread.len() as i64 == mailbox.unread());
            mailbox.unread() <= LETTERS_PER_AGENT
        });
        taken
    }
}
