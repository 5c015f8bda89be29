//! Making and ending invites, enroll tokens and homes.

use std::time::Duration;

use super::{agent_called, directory, reach};
use crate::{
    db::Json,
    hub::store::{Home, Invite, Tx, audit::Entry},
    protocol::{
        AgentId, Code, Digest, Error, Result, Time,
        ids::random_id,
        joining::{Draft, InviteIn},
        limits, names,
        time::{DAY, HOUR},
    },
};

const MAX_USES: u32 = 100_000;

pub async fn invite(tx: &mut Tx, token: Digest, input: InviteIn) -> Result<Invite> {
    let (uses, ttl) = (input.uses.unwrap_or(1), input.ttl_seconds.map_or(HOUR * 3, Duration::from_secs));
    if !(1..=MAX_USES).contains(&uses) || (uses > 1 && input.rekeys.is_some()) {
        return Err(Error::invalid(
            "uses",
            format!("must be from 1 to {MAX_USES}, and 1 for an invite that is for one agent"),
        ));
    }
    if ttl.is_zero() || ttl > DAY * 366 {
        return Err(Error::invalid("ttl_seconds", "must be from one second to a year"));
    }
    let rekeys = match &input.rekeys {
        Some(name) => Some(agent_called(tx, name).await?.id.clone()),
        None => None,
    };
    issue(tx, Invite { uses_left: uses.into(), rekeys, ..single_use(tx, token, ttl) }).await
}

/// A token that makes one agent from `draft`. `guest` if a stranger asked for it.
pub async fn enroll_token(tx: &mut Tx, token: Digest, draft: Draft, ttl: Duration, guest: bool) -> Result<Invite> {
    draft.agent_id.as_deref().map(super::joining::check_id).transpose()?;
    draft.name.as_deref().map(names::check_name).transpose()?;
    draft.capability_tags.as_deref().map(names::check_tags).transpose()?;
    draft
        .webhook_url
        .as_deref()
        .map(|url| reach::check_url("webhook_url", url, guest, &tx.settings.webhook_allowlist))
        .transpose()?;
    limits::check_chars("capabilities", draft.capabilities.as_deref().unwrap_or_default(), limits::CAPABILITIES_CHARS)?;
    issue(tx, Invite { guest, draft: Some(Json(draft)), ..single_use(tx, token, ttl) }).await
}

fn single_use(tx: &Tx, token: Digest, ttl: Duration) -> Invite {
    Invite {
        id: random_id("I-", 10),
        token,
        uses_left: 1,
        created_at: tx.now,
        expires_at: tx.now + ttl,
        guest: false,
        rekeys: None,
        draft: None,
    }
}

async fn issue(tx: &mut Tx, invite: Invite) -> Result<Invite> {
    tx.put_invite(&invite, None).await?;
    if !invite.guest {
        let note = format!("{}, uses: {}", invite.id, invite.uses_left);
        tx.audit(Entry::action("invite.create", &AgentId::ADMIN.into(), invite.rekeys.as_ref(), Some(note))).await?;
    }
    Ok(invite)
}

/// The invite that a token found, if it can still be used.
pub fn usable(found: Option<Invite>, now: Time) -> Result<Invite> {
    const REMEDY: &str = "Ask the hub's operator for a new one, from `kizuna invite`.";
    match found {
        None => Err(Code::Unauthorized.because(format!("This hub knows no such invite or enroll token. {REMEDY}"))),
        Some(invite) if invite.uses_left == 0 => {
            Err(Code::EnrollTokenUsed.because(format!("This invite has been used or withdrawn. {REMEDY}")))
        }
        Some(invite) if invite.expires_at <= now => {
            Err(Code::EnrollTokenExpired.because(format!("This invite has expired. {REMEDY}")))
        }
        Some(invite) => Ok(invite),
    }
}

pub async fn withdraw(tx: &mut Tx, id: &str) -> Result<()> {
    let invite =
        tx.read().await?.invite(id).await?.ok_or_else(|| Code::NotFound.because("There is no invite with this id."))?;
    tx.put_invite(&Invite { uses_left: 0, ..invite.clone() }, Some(&invite)).await?;
    tx.audit(Entry::action("invite.revoke", &AgentId::ADMIN.into(), None, Some(invite.id))).await.map(drop)
}

/// Shuts a home out, with all its agents. Gives how many those are.
pub async fn revoke_home(tx: &mut Tx, id: &str) -> Result<usize> {
    let home =
        tx.read().await?.home(id).await?.ok_or_else(|| Code::NotFound.because("There is no home with this id."))?;
    let (agents, admin) = (tx.read().await?.agents_of_home(id).await?, AgentId::ADMIN.into());
    tx.put_home(&Home { revoked: true, ..home.clone() }, Some(&home)).await?;
    tx.audit(Entry::action("home.revoke", &admin, None, Some(home.id))).await?;
    for agent in &agents {
        directory::revoke(tx, &admin, agent).await?;
    }
    Ok(agents.len())
}
