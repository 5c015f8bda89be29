//! Adding our part to a host's config text, and taking it out, with all the rest left as it was written.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table};

pub struct Edit {
    pub file: PathBuf,
    pub change: Change,
}

pub enum Change {
    /// The object at `path` gets these members.
    JsonServer {
        path: Vec<String>,
        members: Value,
    },
    /// Each event under `hooks` gets its entry. A hook is ours if its command holds `mark`.
    JsonHooks {
        mark: String,
        entries: Vec<(&'static str, Value)>,
        version: Option<u8>,
    },
    /// `[mcp_servers.kizuna]`
    TomlServer {
        command: String,
        forwarded: &'static [&'static str],
    },
    OwnFile(String),
}

impl Change {
    /// The text with our part in it. An empty text stands for no file.
    pub fn added_to(&self, text: &str) -> Result<String> {
        match self {
            Change::JsonServer { path, members } => edit_json(text, |root| {
                merge(&path.iter().try_fold(root.clone(), |parent, key| object_in(&parent, key))?, members)
            }),
            Change::JsonHooks { mark, entries, version } => edit_json(text, |root| {
                if let (Some(version), None) = (version, root.get("version")) {
                    root.append("version", input(&(*version).into()));
                }
                let hooks = object_in(root, "hooks")?;
                for (event, entry) in entries {
                    let list =
                        hooks.array_value_or_create(event).with_context(|| format!("hooks.{event} is not a list"))?;
                    if !list.elements().iter().any(|element| element.to_serde_value().as_ref() == Some(entry)) {
                        list.elements().into_iter().for_each(|element| _ = remove_ours(element, mark));
                        list.append(input(entry));
                    }
                }
                Ok(())
            }),
            Change::TomlServer { command, forwarded } => {
                edit_toml(text, |document| add_toml_server(document, command, forwarded))
            }
            Change::OwnFile(own) => Ok(own.clone()),
        }
    }

    /// The text without our part, and without whatever held nothing else.
    pub fn removed_from(&self, text: &str) -> Result<String> {
        let left = match self {
            _ if text.trim().is_empty() => return Ok(text.to_owned()),
            Change::JsonServer { path, .. } => edit_json(text, |root| Ok(_ = remove_path(root, path)))?,
            Change::JsonHooks { mark, version, .. } => edit_json(text, |root| {
                for event in root.object_value("hooks").iter().flat_map(CstObject::properties) {
                    let (Some(list), Some(name)) = (event.value().and_then(|value| value.as_array()), event.name())
                    else {
                        continue;
                    };
                    if list
                        .elements()
                        .into_iter()
                        .map(|element| remove_ours(element, mark))
                        .filter(|removed| *removed)
                        .count()
                        > 0
                        && list.elements().is_empty()
                    {
                        remove_path(root, &["hooks".to_owned(), name.decoded_value()?]);
                    }
                }
                root.get("version")
                    .filter(|_| version.is_some() && root.properties().len() == 1)
                    .into_iter()
                    .for_each(|alone| alone.remove());
                Ok(())
            })?,
            Change::TomlServer { .. } => edit_toml(text, |document| {
                let servers = document.get_mut("mcp_servers").and_then(Item::as_table_like_mut);
                if servers.is_some_and(|servers| servers.remove("kizuna").is_some() && servers.is_empty()) {
                    document.remove("mcp_servers");
                }
                Ok(())
            })?,
            Change::OwnFile(_) => String::new(),
        };
        Ok(if left != text && left.chars().all(|c| c.is_whitespace() || "{}".contains(c)) {
            String::new()
        } else {
            left
        })
    }

    /// The program that our server's entry runs, if this is such an entry and the text has it.
    pub fn server_program(&self, text: &str) -> Result<Option<String>> {
        Ok(match self {
            Change::JsonServer { path, .. } => {
                let root = parse_json(text)?.to_serde_value().unwrap_or_default();
                let command = &path.iter().fold(&root, |parent, key| &parent[key])["command"];
                command.as_str().or(command[0].as_str()).map(str::to_owned)
            }
            Change::TomlServer { .. } => {
                let document: DocumentMut = text.parse()?;
                ["mcp_servers", "kizuna", "command"]
                    .iter()
                    .try_fold(document.as_item(), |parent, key| parent.get(key))
                    .and_then(Item::as_str)
                    .map(str::to_owned)
            }
            Change::JsonHooks { .. } | Change::OwnFile(_) => None,
        })
    }
}

/// Comments, trailing commas and bare keys are all accepted, as some host accepts each.
fn parse_json(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text, &jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() })?)
}

pub fn read_lenient_json(file: &Path) -> Result<Value> {
    let read =
        || anyhow::Ok(parse_json(&crate::files::decode(&std::fs::read(file)?)?)?.to_serde_value().unwrap_or_default());
    read().with_context(|| format!("cannot read {}", file.display()))
}

fn edit_json(text: &str, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let root = parse_json(text)?;
    change(&root.object_value_or_create().context("it is not a JSON object")?)?;
    Ok(root.to_string())
}

fn object_in(parent: &CstObject, key: &str) -> Result<CstObject> {
    parent.object_value_or_create(key).with_context(|| format!("its {key:?} is not an object"))
}

fn merge(object: &CstObject, members: &Value) -> Result<()> {
    for (key, value) in members.as_object().into_iter().flatten() {
        match object.get(key) {
            None => drop(object.append(key, input(value))),
            // A variable that the user has set in our entry is theirs.
            Some(_) if value.is_object() => {
                let inner = object_in(object, key)?;
                let missing = value.as_object().into_iter().flatten().filter(|(name, _)| inner.get(name).is_none());
                merge(&inner, &missing.map(|(name, value)| (name.clone(), value.clone())).collect())?;
            }
            Some(member) if member.value().and_then(|own| own.to_serde_value()).as_ref() != Some(value) => {
                member.set_value(input(value))
            }
            Some(_) => {}
        }
    }
    Ok(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// Removes the member at `path`, and each parent that this empties. False if there is none.
fn remove_path(object: &CstObject, path: &[String]) -> bool {
    let Some((member, rest)) = path.split_first().and_then(|(key, rest)| Some((object.get(key)?, rest))) else {
        return false;
    };
    let inner = member.value().and_then(|value| value.as_object());
    let found = rest.is_empty() || inner.as_ref().is_some_and(|inner| remove_path(inner, rest));
    // One that still holds a comment stays.
    if rest.is_empty()
        || (found && inner.is_some_and(|inner| inner.properties().is_empty() && !inner.to_string().contains('/')))
    {
        member.remove();
    }
    found
}

/// Removes a hook of ours, or ours from a group of hooks. True if it found any.
fn remove_ours(entry: CstNode, mark: &str) -> bool {
    let is_ours = |hook: &CstNode| {
        hook.to_serde_value().is_some_and(|hook| {
            hook["command"].as_str().is_some_and(|command| command.contains("kizuna") && command.contains(mark))
        })
    };
    let group = entry
        .as_object()
        .and_then(|entry| entry.array_value("hooks"))
        .map_or_else(|| vec![entry.clone()], |hooks| hooks.elements());
    let (ours, others): (Vec<_>, Vec<_>) = group.into_iter().partition(is_ours);
    let found = !ours.is_empty();
    if found && others.is_empty() {
        entry.remove()
    } else {
        ours.into_iter().for_each(CstNode::remove)
    }
    found
}

fn edit_toml(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let before = document.to_string();
    change(&mut document)?;
    Ok(match document.to_string() {
        after if after == before => text.to_owned(),
        // The editor writes every line ending as LF.
        after if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        after => after,
    })
}

fn add_toml_server(document: &mut DocumentMut, command: &str, forwarded: &[&str]) -> Result<()> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document.entry("mcp_servers").or_insert(Item::Table(implicit));
    let empty =
        if servers.is_inline_table() { toml_edit::value(toml_edit::InlineTable::new()) } else { toml_edit::table() };
    let server =
        servers.as_table_like_mut().context("its mcp_servers is not a table")?.entry("kizuna").or_insert(empty);
    let server = server.as_table_like_mut().context("its mcp_servers.kizuna is not a table")?;
    if server.get("command").and_then(Item::as_str) != Some(command) {
        server.insert("command", toml_edit::value(command));
        server.remove("args");
    }
    let names = server
        .entry("env_vars")
        .or_insert(toml_edit::value(Array::new()))
        .as_array_mut()
        .context("its mcp_servers.kizuna.env_vars is not a list")?;
    for name in forwarded {
        if !names.iter().any(|own| own.as_str() == Some(name)) {
            names.push(*name);
        }
    }
    Ok(())
}
