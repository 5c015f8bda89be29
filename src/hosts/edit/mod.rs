//! Adding our part to a host's config text, and taking it out, with all the rest left as it was written.

mod json;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use self::json::Json;

pub struct Edit {
    pub file: PathBuf,
    pub change: Change,
}

pub enum Change {
    /// The object at `path` gets these members.
    JsonServer {
        path: Vec<&'static str>,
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
        let mut json = Json(text.to_owned());
        match self {
            Change::JsonServer { path, members } => {
                let server = json.get(path)?;
                refuse_url(|key| server.get(key).is_some())?;
                merge(&mut json, path, &with_own_arguments(members, &server))?;
            }
            Change::JsonHooks { mark, entries, version } => {
                if let (Some(version), None) = (version, json.get(&[])?.get("version")) {
                    json.set(&["version"], &(*version).into())?;
                }
                for (event, entry) in entries {
                    if !json.get(&["hooks", event])?.as_array().is_some_and(|list| list.contains(entry)) {
                        remove_hooks(&mut json, event, mark)?;
                        json.push(&["hooks", event], entry)?;
                    }
                }
            }
            Change::TomlServer { command, forwarded } => return toml::with_server(text, command, forwarded),
            Change::OwnFile(own) => return Ok(own.clone()),
        }
        Ok(json.0)
    }

    /// The text without our part, and without whatever held nothing else.
    pub fn removed_from(&self, text: &str) -> Result<String> {
        let mut json = Json(text.to_owned());
        match self {
            Change::JsonServer { .. } | Change::TomlServer { .. } if self.server_program(text)?.is_none() => {}
            Change::JsonServer { path, .. } => {
                // The entry may be there twice.
                while program_of(&json.get(path)?).is_some() {
                    json.remove(path)?;
                }
            }
            Change::JsonHooks { mark, version, .. } => {
                for (event, _) in json.get(&["hooks"])?.as_object().into_iter().flatten() {
                    remove_hooks(&mut json, event, mark)?;
                }
                if json.0 != text && json.get(&[])? == serde_json::json!({ "version": version }) {
                    json.remove(&["version"])?;
                }
            }
            Change::TomlServer { .. } => return toml::without_server(text),
            Change::OwnFile(_) => return Ok(String::new()),
        }
        Ok(json.0)
    }

    /// The program that our server's entry runs, if this is such an entry and the text has it.
    pub fn server_program(&self, text: &str) -> Result<Option<String>> {
        match self {
            Change::JsonServer { path, .. } => Ok(program_of(&Json(text.to_owned()).get(path)?).map(str::to_owned)),
            Change::TomlServer { .. } => toml::program(text),
            Change::JsonHooks { .. } | Change::OwnFile(_) => Ok(None),
        }
    }
}

/// A host refuses its whole file if an entry has both a URL and a command.
fn refuse_url(has: impl Fn(&str) -> bool) -> Result<()> {
    ensure!(!has("url") && !has("httpUrl"), "its kizuna entry is for a URL. Rename or remove that entry first");
    Ok(())
}

/// If so, its arguments, such as `--as NAME`, are the user's. Those of `npx` and the like must go.
fn is_kizuna(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "kizuna")
}

fn program_of(server: &Value) -> Option<&str> {
    server["command"].as_str().or(server["command"][0].as_str())
}

fn with_own_arguments(members: &Value, server: &Value) -> Value {
    let mut members = members.clone();
    if program_of(server).is_some_and(is_kizuna) {
        match (members["command"].as_array_mut(), server["command"].as_array()) {
            (Some(command), Some(own)) => command.extend_from_slice(&own[1..]),
            (None, _) if server["args"].is_array() => members["args"] = server["args"].clone(),
            _ => {}
        }
    }
    members
}

fn merge(json: &mut Json, path: &[&str], value: &Value) -> Result<()> {
    match (json.get(path)?, value) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().try_for_each(|(key, value)| merge(json, &[path, &[key]].concat(), value))
        }
        // We would only forward a variable that the user has set outright.
        (Value::String(_), Value::String(ours)) if ours.starts_with('$') => Ok(()),
        _ => json.set(path, value),
    }
}

/// An event lists hooks, or groups of them. A group goes only if all of it is ours.
fn remove_hooks(json: &mut Json, event: &str, mark: &str) -> Result<()> {
    let is_ours = |hook: &Value| {
        hook["command"].as_str().is_some_and(|command| command.contains("kizuna") && command.contains(mark))
    };
    // Last first, so that the numbers hold.
    let numbered = |list: &Value| {
        let items = list.as_array().into_iter().flatten().cloned().enumerate();
        items.map(|(number, item)| (number.to_string(), item)).collect::<Vec<_>>().into_iter().rev()
    };
    for (number, entry) in numbered(&json.get(&["hooks", event])?) {
        let (ours, others): (Vec<_>, Vec<_>) = numbered(&entry["hooks"]).partition(|(_, hook)| is_ours(hook));
        if is_ours(&entry) || (!ours.is_empty() && others.is_empty()) {
            json.remove(&["hooks", event, &number])?;
        } else {
            ours.iter().try_for_each(|(inner, _)| json.remove(&["hooks", event, &number, "hooks", inner]))?;
        }
    }
    Ok(())
}
