//! Editing JSON with comments by splicing its text, so that a removal is the exact inverse of an addition.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use jsonc_parser::{CollectOptions, ParseOptions, ParseResult, ast, common::Ranged, tokens::Token};
use serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter};

/// Either ends a `//` comment.
const BREAKS: [char; 2] = ['\n', '\r'];

/// In a path, a list's items go by their numbers.
pub struct Json(pub String);

/// An object or a list, as places in the text.
struct Container {
    /// Between its brackets.
    inside: Range<usize>,
    /// Each with the comma that follows it.
    items: Vec<(Range<usize>, Option<usize>)>,
}

impl Json {
    /// Comments, trailing commas and bare keys are all accepted, as some host accepts each.
    fn parse(&self) -> Result<ParseResult<'_>> {
        let options = ParseOptions { allow_missing_commas: false, ..Default::default() };
        Ok(jsonc_parser::parse_to_ast(&self.0, &CollectOptions { tokens: true, ..Default::default() }, &options)?)
    }

    /// Null if there is nothing there.
    pub fn get(&self, path: &[&str]) -> Result<Value> {
        Ok(find(&self.parse()?, path).cloned().map_or(Value::Null, Value::from))
    }

    /// Makes any objects that are missing on the way.
    pub fn set(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let parsed = self.parse()?;
        match (find(&parsed, path), path.split_last()) {
            (Some(old), _) if Value::from(old.clone()) == *value => {}
            (Some(old), _) => self.0.replace_range(span(old), &value.to_string()),
            (None, None) => {
                let gap = if self.0.is_empty() || self.0.ends_with('\n') { "" } else { "\n" };
                self.0 += &format!("{gap}{value:#}\n").replace('\n', self.newline());
            }
            (None, Some((key, parent))) => match find(&parsed, parent) {
                None => self.set(parent, &json!({ *key: value }))?,
                Some(object @ ast::Value::Object(_)) => self.append(container(&parsed, object), Some(key), value)?,
                Some(_) if parent.is_empty() => bail!("it is not a JSON object"),
                Some(_) => bail!("its {} is not an object", parent.join(".")),
            },
        }
        Ok(())
    }

    pub fn push(&mut self, path: &[&str], value: &Value) -> Result<()> {
        let parsed = self.parse()?;
        match find(&parsed, path) {
            None => self.set(path, &json!([value])),
            Some(list @ ast::Value::Array(_)) => self.append(container(&parsed, list), None, value),
            Some(_) => bail!("its {} is not a list", path.join(".")),
        }
    }

    /// Also removes each parent that this leaves with neither members nor comments.
    pub fn remove(&mut self, path: &[&str]) -> Result<()> {
        let (parsed, Some((key, parent))) = (self.parse()?, path.split_last()) else {
            // A file that held nothing else.
            if self.0.trim_matches(|c: char| c.is_whitespace() || "{}".contains(c)).is_empty() {
                self.0.clear();
            }
            return Ok(());
        };
        let Some((node, (index, _))) = find(&parsed, parent).and_then(|node| Some((node, child(node, key)?))) else {
            return Ok(());
        };
        let Container { inside, items } = container(&parsed, node);
        // Without the parent, an earlier member of its name would count.
        let parent_hides_another = parent.split_last().is_some_and(|(key, above)| {
            let members = find(&parsed, above).and_then(ast::Value::as_object).map(|object| &object.properties);
            members.into_iter().flatten().filter(|member| member.name.as_str() == *key).count() > 1
        });
        let ((item, own_comma), length) = (items[index].clone(), self.0.len());
        own_comma.into_iter().for_each(|comma| _ = self.0.remove(comma));
        // The line break before it stays if more follows, which could otherwise land in a comment.
        let (before, rest) = (&self.0[..item.start], self.0[item.end..].split(BREAKS).next().unwrap_or_default());
        let start = before.trim_end().len();
        let keeps_break = before[start..].contains(BREAKS) && !rest.trim().is_empty();
        self.0.replace_range(if keeps_break { item.start } else { start }..item.end, "");
        if let (None, Some((_, Some(comma)))) = (own_comma, items[..index].last()) {
            self.0.remove(*comma);
        }
        let is_empty = self.0[inside.start..inside.end + self.0.len() - length].trim().is_empty();
        if is_empty && !parent_hides_another { self.remove(parent) } else { Ok(()) }
    }

    /// On a line of its own if its neighbours are, and indented as they are.
    fn append(&mut self, Container { inside, items }: Container, key: Option<&str>, value: &Value) -> Result<()> {
        let (text, newline) = (&self.0, self.newline());
        let key = key.map(|key| format!("{}: ", json!(key))).unwrap_or_default();
        let end = inside.start + text[inside.clone()].trim_end().len();
        let (closes_below, is_blank) = (text[end..inside.end].contains(BREAKS), end == inside.start);
        let unit = text.lines().map(margin).find(|margin| margin.len() > 1 || *margin == "\t").unwrap_or("  ");
        let margin_at = |at: usize| margin(text[..at].rsplit('\n').next().unwrap_or_default());
        let indent =
            items.last().map_or(margin_at(inside.start).to_owned() + unit, |(last, _)| margin_at(last.start).into());

        let mut pretty = Vec::new();
        let formatter = PrettyFormatter::with_indent(unit.as_bytes());
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut pretty, formatter))?;
        let pretty = String::from_utf8(pretty).context("JSON is UTF-8")?;
        let mut item = match closes_below || is_blank {
            true => format!("\n{key}{pretty}").replace('\n', &format!("{newline}{indent}")),
            false => format!(" {key}{value}"),
        };
        if is_blank && !closes_below {
            item += &format!("{newline}{}", margin_at(inside.start));
        }
        self.0.insert_str(end, &item);
        match items.last() {
            Some((_, Some(_trailing_comma))) => self.0.insert(end + item.len(), ','),
            Some((last, None)) => self.0.insert(last.end, ','),
            None => {}
        }
        Ok(())
    }

    fn newline(&self) -> &'static str {
        if self.0.contains("\r\n") { "\r\n" } else { "\n" }
    }
}

fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

/// Of a key that is repeated, the last counts, as in the hosts.
fn child<'a, 'b>(node: &'a ast::Value<'b>, key: &str) -> Option<(usize, &'a ast::Value<'b>)> {
    match node {
        ast::Value::Object(object) => {
            let index = object.properties.iter().rposition(|member| member.name.as_str() == key)?;
            Some((index, &object.properties[index].value))
        }
        ast::Value::Array(list) => list.elements.iter().enumerate().nth(key.parse().ok()?),
        _ => None,
    }
}

fn find<'a, 'b>(parsed: &'a ParseResult<'b>, path: &[&str]) -> Option<&'a ast::Value<'b>> {
    path.iter().try_fold(parsed.value.as_ref()?, |node, key| Some(child(node, key)?.1))
}

fn container(parsed: &ParseResult, node: &ast::Value) -> Container {
    let spans: Vec<_> = match node {
        ast::Value::Object(object) => object.properties.iter().map(span).collect(),
        ast::Value::Array(list) => list.elements.iter().map(span).collect(),
        _ => Vec::new(),
    };
    let tokens = parsed.tokens.as_deref().unwrap_or_default();
    let with_comma = |item: Range<usize>| {
        let next = tokens.get(tokens.partition_point(|token| token.start() < item.end));
        (item, next.filter(|next| next.token == Token::Comma).map(Ranged::start))
    };
    Container { inside: node.start() + 1..node.end() - 1, items: spans.into_iter().map(with_comma).collect() }
}
