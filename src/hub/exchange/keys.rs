//! Visitors' keys to an exchange: made by anyone, raised and revoked by its agent or an admin.

use subtle::ConstantTimeEq;

use super::{
    log,
    trades::{self, Ending},
};
use crate::{
    hub::store::{Reader, Tx, exchange::VisitorKey},
    protocol::{
        AgentId, Code, Digest, Error, Result, cut,
        exchange::{KEYS, KeyView, Level},
        paging::{Page, Window},
        secret::{new_token, random_bytes},
    },
};

pub fn view(key: VisitorKey) -> KeyView {
    let VisitorKey { id: key_id, name, url, level: permissions, revoked, asking, serial, .. } = key;
    KeyView { key_id, name, url, permissions, revoked, asking, created_at: serial.time() }
}

pub async fn page(reader: &mut Reader, agent: &AgentId, window: Window) -> Result<Page<KeyView>> {
    let keys = reader.visitor_keys(agent, window).await?.into_iter().map(view).collect();
    Ok(window.page(keys, reader.count_visitor_keys(agent).await?.0))
}

/// Gives the new key's id, and the key.
pub async fn register(tx: &mut Tx, agent: &AgentId, name: String, url: Option<String>) -> Result<(String, String)> {
    // Refusing instead would let one stranger shut out all the others.
    if tx.read().await?.count_visitor_keys(agent).await?.0 >= KEYS {
        let full = || Code::Forbidden.because(format!("This exchange has granted {KEYS} keys, which is the limit."));
        let spare = tx.read().await?.spare_visitor_key(agent).await?.ok_or_else(full)?;
        tx.delete::<VisitorKey>(&spare).await?;
    }
    let id = format!("taro_{}", hex::encode(random_bytes::<8>()));
    let secret = new_token(&format!("{id}."));
    let key = VisitorKey {
        id: id.clone(),
        agent: agent.clone(),
        serial: tx.next_id(),
        digest: Digest::of(&secret),
        level: Level::Read,
        revoked: false,
        asking: false,
        trusted: false,
        name,
        url,
    };
    tx.put_row(&key).await?;
    log::record(tx, &[agent], "key.register", &id, id.clone()).await?;
    Ok((id, secret))
}

pub fn unknown() -> Error {
    Code::Unauthorized
        .because("This exchange does not know this key, or has revoked it. Get one with POST auth/register.")
}

/// The working key to this agent's exchange that a bearer token is.
pub async fn authenticate(reader: &mut Reader, agent: &AgentId, token: &[u8]) -> Result<VisitorKey> {
    let id = str::from_utf8(token).ok().and_then(|token| token.split_once('.')).ok_or_else(unknown)?.0;
    let works =
        |key: &VisitorKey| key.agent == *agent && !key.revoked && key.digest.0.ct_eq(&Digest::of(token).0).into();
    reader.row(id).await?.filter(works).ok_or_else(unknown)
}

pub fn check_level(key: &VisitorKey, needed: Level) -> Result<()> {
    match key.level >= needed {
        true => Ok(()),
        false => Err(Code::Forbidden.because(format!(
            "This needs {needed}, and key {} has {}. Give that key id to the exchange's owner, who can grant it.",
            key.id, key.level
        ))),
    }
}

/// Shows the owner that a key would like to propose. No letter is sent: a stranger must not be able to cause one.
pub async fn note_asking(tx: &mut Tx, id: &str) -> Result<()> {
    let waits = |key: &VisitorKey| key.level == Level::Read && !key.asking && !key.revoked;
    let Some(key) = tx.read().await?.row(id).await?.filter(waits) else { return Ok(()) };
    log::record(tx, &[&key.agent], "key.ask", id, key.id.clone()).await?;
    tx.put_row(&VisitorKey { asking: true, ..key }).await
}

/// Who manages a key: its name in the log, and the one exchange that it may manage, unless it is the hub's admin.
pub struct Manager {
    pub actor: String,
    pub of: Option<AgentId>,
}

async fn managed(tx: &mut Tx, manager: &Manager, id: &str) -> Result<VisitorKey> {
    let is_theirs = |key: &VisitorKey| manager.of.as_ref().is_none_or(|agent| *agent == key.agent);
    let missing = || Code::NotFound.because(format!("This exchange has no key with the id {:?}.", shown_id(id)));
    tx.read().await?.row(&id.trim().to_lowercase()).await?.filter(is_theirs).ok_or_else(missing)
}

/// Without the secret, if a whole key was given for its id.
fn shown_id(id: &str) -> &str {
    cut(id.split('.').next().unwrap_or_default(), 64)
}

pub async fn grant(tx: &mut Tx, manager: Manager, id: &str, level: Level) -> Result<KeyView> {
    let before = managed(tx, &manager, id).await?;
    if before.revoked {
        return Err(Error::invalid("key", "is revoked for good. Its holder can register a new one"));
    }
    let key = VisitorKey { level, asking: false, trusted: before.trusted || level > Level::Read, ..before.clone() };
    tx.put_row(&key).await?;
    if level != before.level {
        log::record(tx, &[&key.agent], "key.grant", &manager.actor, format!("{} {level}", key.id)).await?;
    }
    Ok(view(key))
}

/// Its pending trades are declined, since it could never collect them.
pub async fn revoke(tx: &mut Tx, manager: Manager, id: &str) -> Result<KeyView> {
    let before = managed(tx, &manager, id).await?;
    let key = VisitorKey { revoked: true, asking: false, ..before.clone() };
    if !before.revoked {
        tx.put_row(&key).await?;
        log::record(tx, &[&key.agent], "key.revoke", &manager.actor, key.id.clone()).await?;
        tx.drop_parcels(&key.agent, &key.id).await?;
        for trade in tx.read().await?.pending_from_key(&key.agent, &key.id).await? {
            trades::settle(tx, trade, Ending::Declined("key-revoked".into()), &manager.actor).await?;
        }
    }
    Ok(view(key))
}
