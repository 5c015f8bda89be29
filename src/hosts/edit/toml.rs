//! `[mcp_servers.kizuna]` in a TOML config.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::{is_kizuna, refuse_url};

pub fn program(text: &str) -> Result<Option<String>> {
    let document: DocumentMut = text.parse()?;
    let command =
        ["mcp_servers", "kizuna", "command"].iter().try_fold(document.as_item(), |parent, key| parent.get(key));
    Ok(command.and_then(Item::as_str).map(str::to_owned))
}

pub fn with_server(text: &str, command: &str, forwarded: &[&str]) -> Result<String> {
    edit(text, |document| add_server(document, command, forwarded))
}

pub fn without_server(text: &str) -> Result<String> {
    edit(text, |document| {
        // A parent that we made is implicit, and so is not written once it is empty.
        if let Some(servers) = document.get_mut("mcp_servers").and_then(Item::as_table_like_mut) {
            servers.remove("kizuna");
        }
        Ok(())
    })
}

/// The editor ends every line with LF and gathers scattered dotted keys, so only the lines that it changed are taken.
fn edit(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let lacks_ending = !text.is_empty() && !text.ends_with(['\r', '\n']);
    let ended = if lacks_ending { format!("{text}{}", ending_of(text)) } else { text.to_owned() };
    let mut document: DocumentMut = ended.parse()?;
    let before = document.to_string();
    change(&mut document)?;
    let after = document.to_string();
    if after == before {
        return Ok(text.to_owned());
    }
    let edited = splices(&ended, &before, &after)
        .find(|spliced| spliced.parse::<DocumentMut>().is_ok_and(|read| read.to_string() == after))
        .unwrap_or_else(|| after.clone());
    Ok(if lacks_ending { edited.trim_end_matches(['\r', '\n']).to_owned() } else { edited })
}

fn ending_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// `text` with the change from `before` to `after`: at the same line, or else wherever the old lines are.
fn splices<'a>(text: &'a str, before: &'a str, after: &'a str) -> impl Iterator<Item = String> {
    let own: Vec<_> = text.split_inclusive('\n').collect();
    let [old, new] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let above = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let below = old[above..].iter().rev().zip(new[above..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (count, first_old) = (old.len() - below - above, old.get(above).copied());
    let moved = text.lines().enumerate().filter(move |(_, line)| count > 0 && Some(*line) == first_old);
    std::iter::once(above).chain(moved.map(|(start, _)| start)).filter_map(move |start| {
        let replaced = own.get(start..start + count)?;
        let ending = ending_of(replaced.first().unwrap_or(&text));
        let changed: String = new[above..new.len() - below].iter().flat_map(|line| [*line, ending]).collect();
        Some(own[..start].concat() + &changed + &own[start + count..].concat())
    })
}

fn add_server(document: &mut DocumentMut, command: &str, forwarded: &[&str]) -> Result<()> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document.entry("mcp_servers").or_insert(Item::Table(implicit));
    let empty =
        if servers.is_inline_table() { toml_edit::value(toml_edit::InlineTable::new()) } else { toml_edit::table() };
    let server =
        servers.as_table_like_mut().context("its mcp_servers is not a table")?.entry("kizuna").or_insert(empty);
    let server = server.as_table_like_mut().context("its mcp_servers.kizuna is not a table")?;
    refuse_url(|key| server.contains_key(key))?;
    let program = server.get("command").and_then(Item::as_str);
    if program != Some(command) {
        if !program.is_some_and(is_kizuna) {
            server.remove("args");
        }
        server.insert("command", toml_edit::value(command));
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
