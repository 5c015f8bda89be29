//! Results as a person reads them in a terminal.

use std::io::Write;

use anyhow::Result;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};

use crate::{
    agent::tools::{
        directory::Listing,
        inbox::{Letter, Mail},
        join::Joined,
        reply::Replied,
        send::Sent,
        task::{Followed, Outcome, Standing},
    },
    protocol::{cut, names::is_disruptive, to_json},
};

pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    writeln!(stdout, "{text}")?;
    Ok(stdout.flush()?)
}

pub fn print_either(json: bool, value: &impl serde::Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
    print(&if json { to_json(value) } else { printable(&for_people()) })
}

/// Shows, instead of obeying, whatever could drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match is_disruptive(c) && !matches!(c, '\n' | '\t') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

fn one_line(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let start = cut(&line, 72);
    printable(start) + if start.len() < line.len() { "…" } else { "" }
}

/// Every line of another agent's text is marked, so that none can pass for a heading.
pub fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("\n  │ {line}")).collect()
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| one_line(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Drawn on a terminal's stderr, and cleared at the end.
pub fn progress_bar(label: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("a valid template");
    ProgressBar::new(length).with_style(style).with_message(label).with_finish(indicatif::ProgressFinish::AndClear)
}

pub fn joined(joined: &Joined) -> String {
    format!(
        "{} {} ({}) on {}",
        if joined.resumed { "Resumed" } else { "Joined as" },
        joined.name,
        joined.agent_id,
        joined.hub
    )
}

pub fn listing(listing: &Listing) -> String {
    let rows = listing.agents.iter().map(|agent| {
        let status = format!(
            "{}{}{}",
            agent.status,
            if agent.guest { " (guest)" } else { "" },
            if agent.wakes_spent { " (wakes spent)" } else { "" }
        );
        [
            agent.name.clone(),
            agent.agent_id.to_string(),
            status,
            agent.backlog.to_string(),
            agent.tags.join(", "),
            agent.capabilities.clone(),
        ]
    });
    table(["NAME", "ID", "STATUS", "BACKLOG", "TAGS", "CAPABILITIES"], rows)
}

fn outcome(outcome: &Outcome) -> String {
    let result = outcome.result.as_ref().map(|result| format!("\n  result: {result}")).unwrap_or_default();
    format!(
        "{}{}{result}",
        if outcome.late { " (this report came late)" } else { "" },
        quoted(outcome.message.as_deref().unwrap_or_default())
    )
}

pub fn sent(sent: &Sent) -> String {
    let to = if sent.recipients.is_empty() { sent.to.clone() } else { sent.recipients.join(", ") };
    let standing = sent.state.map_or(sent.status.to_string(), |state| state.to_string());
    format!("{} {} to {to}: {standing}{}", sent.task_id, sent.kind, outcome(&sent.outcome))
}

fn letter(letter: &Letter) -> String {
    let marks = [
        letter.guest.then(|| "a guest".to_owned()),
        (letter.task_id != letter.letter_id).then(|| format!("about {}", letter.task_id)),
        letter.state.map(|state| state.to_string()),
        letter.late.then(|| "late".to_owned()),
        letter.unread_followups.map(|count| format!("{count} followups unread")),
        letter.priority.map(|priority| format!("{priority} priority")),
        letter.deadline.as_ref().map(|deadline| format!("due {deadline}")),
    ];
    let marks: String = marks.into_iter().flatten().map(|mark| format!(", {mark}")).collect();
    let title = letter
        .title
        .as_ref()
        .filter(|_| !letter.kind.is_news())
        .map(|title| format!("\n  title: {title:?}"))
        .unwrap_or_default();
    format!(
        "{} {} from {:?}{marks}, sent {}{title}{}",
        letter.letter_id,
        letter.kind,
        letter.from,
        letter.sent_at,
        quoted(&letter.body)
    )
}

pub fn mail(mail: &Mail) -> String {
    let mut parts: Vec<String> = mail.letters.iter().map(letter).collect();
    if parts.is_empty() {
        parts.push("No unread letters.".to_owned());
    }
    if mail.open_total > 0 {
        let rows = mail
            .open
            .iter()
            .map(|open| [open.task_id.to_string(), open.kind.to_string(), open.from.clone(), open.title.clone()]);
        parts.push(format!(
            "Read but not answered ({}):\n{}",
            mail.open_total,
            table(["TASK", "KIND", "FROM", "TITLE"], rows)
        ));
    }
    parts.join("\n\n")
}

pub fn replied(replied: &Replied) -> String {
    format!("{} {}{}", replied.task_id, replied.state, if replied.late { " (late)" } else { "" })
}

pub fn followed(followed: &Followed) -> String {
    let state = |task: &Standing| task.state.map(|state| state.to_string()).unwrap_or_else(|| "sent".to_owned());
    let Some(task) = &followed.one else {
        let tasks = followed.tasks.as_deref().unwrap_or_default();
        let rows = tasks.iter().map(|task| {
            [task.task_id.to_string(), task.to.clone(), state(task), task.status.to_string(), task.title.clone()]
        });
        let answered = tasks.iter().filter(|task| task.outcome.message.is_some() || task.outcome.result.is_some());
        let answers: String = answered.map(|task| format!("\n\n{}{}", task.task_id, outcome(&task.outcome))).collect();
        return if tasks.is_empty() {
            "You have sent no tasks.".to_owned()
        } else {
            table(["TASK", "TO", "STATE", "DELIVERY", "TITLE"], rows) + &answers
        };
    };
    let attempts = followed.attempts.iter().flatten().map(|tried| {
        [tried.at.to_string(), format!("attempt: {}", tried.outcome), tried.detail.clone().unwrap_or_default()]
    });
    let reports = followed
        .history
        .iter()
        .flatten()
        .map(|step| [step.at.to_string(), step.state.to_string(), step.message.clone().unwrap_or_default()]);
    let events: Vec<_> = attempts.chain(reports).collect();
    let history =
        if events.is_empty() { String::new() } else { format!("\n\n{}", table(["AT", "EVENT", "DETAIL"], events)) };
    format!("{} to {}: {} ({}){}{history}", task.task_id, task.to, state(task), task.status, outcome(&task.outcome))
}
