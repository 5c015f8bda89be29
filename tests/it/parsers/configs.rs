//! The input is a host's config, which gets each kind of edit that `kizuna setup` makes.
//!
//! Few random texts parse. So after a leading `@` or `%`, each byte chooses the next piece of a JSON or a TOML config.

use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};
use kizuna::hosts::edit::Change;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};
use toml_parser::lexer::TokenKind;

const PROGRAM: &str = "/bin/kizuna";
const MARK: &str = " hook host";

const JSON_GAPS: [&str; 9] = ["", " ", "\n", "\n  ", "\r\n\t", " // c\n", "/* c */", "\n  // c\r\n", "// c\r"];
const JSON_KEYS: [&str; 7] =
    ["\"a\":", "\"mcpServers\": ", "mcp: ", "'servers':", "\"hooks\": ", "\"Stop\": ", "\"kizuna\": "];
const JSON_VALUES: [&str; 6] = ["1", "{", "[", "{", r#"{"command": "x"}"#, r#"{"command": "kizuna hook host"}"#];
const TOML_LINES: [&str; 17] = [
    "\n",
    "# c\n",
    "  # c\r\n",
    "a = 1",
    "b.x = 1\n",
    "c = '''\r\n\n'''\n",
    "b . 'y' = [\n1, # c\n]\r\n",
    "command = 'kizuna'\n",
    "kizuna.command = 'x'\n",
    "mcp_servers.other.command = 'x'\n",
    "mcp_servers = { other = 1 }",
    "[mcp_servers]",
    "[mcp_servers.other]\n",
    "[ \"mcp_servers\".last ]\r\n",
    "[mcp_servers.kizuna]\n",
    "[tui]\n",
    "[[list]]\n",
];

/// What a config holds, as its host would read it.
#[derive(Debug)]
struct Config {
    value: Value,
    comments: Vec<String>,
}

pub fn check(input: &str) {
    let choices = &mut input.bytes().skip(1).map(usize::from);
    let text: &String = &match input.chars().next() {
        Some('@') => json_from(choices, 0),
        Some('%') => choices.map(|choice| TOML_LINES[choice % TOML_LINES.len()]).collect(),
        // Setup sets a byte order mark aside before it edits.
        _ => input.trim_start_matches('\u{feff}').to_owned(),
    };
    let server = |path| Change::JsonServer { path, members: json!({ "command": PROGRAM, "args": [] }) };
    let hook = json!({ "hooks": [{ "command": format!("{PROGRAM}{MARK}") }] });
    let entries = vec![("Start", hook.clone()), ("Stop", hook)];
    check_change(text, &server(vec!["mcpServers", "kizuna"]), read_json);
    check_change(text, &server(vec!["mcp", "servers", "kizuna"]), read_json);
    check_change(text, &Change::JsonHooks { mark: MARK.to_owned(), entries, version: None }, read_json);
    check_change(text, &Change::TomlServer { command: PROGRAM.to_owned(), forwarded: &["KIZUNA_HOME"] }, read_toml);
}

fn check_change(text: &str, change: &Change, read: fn(&str) -> Option<Config>) {
    let Some(before) = read(text) else {
        assert!(change.added_to(text).is_err() && change.removed_from(text).is_err(), "a broken file is refused");
        return;
    };
    let has_ours = before.value.to_string().contains("kizuna");
    let keeps_the_rest = |edited: &str| {
        let after = read(edited).unwrap_or_else(|| panic!("{text:?} no longer parses as {edited:?}"));
        assert_eq!(theirs(&after.value), theirs(&before.value), "{text:?} became {edited:?}");
        // Comments inside our own entry go with it.
        assert!(has_ours || after.comments == before.comments, "a comment of {text:?} changed in {edited:?}");
        let is_strict = |text| serde_json::from_str::<Value>(text).is_ok();
        let is_json = !matches!(change, Change::TomlServer { .. });
        assert!(!is_json || !is_strict(text) || is_strict(edited) || edited.is_empty(), "not plain JSON: {edited:?}");
        after.value
    };

    let removed = change.removed_from(text).unwrap();
    keeps_the_rest(&removed);
    assert!(has_ours || removed == text, "there was nothing to remove, yet it became {removed:?}");
    assert_eq!(change.removed_from(&removed).unwrap(), removed, "a second removal changes nothing");

    let Ok(added) = change.added_to(text) else { return };
    assert!(keeps_the_rest(&added).to_string().contains(PROGRAM), "our entry is missing from {added:?}");
    assert_eq!(change.added_to(&added).unwrap(), added, "a second setup of {text:?} changes nothing");

    let restored = change.removed_from(&added).unwrap();
    let left = keeps_the_rest(&restored);
    // A parent that was empty before goes with our entry, since nothing says who made it.
    if !has_ours && theirs(&before.value) == before.value && !before.value.is_null() {
        assert_eq!(left, before.value);
        assert_eq!(restored, text, "by way of {added:?}");
    }
}

/// The value without our entries, and without any object or list that is then empty.
fn theirs(value: &Value) -> Value {
    let is_ours = |hook: &Value| {
        hook["command"].as_str().is_some_and(|command| command.contains("kizuna") && command.contains(MARK))
    };
    // A group that holds only our hooks is ours, whatever else it says.
    let is_our_group =
        |group: &Value| group["hooks"].as_array().is_some_and(|hooks| !hooks.is_empty() && hooks.iter().all(is_ours));
    let kept = |inner: &Value| Some(theirs(inner)).filter(|kept| !kept.is_null());
    let rest: Value = match value {
        Value::Object(members) => members
            .iter()
            .filter(|(key, _)| *key != "kizuna")
            .filter_map(|(key, member)| Some((key.clone(), kept(member)?)))
            .collect(),
        Value::Array(items) => {
            items.iter().filter(|item| !is_ours(item) && !is_our_group(item)).filter_map(kept).collect()
        }
        other => other.clone(),
    };
    if rest == json!({}) || rest == json!([]) { Value::Null } else { rest }
}

fn json_from(choices: &mut dyn Iterator<Item = usize>, depth: usize) -> String {
    let pick = |choices: &mut dyn Iterator<Item = usize>, from: &[&'static str]| {
        from[choices.next().unwrap_or_default() % from.len()]
    };
    let (mut text, close) = match if depth == 0 { "{" } else { pick(choices, &JSON_VALUES) } {
        "{" => ("{".to_owned(), "}"),
        "[" => ("[".to_owned(), "]"),
        whole => return whole.to_owned(),
    };
    text += pick(choices, &JSON_GAPS);
    for left in (0..choices.next().unwrap_or_default() % 4).rev() {
        text += if close == "}" { pick(choices, &JSON_KEYS) } else { "" };
        text += &json_from(choices, depth + 1);
        text += pick(choices, &JSON_GAPS);
        text += if left > 0 { "," } else { pick(choices, &["", ","]) };
        text += pick(choices, &JSON_GAPS);
    }
    text + close
}

fn read_json(text: &str) -> Option<Config> {
    let collect = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
    let options = ParseOptions { allow_missing_commas: false, ..Default::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &collect, &options).ok()?;
    let pieces = parsed.tokens?.into_iter().map(|token| &text[token.range.start..token.range.end]);
    let comments = pieces.filter(|piece| piece.starts_with('/')).map(|piece| piece.trim_end().to_owned()).collect();
    Some(Config { value: parsed.value.map_or(Value::Null, Value::from), comments })
}

fn read_toml(text: &str) -> Option<Config> {
    let value = toml_as_json(text.parse::<DocumentMut>().ok()?.as_item());
    let tokens = toml_parser::Source::new(text).lex().filter(|token| token.kind() == TokenKind::Comment);
    let comments = tokens.map(|token| text[token.span().start()..token.span().end()].to_owned()).collect();
    Some(Config { value, comments })
}

fn toml_as_json(item: &Item) -> Value {
    match (item.as_table_like(), item.as_array_of_tables()) {
        (Some(table), _) => table.iter().map(|(key, member)| (key, toml_as_json(member))).collect(),
        (_, Some(tables)) => tables.iter().map(|table| toml_as_json(&Item::Table(table.clone()))).collect(),
        _ => match item.as_array() {
            Some(items) => items.iter().map(|inner| toml_as_json(&inner.into())).collect(),
            None => item.as_str().map_or_else(|| json!({ "written as": bare(item) }), Value::from),
        },
    }
}

fn bare(item: &Item) -> String {
    item.as_value().unwrap().clone().decorated("", "").to_string()
}
