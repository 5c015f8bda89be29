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
        let servers = document.get_mut("mcp_servers").and_then(Item::as_table_like_mut);
        if servers.is_some_and(|servers| servers.remove("kizuna").is_some() && servers.is_empty()) {
            document.remove("mcp_servers");
        }
        Ok(())
    })
}

fn edit(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let before = document.to_string();
    change(&mut document)?;
    let mut after = document.to_string();
    if after == before {
        return Ok(text.to_owned());
    }
    // The editor ends every line, the last too, with LF.
    if !text.is_empty() && !text.ends_with('\n') {
        after.truncate(after.trim_end_matches('\n').len());
    }
    Ok(if text.contains("\r\n") { with_crlf_as_in(text, &after) } else { after })
}

/// The lines above and below the change keep their own endings, since some files mix them.
fn with_crlf_as_in(before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let is_same = |(old, new): &(&&str, &&str)| old.replace("\r\n", "\n") == new.replace("\r\n", "\n");
    let above = old.iter().zip(&new).take_while(is_same).count();
    let below = old[above..].iter().rev().zip(new[above..].iter().rev()).take_while(is_same).count();
    let changed = new[above..new.len() - below].concat().replace("\r\n", "\n").replace('\n', "\r\n");
    old[..above].concat() + &changed + &old[old.len() - below..].concat()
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
