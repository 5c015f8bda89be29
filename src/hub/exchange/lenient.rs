//! Reading another host's answers, in whatever shape the protocol leaves open. All of it is bounded and made one line.

use serde_json::Value;

use super::checks::{self, SOURCE_CHARS};
use crate::protocol::{
    Time, cut,
    exchange::{Entry, Label, TOPIC_CHARS, entry_id},
    limits,
    names::is_disruptive,
};

/// For an entry that does not say.
const UNKNOWN_CONFIDENCE: f64 = 0.5;

/// The first of these members that is text or a number, as one line.
pub fn text(object: &Value, names: &[&str], max: usize) -> Option<String> {
    names.iter().find_map(|name| line(object.get(name)?, max))
}

fn line(value: &Value, max: usize) -> Option<String> {
    let number = value.as_number().map(ToString::to_string);
    let text = cut(value.as_str().or(number.as_deref())?.trim(), max);
    let line: String =
        text.chars().filter(|c| !checks::is_hidden(*c)).map(|c| if is_disruptive(c) { ' ' } else { c }).collect();
    Some(line.trim().to_owned()).filter(|line| !line.is_empty())
}

/// An id that is shown unquoted, so it must be one plain word.
pub fn is_plain_id(id: &str) -> bool {
    (1..=80).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_:.".contains(&byte))
}

/// A bare list, or one that an object wraps.
pub fn list(answer: &Value) -> Option<&[Value]> {
    let named = ["items", "entries", "offered", "wanted", "data"].iter().find_map(|name| answer.get(name)?.as_array());
    let lists =
        answer.as_object().into_iter().flatten().filter(|(name, _)| !matches!(name.as_str(), "errors" | "warnings"));
    let likeliest = lists
        .filter_map(|(_, member)| member.as_array())
        .max_by_key(|list| (list.iter().any(Value::is_object), list.len()));
    answer.as_array().or(named).or(likeliest).map(Vec::as_slice)
}

/// Whether a trade is accepted, and yet has no entries.
pub fn lacks_entries(answer: &Value) -> bool {
    let is_accepted = text(answer, &["status"], 20).is_some_and(|status| status.eq_ignore_ascii_case("accepted"));
    is_accepted && list(&answer["entries"]).is_none_or(<[Value]>::is_empty)
}

pub fn label(item: &Value) -> Label {
    let tags: Vec<Value> = match &item["tags"] {
        Value::String(tags) => tags.split([',', '、']).take(limits::TAGS).map(Value::from).collect(),
        tags => tags.as_array().into_iter().flatten().take(limits::TAGS).cloned().collect(),
    };
    Label {
        id: text(item, &["id"], 81).filter(|id| is_plain_id(id)).unwrap_or_default(),
        topic: text(item, &["topic", "title"], TOPIC_CHARS).or_else(|| line(item, TOPIC_CHARS)).unwrap_or_default(),
        tags: tags.iter().filter_map(|tag| line(tag, limits::TAG_CHARS)).collect(),
    }
}

/// What an error's body says.
pub fn complaint(answer: &Value) -> Option<String> {
    text(&answer["error"], &["message"], 300).or_else(|| text(answer, &["message", "error", "detail", "reason"], 300))
}

/// The entries that were asked for, each under the id that its content gives it, and what was amiss.
pub fn entries(answer: &Value, asked: &[Label], host: &str, now: Time) -> (Vec<Entry>, Option<String>) {
    let sent = list(&answer["entries"]).unwrap_or_default();
    let ids_of = |item: &Value| {
        let content = item["content"].as_str().filter(|content| checks::content("", content).is_ok())?;
        Some([entry_id(content), checks::usual_id(item["id"].as_str().unwrap_or_default())])
    };
    let usable: Vec<_> = sent.iter().filter_map(|item| Some((ids_of(item)?, item))).collect();
    let (mut entries, mut amiss) = (Vec::new(), Vec::new());
    for wanted in asked {
        let id = checks::usual_id(&wanted.id);
        // The true id counts before the claimed one.
        let Some(([true_id, _], item)) =
            [0, 1].iter().find_map(|which| usable.iter().find(|(ids, _)| ids[*which] == id))
        else {
            amiss.push(format!("{} did not come, or had no usable content.", wanted.id));
            continue;
        };
        if *true_id != id {
            amiss.push(format!("The content of {} does not match that id, and is kept as {true_id}.", wanted.id));
        }
        let own = label(item);
        let confidence = item["confidence"].as_f64().or_else(|| item["confidence"].as_str()?.parse().ok());
        entries.push(Entry {
            id: true_id.clone(),
            source: text(item, &["source"], SOURCE_CHARS).unwrap_or_else(|| cut(host, SOURCE_CHARS).to_owned()),
            topic: [own.topic, wanted.topic.clone()]
                .into_iter()
                .find(|topic| !topic.is_empty())
                .unwrap_or_else(|| true_id.clone()),
            tags: if own.tags.is_empty() { wanted.tags.clone() } else { own.tags },
            content: item["content"].as_str().unwrap_or_default().to_owned(),
            created: text(item, &["created"], 41)
                .filter(|date| checks::is_date(date))
                .unwrap_or_else(|| now.to_string()),
            confidence: confidence.filter(|number| (0.0..=1.0).contains(number)).unwrap_or(UNKNOWN_CONFIDENCE),
        });
    }
    let entries = checks::distinct(entries, |entry| &entry.id);
    if let dropped @ 1.. = sent.len().saturating_sub(entries.len()) {
        amiss.push(format!("Entries that were dropped, as not asked for or unusable: {dropped}."));
    }
    (entries, Some(amiss.join(" ")).filter(|amiss| !amiss.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_list_is_found_among_other_members() {
        for answer in
            [json!({ "errors": [{}, {}], "notes": [], "knowledge": [{ "topic": "a" }] }), json!({ "topics": ["a"] })]
        {
            assert_eq!(label(&list(&answer).unwrap()[0]).topic, "a");
        }
    }

    #[test]
    fn whatever_a_host_sends_becomes_entries_that_our_own_host_would_take() {
        let mut random = fastrand::Rng::with_seed(10);
        let long = "あ".repeat(700);
        let odd = [
            json!(null),
            json!(7),
            json!(0.5),
            json!(""),
            json!("a\nb\u{202e}\u{e0041}"),
            json!(long),
            json!([[], 1, "x"]),
            json!({}),
        ];
        let asked = [Label { id: "abc".into(), ..Label::default() }];
        for _ in 0..500 {
            let mut item = json!({ "id": "abc", "content": "知識" });
            for field in ["source", "topic", "tags", "created", "confidence"] {
                item[field] = odd[random.usize(..odd.len())].clone();
            }
            let (offering, amiss) = entries(&json!({ "entries": [7, item] }), &asked, "http://host/", Time::ZERO);
            assert_eq!((offering.len(), amiss.is_some()), (1, true));
            checks::Proposal { from: "us".into(), offering, requesting: Vec::new() }.checked().unwrap();
        }
    }
}
