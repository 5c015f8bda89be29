//! What every sender was told and every reader was shown, and the verdict on it. It trusts nothing that the hub counts.

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

/// Letters from one party to another that may be under way at once, so that a slow reader is not buried.
const WINDOW: usize = 48;

static FILLER: LazyLock<String> = LazyLock::new(|| {
    let mut dice = fastrand::Rng::with_seed(0);
    std::iter::repeat_with(|| dice.alphanumeric()).take(101_000).collect()
});

/// How a party sends and reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Http,
    /// Sends over A2A, and reads over HTTP.
    A2a,
    Mcp,
    /// Sends over HTTP.
    Webhook,
    Box,
    /// `--exec`. It sends nothing.
    Worker,
    /// An outside A2A agent. It sends nothing.
    Outside,
}

impl Way {
    /// These are promised a letter at least once, always under the same id. The rest get it exactly once.
    fn may_repeat(self) -> bool {
        matches!(self, Way::Mcp | Way::Webhook | Way::Outside)
    }

    /// Its share of the letters.
    fn weight(self) -> usize {
        match self {
            Way::Http => 50,
            Way::A2a | Way::Webhook => 20,
            Way::Mcp | Way::Box => 10,
            Way::Outside | Way::Worker => 2,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Letter {
    pub number: usize,
    pub from: usize,
    pub to: usize,
    pub is_task: bool,
    pub has_deadline: bool,
    length: usize,
}

impl Letter {
    /// Needs no escaping.
    pub fn body(&self) -> String {
        format!("#{} {}.", self.number, &FILLER[self.number % 1_000..][..self.length])
    }
}

/// The number in a text that holds a letter's body, and the text from that body on.
pub fn number_in(text: &str) -> Option<(usize, &str)> {
    let body = &text[text.find('#')?..];
    Some((body[1..body.find(' ')?].parse().ok()?, body))
}

/// A result or a notice about a letter.
#[derive(Debug, PartialEq)]
pub enum News {
    /// The recipient's answer, which is the letter's number.
    Answer {
        number: Option<usize>,
        late: bool,
    },
    /// A worker's report that its command was cut short.
    Failure,
    Notice,
}

/// All that is known under one id.
#[derive(Debug, Default)]
struct Entry {
    /// None for a result or a notice.
    number: Option<usize>,
    acknowledged: bool,
    shown: u32,
    /// With the party that was shown it.
    news: Vec<(usize, News)>,
    outcomes: Vec<bool>,
    is_under_way: bool,
}

pub struct Ledger {
    ways: Vec<Way>,
    /// Each party as often as its weight.
    recipients: Vec<usize>,
    /// By number, with the id that it was first seen under.
    letters: Vec<(Letter, Option<String>)>,
    entries: HashMap<String, Entry>,
    under_way: Vec<Vec<usize>>,
    problems: Vec<String>,
    /// How many letters may be begun in all.
    pub allowed: usize,
    pub acknowledged: usize,
    /// Grows with everything that is noted.
    pub events: usize,
    /// Requests that the harness's own clients hung up on, and receipts that its webhooks withheld.
    pub cuts: usize,
    repeats: BTreeMap<Way, usize>,
}

impl Ledger {
    pub fn new(ways: Vec<Way>) -> Ledger {
        Ledger {
            recipients: (0..ways.len()).flat_map(|party| vec![party; ways[party].weight()]).collect(),
            under_way: vec![vec![0; ways.len()]; ways.len()],
            ways,
            letters: Vec::new(),
            entries: HashMap::new(),
            problems: Vec::new(),
            allowed: 0,
            acknowledged: 0,
            events: 0,
            cuts: 0,
            repeats: BTreeMap::new(),
        }
    }

    /// The next letter for this party to send. None if it must wait.
    pub fn draw(&mut self, from: usize, dice: &mut fastrand::Rng) -> Option<Letter> {
        if self.letters.len() >= self.allowed {
            return None;
        }
        let mut tries = (0..4).map(|_| self.recipients[dice.usize(..self.recipients.len())]);
        let to = tries.find(|to| *to != from && self.under_way[from][*to] < WINDOW)?;
        let (is_a2a, way) = (self.ways[from] == Way::A2a, self.ways[to]);
        let is_task = is_a2a || way == Way::Worker || dice.u8(..8) == 0;
        let length = match dice.u16(..2_000) {
            0 if way != Way::Mcp => 100_000,
            0..40 => 4_000,
            _ => dice.usize(20..300),
        };
        let has_deadline = !is_a2a && !matches!(way, Way::Worker | Way::Outside) && dice.u8(..8) == 0;
        Some(self.begin(Letter { number: 0, from, to, is_task, has_deadline, length }))
    }

    pub fn begin_note(&mut self, from: usize, to: usize) -> Letter {
        self.begin(Letter { number: 0, from, to, is_task: false, has_deadline: false, length: 20 })
    }

    fn begin(&mut self, letter: Letter) -> Letter {
        let letter = Letter { number: self.letters.len(), ..letter };
        self.letters.push((letter, None));
        letter
    }

    pub fn acknowledge(&mut self, letter: Letter, id: &str) {
        self.acknowledged += 1;
        self.note(id, Some(letter.number), |entry| entry.acknowledged = true);
    }

    /// A reader is shown a task or a note. Gives its number, and whether this is the first time.
    pub fn show(&mut self, reader: usize, id: &str, text: &str) -> (usize, bool) {
        let (number, body) = number_in(text).unwrap_or_else(|| panic!("{id} has no number: {text}"));
        let letter = self.letters[number].0;
        if letter.to != reader || !body.starts_with(&letter.body()) {
            self.problems.push(format!("#{number} was altered, or shown to the wrong reader"));
        }
        (number, self.count_showing(reader, id, Some(number)))
    }

    /// A worker's command has begun on a task.
    pub fn show_to_worker(&mut self, worker: usize, id: &str) {
        self.count_showing(worker, id, None);
    }

    pub fn show_news(&mut self, reader: usize, id: &str, about: &str, news: News) {
        if self.count_showing(reader, id, None) {
            self.note(about, None, |entry| entry.news.push((reader, news)));
        }
    }

    fn count_showing(&mut self, reader: usize, id: &str, number: Option<usize>) -> bool {
        let (way, mut shown) = (self.ways[reader], 0);
        self.note(id, number, |entry| (entry.shown, shown) = (entry.shown + 1, entry.shown + 1));
        match shown {
            1 => {}
            _ if way.may_repeat() => *self.repeats.entry(way).or_default() += 1,
            _ => self.problems.push(format!("{id} was shown {shown} times through {way:?}")),
        }
        shown == 1
    }

    pub fn record_outcome(&mut self, id: &str, is_delivered: bool) {
        self.entries.entry(id.to_owned()).or_default().outcomes.push(is_delivered);
    }

    fn note(&mut self, id: &str, number: Option<usize>, change: impl FnOnce(&mut Entry)) {
        self.events += 1;
        let entry = self.entries.entry(id.to_owned()).or_default();
        change(entry);
        if let Some(number) = number {
            if self.letters[number].1.get_or_insert_with(|| id.to_owned()) != id {
                self.problems.push(format!("#{number} became two letters"));
            }
            if *entry.number.get_or_insert(number) != number {
                self.problems.push(format!("#{number} got the id of another letter"));
            }
        }
        if let Some((letter, _)) = entry.number.map(|number| &self.letters[number]) {
            let count = &mut self.under_way[letter.from][letter.to];
            *count -= usize::from(entry.is_under_way);
            entry.is_under_way = entry.owed(letter).is_some();
            *count += usize::from(entry.is_under_way);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.acknowledged == self.letters.len() && self.under_way.iter().flatten().all(|count| *count == 0)
    }

    /// Every broken promise. `is_audited` says that all outcomes have been recorded.
    pub fn verdict(&self, is_audited: bool) -> Vec<String> {
        let mut problems = self.problems.clone();
        let unsent = self.letters.iter().filter(|(_, id)| id.as_ref().is_none_or(|id| !self.entries[id].acknowledged));
        problems.extend(unsent.map(|(letter, _)| format!("#{} was never acknowledged", letter.number)));
        for (id, entry) in &self.entries {
            match entry.number.map(|number| self.letters[number].0) {
                Some(letter) => problems.extend(entry.owed(&letter).or_else(|| entry.fault(&letter)).map(|problem| {
                    let [from, to] = [letter.from, letter.to].map(|party| self.ways[party]);
                    format!("#{} {problem}: {id} from {from:?} to {to:?}, {letter:?}, {entry:?}", letter.number)
                })),
                None if entry.shown == 0 => problems.push(format!("{id} is in the audit, but nobody was shown it")),
                None => {}
            }
            problems.extend(
                (is_audited && entry.outcomes.len() != 1).then(|| format!("{id} has not one outcome: {entry:?}")),
            );
        }
        problems.sort();
        problems
    }

    /// The letters by way, as lines of text.
    pub fn summary(&self) -> String {
        let (mut sent, mut shown, mut told, mut news) = (BTreeMap::new(), BTreeMap::new(), 0, 0);
        for entry in self.entries.values() {
            let Some((letter, _)) = entry.number.map(|number| &self.letters[number]) else {
                news += 1;
                continue;
            };
            *sent.entry(self.ways[letter.from]).or_insert(0) += 1;
            match entry.shown {
                0 => told += 1,
                _ => *shown.entry(self.ways[letter.to]).or_insert(0) += 1,
            }
        }
        format!(
            "{} letters, and {news} results and notices about them\nsent by {sent:?}\nshown by {shown:?}\n\
             not shown, and the sender told: {told}\nshown again under the same id: {:?}\nrequests and receipts cut by the clients: {}",
            self.acknowledged, self.repeats, self.cuts
        )
    }

    /// The ways that no letter was sent or shown through.
    pub fn idle_ways(&self) -> Vec<Way> {
        let was_shown = |id: &Option<String>| id.as_ref().is_some_and(|id| self.entries[id].shown > 0);
        let is_used = |way: Way| {
            let sends = self.letters.iter().any(|(letter, _)| self.ways[letter.from] == way);
            let reads = self.letters.iter().any(|(letter, id)| self.ways[letter.to] == way && was_shown(id));
            reads && (sends || matches!(way, Way::Worker | Way::Outside))
        };
        self.ways.iter().copied().filter(|way| !is_used(*way)).collect()
    }
}

impl Entry {
    fn told<'a>(&'a self, letter: &'a Letter) -> impl Iterator<Item = &'a News> {
        self.news.iter().filter(|(reader, _)| *reader == letter.from).map(|(_, news)| news)
    }

    /// What has still to happen. Every reader answers every task that it is shown, so that answer is owed too.
    fn owed(&self, letter: &Letter) -> Option<&'static str> {
        match self.shown {
            0 if self.told(letter).next().is_none() => Some("was lost in silence"),
            1.. if letter.is_task && self.told(letter).all(|news| *news == News::Notice) => Some("lost its answer"),
            _ => None,
        }
    }

    fn fault(&self, letter: &Letter) -> Option<&'static str> {
        let endings = self.told(letter).filter(|news| !matches!(news, News::Answer { late: true, .. })).count();
        let answers = self.news.iter().filter_map(|(reader, news)| match news {
            News::Answer { number, .. } => Some((*reader, *number)),
            _ => None,
        });
        match (&self.outcomes[..], &answers.collect::<Vec<_>>()[..]) {
            (_, [_, _, ..]) => Some("was answered twice"),
            (_, [answer]) if *answer != (letter.from, Some(letter.number)) => Some("got another's answer"),
            (_, [_]) if self.shown == 0 => Some("was answered without being shown"),
            _ if endings > 1 || (letter.is_task && endings == 0) => Some("did not end once"),
            ([false], _) if !self.told(letter).any(|news| *news == News::Notice) => {
                Some("is undelivered in the audit, but its sender was not told")
            }
            _ => None,
        }
    }
}
