//! The life of a letter as AGENTS.md tells it, between one sender and one recipient, with none of the hub's code.
//! Each action gives the HTTP status that the hub must answer.

/// Attempts at a webhook before a delivery has failed.
pub const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Side {
    Sender,
    #[default]
    Recipient,
}

/// Where a letter lies in its mailbox.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Place {
    #[default]
    Undelivered,
    Unread,
    Open,
    Done,
    /// Withdrawn before it was delivered, or erased.
    Gone,
}

/// What the recipient's webhook answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Webhook {
    Reads,
    Stores,
    Refuses,
    /// After which the letter may have arrived.
    Breaks,
}

#[derive(Clone, Debug, Default)]
pub struct Letter {
    pub kind: &'static str,
    pub to: Side,
    /// The task or note that it is about, which may be itself.
    pub root: usize,
    /// A notice's event, or `late` for a late result.
    pub label: &'static str,
    pub place: Place,
    pub outcome: Option<&'static str>,
    pub state: Option<&'static str>,
    pub pushes: usize,
    pub retried_as: Option<usize>,
    waits_to_retry: bool,
    may_have_arrived: bool,
    has_deadline: bool,
    final_report: Option<&'static str>,
    was_warned: bool,
}

impl Letter {
    pub fn status(&self) -> &'static str {
        self.outcome.unwrap_or(if self.waits_to_retry { "wait_retry" } else { "queued" })
    }

    pub fn is_unread(&self) -> bool {
        matches!(self.place, Place::Undelivered | Place::Unread)
    }

    pub fn is_news(&self) -> bool {
        matches!(self.kind, "question" | "result" | "notice")
    }

    fn is_open_task(&self) -> bool {
        self.state.is_some_and(|state| !is_final(state))
    }

    fn receive(&mut self, read: bool) {
        self.may_have_arrived |= *self.outcome.get_or_insert("delivered_confirmed") == "delivered_confirmed";
        match read {
            _ if !self.is_unread() => {}
            false => self.place = Place::Unread,
            true if self.is_open_task() || self.kind == "question" => self.place = Place::Open,
            true => self.place = Place::Done,
        }
    }

    fn withdraw(&mut self, outcome: &'static str) {
        self.outcome.get_or_insert(outcome);
        self.place = if matches!(self.place, Place::Undelivered | Place::Gone) { Place::Gone } else { Place::Done };
    }
}

fn is_final(state: &str) -> bool {
    matches!(state, "completed" | "failed" | "canceled")
}

#[derive(Debug, Default)]
pub struct Life {
    pub letters: Vec<Letter>,
    pub webhook: Option<Webhook>,
    pub departed: Option<Side>,
}

impl Life {
    fn post(&mut self, kind: &'static str, to: Side, root: usize, label: &'static str) {
        if self.departed != Some(to) {
            let state = (kind == "task").then_some("submitted");
            self.letters.push(Letter { kind, to, root, label, state, ..Letter::default() });
        }
    }

    fn thread(&mut self, root: usize, kind: &str) -> impl Iterator<Item = &mut Letter> {
        self.letters.iter_mut().filter(move |letter| letter.root == root && letter.kind == kind)
    }

    pub fn send(&mut self, kind: &'static str, has_deadline: bool) -> u16 {
        self.post(kind, Side::Recipient, self.letters.len(), "");
        self.letters.last_mut().unwrap().has_deadline = has_deadline;
        202
    }

    pub fn follow_up(&mut self, task: usize) -> u16 {
        if !self.letters[task].is_open_task() {
            return 409;
        }
        if self.letters[task].state == Some("input-required") {
            self.letters[task].state = Some("working");
        }
        for question in self.thread(task, "question") {
            question.receive(true);
            question.withdraw("cancelled");
        }
        self.post("followup", Side::Recipient, task, "");
        202
    }

    pub fn ack(&mut self, index: usize, read: bool) -> u16 {
        let letter = &mut self.letters[index];
        // Its reader fetched it just before it was withdrawn, and would not know.
        if letter.place == Place::Gone && letter.kind == "task" && !letter.may_have_arrived && !letter.was_warned {
            letter.was_warned = true;
            let event = letter.state.unwrap();
            self.post("notice", Side::Recipient, index, event);
        } else {
            letter.receive(read);
        }
        200
    }

    pub fn claim(&mut self, task: usize) -> u16 {
        if !self.letters[task].is_open_task() || !self.letters[task].is_unread() {
            return 409;
        }
        self.report(task, "working");
        self.letters[task].place = Place::Done;
        202
    }

    pub fn report(&mut self, index: usize, state: &'static str) -> u16 {
        let task = &mut self.letters[index];
        if task.kind != "task" {
            return 422;
        }
        if let Some(reported) = task.final_report {
            return if reported == state { 202 } else { 409 };
        }
        let is_late = !task.is_open_task();
        task.final_report = is_final(state).then_some(state);
        if !is_late {
            task.state = Some(state);
        }
        task.receive(true);
        if !is_late && is_final(state) {
            task.place = Place::Done;
            self.thread(index, "question").for_each(|question| question.withdraw("cancelled"));
        }
        match state {
            "working" => {}
            _ if is_late => self.post("result", Side::Sender, index, "late"),
            "input-required" => self.post("question", Side::Sender, index, ""),
            _ => self.post("result", Side::Sender, index, ""),
        }
        202
    }

    pub fn cancel(&mut self, index: usize, by_sender: bool) -> u16 {
        match &mut self.letters[index] {
            letter if letter.is_news() && by_sender => return 403,
            letter if letter.is_open_task() => self.end(index, "canceled", "cancelled", !by_sender),
            letter if letter.outcome.is_some() => return 404,
            letter if by_sender || letter.is_news() => letter.withdraw("cancelled"),
            _ => self.give_up(index, "cancelled"),
        }
        200
    }

    /// For a task, a note or a followup.
    pub fn retry(&mut self, index: usize) -> u16 {
        let (letter, next) = (self.letters[index].clone(), self.letters.len());
        let is_followup = letter.kind == "followup";
        match letter.outcome {
            None => self.letters[index].waits_to_retry = false,
            Some(_) if letter.retried_as.is_some() => {}
            Some("delivered_confirmed") => return 404,
            Some(_) if letter.final_report.is_some() => return 404,
            Some(_) if is_followup && !self.letters[letter.root].is_open_task() => return 404,
            Some(_) => {
                self.post(letter.kind, Side::Recipient, if is_followup { letter.root } else { next }, "");
                self.letters[next].has_deadline = letter.has_deadline;
                self.letters[index].retried_as = Some(next);
            }
        }
        200
    }

    fn end(&mut self, index: usize, state: &'static str, outcome: &'static str, tells_sender: bool) {
        self.letters[index].withdraw(outcome);
        self.letters[index].state = Some(state);
        self.thread(index, "question").for_each(|question| question.withdraw("cancelled"));
        self.thread(index, "followup").for_each(|followup| followup.withdraw("cancelled"));
        if tells_sender {
            self.post("notice", Side::Sender, index, state);
        }
        if self.letters[index].may_have_arrived {
            self.post("notice", Side::Recipient, index, state);
        }
    }

    /// Does nothing to a letter that needs nothing more.
    fn give_up(&mut self, index: usize, outcome: &'static str) {
        match &mut self.letters[index] {
            letter if letter.is_open_task() => self.end(index, "failed", outcome, true),
            letter if letter.outcome.is_some() => {}
            letter if letter.is_news() => letter.outcome = Some(outcome),
            letter => {
                letter.withdraw(outcome);
                let root = letter.root;
                self.post("notice", Side::Sender, root, "undelivered");
            }
        }
    }

    pub fn pass_deadlines(&mut self) {
        for index in 0..self.letters.len() {
            if std::mem::take(&mut self.letters[index].has_deadline) {
                self.give_up(index, "expired");
            }
        }
    }

    pub fn pass_a_ladder_step(&mut self) {
        self.letters.iter_mut().for_each(|letter| letter.waits_to_retry = false);
    }

    pub fn pass_a_month(&mut self) {
        let is_busy = |letter: &Letter| letter.is_open_task() || letter.is_unread();
        let busy: Vec<usize> = self.letters.iter().filter(|letter| is_busy(letter)).map(|letter| letter.root).collect();
        self.letters
            .iter_mut()
            .filter(|letter| !busy.contains(&letter.root))
            .for_each(|letter| letter.place = Place::Gone);
        (0..self.letters.len()).for_each(|index| self.give_up(index, "expired"));
    }

    pub fn leave(&mut self, side: Side) {
        self.departed = Some(side);
        for index in 0..self.letters.len() {
            match &mut self.letters[index] {
                letter if side == Side::Sender && letter.is_open_task() => {
                    self.end(index, "canceled", "cancelled", false)
                }
                letter if letter.to == side => self.give_up(index, "invalid_target"),
                _ => {}
            }
        }
    }

    /// Makes every webhook attempt that is due. A letter waits behind an earlier one about the same task.
    pub fn push(&mut self) {
        let Some(webhook) = self.webhook else { return };
        let is_pending = |letter: &Letter| letter.to == Side::Recipient && letter.outcome.is_none();
        let is_due = |letters: &[Letter], index: usize| {
            let is_held =
                letters[..index].iter().any(|earlier| earlier.root == letters[index].root && is_pending(earlier));
            is_pending(&letters[index]) && !letters[index].waits_to_retry && !is_held
        };
        while let Some(index) = (0..self.letters.len()).find(|index| is_due(&self.letters, *index)) {
            let letter = &mut self.letters[index];
            letter.pushes += 1;
            letter.may_have_arrived |= webhook == Webhook::Breaks;
            match webhook {
                Webhook::Reads | Webhook::Stores => letter.receive(webhook == Webhook::Reads),
                _ if letter.pushes < ATTEMPTS => letter.waits_to_retry = true,
                _ => self.give_up(index, "delivery_failed"),
            }
        }
    }
}
