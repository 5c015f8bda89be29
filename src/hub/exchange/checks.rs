//! What an entry, a proposal and a search must be like. Each refusal names its field.

use serde::Deserialize;

use crate::protocol::{
    Error, Result, cut,
    exchange::{CONTENT_BYTES, Entry, QUERY_WORDS, TOPIC_CHARS, TRADED_ENTRIES, entry_id},
    limits,
    names::{check_label, check_labels, fold},
};

pub const SOURCE_CHARS: usize = 500;

/// Unicode's tag characters spell text that a model reads and a person cannot see.
pub fn is_hidden(c: char) -> bool {
    matches!(c, '\u{e0000}'..='\u{e007f}')
}

fn check_visible(field: &str, text: &str) -> Result<()> {
    match text.chars().any(is_hidden) {
        true => Err(Error::invalid(field, "must have no hidden characters")),
        false => Ok(()),
    }
}

/// One visible line, trimmed.
pub fn line(field: &str, text: &str, max: usize) -> Result<String> {
    check_visible(field, text)?;
    check_label(field, text, max)
}

/// In these, `at` is the path of the object that has the field, with its dot.
pub fn topic(at: &str, topic: &str) -> Result<String> {
    line(&format!("{at}topic"), topic, TOPIC_CHARS)
}

pub fn tags(at: &str, tags: &[String]) -> Result<Vec<String>> {
    let field = format!("{at}tags");
    tags.iter().try_for_each(|tag| check_visible(&field, tag))?;
    check_labels(&field, tags)
}

pub fn content(at: &str, content: &str) -> Result<()> {
    let field = format!("{at}content");
    if content.trim().is_empty() {
        return Err(Error::invalid(&field, "must not be blank"));
    }
    limits::check_bytes(&field, content, CONTENT_BYTES)
}

pub fn confidence(at: &str, confidence: f64) -> Result<f64> {
    match (0.0..=1.0).contains(&confidence) {
        true => Ok(confidence),
        false => Err(Error::invalid(&format!("{at}confidence"), "must be from 0 to 1")),
    }
}

/// An ISO 8601 date, with or without a time and an offset.
pub fn is_date(text: &str) -> bool {
    text.len() <= 40 && jiff::fmt::temporal::Pieces::parse(text).is_ok_and(|read| read.time_zone_annotation().is_none())
}

/// Our form of an entry's id. The protocol's tables leave out the prefix that its examples have.
pub fn usual_id(id: &str) -> String {
    let id = cut(id.trim(), 80).to_lowercase();
    if id.starts_with("sha256-") { id } else { format!("sha256-{id}") }
}

fn entry(at: &str, entry: Entry) -> Result<Entry> {
    content(at, &entry.content)?;
    let id = entry_id(&entry.content);
    if usual_id(&entry.id) != id {
        return Err(Error::invalid(&format!("{at}id"), format!("does not match the content, whose id is {id}")));
    }
    if !is_date(&entry.created) {
        return Err(Error::invalid(&format!("{at}created"), "must be ISO 8601, such as 2026-11-03T08:00:00Z"));
    }
    Ok(Entry {
        id,
        source: line(&format!("{at}source"), &entry.source, SOURCE_CHARS)?,
        topic: topic(at, &entry.topic)?,
        tags: tags(at, &entry.tags)?,
        confidence: confidence(at, entry.confidence)?,
        ..entry
    })
}

/// The two sides of a trade, each with its field's name.
pub fn sides(given: (&str, usize), asked: (&str, usize)) -> Result<()> {
    [given, asked].into_iter().try_for_each(|(field, count)| limits::check_count(field, count, TRADED_ENTRIES))?;
    match given.1 + asked.1 {
        0 => Err(Error::invalid(given.0, format!("is empty, and so is {}. A trade needs an entry", asked.0))),
        _ => Ok(()),
    }
}

/// Keeps the first of each, in order. For short lists.
pub fn distinct<T>(items: impl IntoIterator<Item = T>, id: impl Fn(&T) -> &str) -> Vec<T> {
    let mut kept: Vec<T> = Vec::new();
    for item in items {
        if !kept.iter().any(|earlier| id(earlier) == id(&item)) {
            kept.push(item);
        }
    }
    kept
}

/// The protocol's request.
#[derive(Deserialize, serde::Serialize)]
pub struct Proposal {
    pub from: String,
    pub offering: Vec<Entry>,
    pub requesting: Vec<String>,
}

impl Proposal {
    pub fn checked(self) -> Result<Proposal> {
        sides(("offering", self.offering.len()), ("requesting", self.requesting.len()))?;
        let offering =
            self.offering.into_iter().enumerate().map(|(index, one)| entry(&format!("offering[{index}]."), one));
        Ok(Proposal {
            from: line("from", &self.from, SOURCE_CHARS)?,
            offering: offering.collect::<Result<_>>()?,
            requesting: self.requesting,
        })
    }
}

/// The folded words of a search.
pub fn words(query: Option<&str>) -> Result<Vec<String>> {
    let query = query.unwrap_or_default();
    limits::check_chars("query", query, TOPIC_CHARS)?;
    let words: Vec<String> = fold(query).split_whitespace().map(str::to_owned).collect();
    match words.len() > QUERY_WORDS {
        true => {
            Err(Error::invalid("query", format!("has more than {QUERY_WORDS} words, and an entry must have them all")))
        }
        false => Ok(words),
    }
}

/// What a search looks in.
pub fn search_text<'a>(topic: &'a str, tags: &'a [String]) -> String {
    [topic].into_iter().chain(tags.iter().map(String::as_str)).map(fold).collect::<Vec<_>>().join("\n")
}
