//! What an agent may be called, and how names, ids and tags are compared.

use unicode_normalization::UnicodeNormalization;

use super::{AgentId, Error, Result, limits};

/// A letter from any of these would seem to carry more than an agent's authority.
const RESERVED: [&str; 7] = [AgentId::ADMIN, AgentId::HUB, "kizuna", "kizunahub", "all", "user", "system"];

/// The form in which names are compared: letter case, character width and invisible marks do not count.
pub fn fold(text: &str) -> String {
    let text = text.trim();
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Going through upper case unites pairs such as ß and SS, or σ and ς.
    text.nfkc().filter(|c| !is_invisible(*c)).flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

pub fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&&*fold(name).replace(|c: char| !c.is_alphanumeric(), ""))
}

fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{2064}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// Characters that break a line, drive a terminal or reorder the text around them.
pub fn is_disruptive(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Trims a name or a tag, and refuses one that is not a single visible line.
pub fn check_label(field: &str, label: &str, max: usize) -> Result<String> {
    let label = label.trim();
    limits::check_chars(field, label, max)?;
    if fold(label).trim().is_empty() {
        return Err(Error::invalid(field, "must not be blank"));
    }
    if label.chars().any(is_disruptive) {
        return Err(Error::invalid(field, "must be one line, with no control characters"));
    }
    Ok(label.to_owned())
}

pub fn check_name(name: &str) -> Result<String> {
    match Address::parse(name) {
        Address::Tag(_) => Err(Error::invalid("name", "must not start with \"tag:\", which addresses a group")),
        _ => check_label("name", name, limits::NAME_CHARS),
    }
}

pub fn check_tags(tags: &[String]) -> Result<Vec<String>> {
    check_labels("capability_tags", tags)
}

/// Trims the tags, and drops blanks and repeats.
pub fn check_labels(field: &str, tags: &[String]) -> Result<Vec<String>> {
    limits::check_count(field, tags.len(), limits::TAGS)?;
    let mut kept: Vec<String> = Vec::new();
    for tag in tags.iter().filter(|tag| !tag.trim().is_empty()) {
        let tag = check_label(field, tag, limits::TAG_CHARS)?;
        if !kept.iter().any(|earlier| fold(earlier) == fold(&tag)) {
            kept.push(tag);
        }
    }
    Ok(kept)
}

/// `name-2`, `name-3` and so on, each within the length limit.
pub fn numbered(name: &str, number: u32) -> String {
    format!("{}-{number}", super::cut(name, limits::NAME_CHARS - 11))
}

/// Whom a letter is for. The text is folded.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Agent(String),
    Tag(String),
    All,
}

impl Address {
    pub fn parse(to: &str) -> Address {
        let to = fold(to);
        match to.strip_prefix("tag:") {
            Some(tag) => Address::Tag(tag.trim().to_owned()),
            None if to == "all" => Address::All,
            None => Address::Agent(to),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookalike_spellings_fold_together() {
        for (one, other) in [
            ("Coder", "cODER"),
            ("ＣＯＤＥＲ", "coder"),
            ("co\u{200b}der", "coder"),
            ("Straße", "STRASSE"),
            ("e\u{301}", "É"),
        ] {
            assert_eq!(fold(one), fold(other));
        }
        assert!(is_reserved("ＡＤＭＩＮ\u{200b}"));
    }
}
