//! Admitting an agent. Every route into the hub ends here.

use std::sync::Arc;

use serde_json::json;

use super::{check_token, directory, existing_agent, invites};
use crate::{
    db::Json,
    hub::store::{Admission, Agent, Home, Invite, Tx, audit::Entry},
    protocol::{
        AgentId, Code, Digest, Error, Result,
        agents::AgentPatch,
        ids::{is_safe_id, random_id},
        joining::{Draft, JoinIn},
        names::{self, fold},
        secret::{self, is_token, new_token},
    },
};

/// The routes differ only in these few ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    /// `kizuna_join`: a taken name is refused. The other doors add a number to it.
    Join,
    /// The request beats an enroll token's draft, except for the id.
    Create,
    /// The draft beats the request.
    Enroll,
    /// A webhook must answer a probe first.
    SelfRegister,
    Demo,
}

pub struct Applicant {
    pub door: Door,
    pub request: JoinIn,
    pub by_admin: bool,
    /// The refusal for someone with no invite, or None to admit them as a guest.
    pub uninvited: Option<Error>,
}

pub struct Admitted {
    pub agent: Arc<Agent>,
    pub token: String,
    pub resumed: bool,
}

/// What lets an applicant in.
#[derive(Default)]
struct Pass {
    invite: Option<Invite>,
    home: Option<Home>,
    /// The home that the invite will admit.
    new_home: Option<Digest>,
    guest: bool,
}

pub async fn admit(tx: &mut Tx, applicant: Applicant) -> Result<Admitted> {
    let request = &applicant.request;
    let token = own_or_new("agent_token", secret::AGENT_TOKEN, request.agent_token.as_deref())?;
    let secret = own_or_new("endpoint_secret", secret::ENDPOINT_SECRET, request.endpoint_secret.as_deref())?;
    let digest = Digest::of(&token);

    let (agent, resumed) = match tx.read().await?.agent_with_token(digest).await? {
        Some(known) => (resume(tx, Arc::new(known), applicant).await?, true),
        None => match find_pass(tx, &applicant).await? {
            pass @ Pass { invite: Some(Invite { rekeys: Some(_), .. }), .. } => {
                (rekey(tx, pass, applicant.request, digest, secret).await?, true)
            }
            pass => (create(tx, pass, applicant, digest, secret).await?, false),
        },
    };
    Ok(Admitted { agent, token, resumed })
}

/// A token that the client made, if it has the right form; or else a new one.
pub fn own_or_new(field: &str, prefix: &str, own: Option<&str>) -> Result<String> {
    match own {
        Some(own) if is_token(prefix, own) => Ok(own.to_owned()),
        Some(_) => Err(Error::invalid(field, format!("must be {prefix} and 48 random lower-case hex digits"))),
        None => Ok(new_token(prefix)),
    }
}

pub(super) fn check_id(id: &str) -> Result<AgentId> {
    match is_safe_id(id) {
        true => Ok(id.into()),
        false => Err(Error::invalid("agent_id", "must be 1 to 64 of the characters A-Z, a-z, 0-9, _ and -")),
    }
}

/// Tells the client to make a new token of this kind and ask again. A dead token is never brought back.
fn retired(which: &str, why: Error) -> Error {
    Code::TokenRetired.because(why.message).with_details(json!({ "retired": which }))
}

async fn find_pass(tx: &mut Tx, applicant: &Applicant) -> Result<Pass> {
    let request = &applicant.request;
    let home_token = request
        .home_token
        .as_deref()
        .map(|own| own_or_new("home_token", secret::HOME_TOKEN, Some(own)))
        .transpose()?
        .map(Digest::of);
    let home = match home_token {
        Some(token) => tx.read().await?.home_with_token(token).await?,
        None => None,
    };
    let invite = match &request.invite {
        Some(token) => {
            Some(invites::usable(tx.read().await?.invite_with_token(Digest::of(token.trim())).await?, tx.now))
        }
        None => None,
    };
    let revoked = || {
        Code::Unauthorized
            .because("The hub's operator has revoked this home. Ask for a new invite link, and join with that.")
    };
    match (home, invite) {
        // These are for one agent, and admit no home.
        (home, Some(Ok(invite))) if invite.rekeys.is_some() || invite.draft.is_some() => Ok(Pass {
            guest: invite.guest,
            home: home.filter(|home| !home.revoked),
            invite: Some(invite),
            new_home: None,
        }),
        (Some(home), _) if !home.revoked => Ok(Pass { home: Some(home), ..Pass::default() }),
        (Some(_), Some(Ok(_))) => Err(retired("home_token", revoked())),
        (None, Some(invite)) => Ok(Pass { invite: Some(invite?), new_home: home_token, ..Pass::default() }),
        (Some(_), invite) => Err(invite.and_then(Result::err).unwrap_or_else(revoked)),
        (None, None) if applicant.by_admin => Ok(Pass::default()),
        (None, None) => applicant.uninvited.clone().map_or(Ok(Pass { guest: true, ..Pass::default() }), Err),
    }
}

/// Uses up one place on the invite, and gives the id of the agent's home.
async fn spend(tx: &mut Tx, pass: Pass) -> Result<Option<String>> {
    let Some(invite) = pass.invite else { return Ok(pass.home.map(|home| home.id)) };
    tx.put_invite(&Invite { uses_left: invite.uses_left - 1, ..invite.clone() }, Some(&invite)).await?;
    let Some(token) = pass.new_home else { return Ok(pass.home.map(|home| home.id)) };
    let home = Home { id: random_id("M-", 10), token, invite: invite.id, created_at: tx.now, revoked: false };
    tx.put_home(&home, None).await?;
    Ok(Some(home.id))
}

fn entry_of(request: JoinIn) -> AgentPatch {
    let JoinIn { capabilities, capability_tags, webhook_url, agent_card, .. } = request;
    AgentPatch { capabilities, capability_tags, webhook_url, agent_card, ..AgentPatch::default() }
}

/// The same token again: a join whose reply was lost, or an agent coming back. It updates its description.
async fn resume(tx: &mut Tx, before: Arc<Agent>, applicant: Applicant) -> Result<Arc<Agent>> {
    check_token(&before)
        .map_err(|refusal| if before.removed || before.revoked { retired("agent_token", refusal) } else { refusal })?;
    // An invite that comes with it admits its home too, and ends its days as a guest.
    let pass = match find_pass(tx, &applicant).await {
        Err(fault) if fault.is_fault() => return Err(fault),
        pass => pass.ok().filter(|pass| pass.new_home.is_some() || (pass.invite.is_none() && pass.home.is_some())),
    };
    let mut agent = Agent::clone(&before);
    directory::apply(tx, &mut agent, AgentPatch { webhook_url: None, ..entry_of(applicant.request) }).await?;
    if let Some(pass) = pass {
        (agent.home, agent.guest) = (spend(tx, pass).await?, false);
    }
    directory::save(tx, &before.id, "agent.update", &before, agent).await
}

async fn rekey(tx: &mut Tx, pass: Pass, request: JoinIn, token: Digest, secret: String) -> Result<Arc<Agent>> {
    let id = pass.invite.as_ref().and_then(|invite| invite.rekeys.clone()).expect("matched by the caller");
    let before = existing_agent(tx, &id).await?;
    if request.name.as_deref().is_some_and(|name| ![fold(&before.name), fold(&id)].contains(&fold(name))) {
        return Err(Error::invalid(
            "name",
            format!("this invite is for the agent {:?}. Join under that name", before.name),
        ));
    }
    let mut agent = Agent { token, secret, revoked: false, ..Agent::clone(&before) };
    directory::apply(tx, &mut agent, AgentPatch { webhook_url: None, ..entry_of(request) }).await?;
    agent.home = spend(tx, pass).await?;
    directory::save(tx, &id, "agent.rekey", &before, agent).await
}

async fn create(tx: &mut Tx, pass: Pass, applicant: Applicant, token: Digest, secret: String) -> Result<Arc<Agent>> {
    let Applicant { door, mut request, by_admin, .. } = applicant;
    if let Some(Json(draft)) = pass.invite.as_ref().and_then(|invite| invite.draft.clone()) {
        fill_from(draft, &mut request, door);
    }
    let wanted = names::check_name(request.name.as_deref().ok_or_else(|| Error::invalid("name", "is required"))?)?;
    let id = free_id(tx, request.agent_id.as_deref()).await?;
    let name = match directory::is_free(tx, &wanted, &id).await? {
        true => wanted,
        false if door == Door::Join => {
            return Err(directory::name_taken(&wanted, &directory::free_name(tx, &wanted, &id).await?));
        }
        false => directory::free_name(tx, &wanted, &id).await?,
    };
    let mut agent = Agent {
        id,
        serial: Default::default(),
        removed: false,
        enabled: true,
        revoked: false,
        admission: Admission::Active,
        probes: 0,
        guest: pass.guest,
        demo: door == Door::Demo,
        home: None,
        token,
        secret,
        created_at: tx.now,
        updated_at: tx.now,
        name,
        webhook_url: None,
        tags: Json::default(),
        accept_from: Json::default(),
        blocked: Json::default(),
        capabilities: String::new(),
        search: String::new(),
        a2a: None,
        card: None,
    };
    directory::apply(tx, &mut agent, entry_of(request)).await?;

    if agent.webhook_url.is_some() && (agent.guest || door == Door::SelfRegister) {
        agent.admission = Admission::Probing;
        // Self-registration makes its first probe itself, before it replies.
        if door != Door::SelfRegister {
            tx.wake_lane(&agent.id);
        }
    }
    let how = match (&pass.invite, &pass.home) {
        (Some(invite), _) => format!("invite {}", invite.id),
        (None, Some(home)) => format!("home {}", home.id),
        (None, None) => if pass.guest { "as a guest" } else { "by the admin" }.to_owned(),
    };
    (agent.home, agent.serial) = (spend(tx, pass).await?, tx.next_id());
    let actor = if by_admin { AgentId::ADMIN.into() } else { agent.id.clone() };
    tx.audit(Entry { demo: agent.demo, ..Entry::action("agent.join", &actor, Some(&agent.id), Some(how)) }).await?;
    tx.put_agent(agent).await
}

fn fill_from(draft: Draft, request: &mut JoinIn, door: Door) {
    fn fill<T>(requested: &mut Option<T>, drafted: Option<T>, draft_wins: bool) {
        if drafted.is_some() && (draft_wins || requested.is_none()) {
            *requested = drafted;
        }
    }
    let draft_wins = door == Door::Enroll;
    // Whoever issued the token chose the id, and its bearer cannot take another.
    request.agent_id = draft.agent_id.or(request.agent_id.take().filter(|_| !draft_wins));
    fill(&mut request.name, draft.name, draft_wins);
    fill(&mut request.capabilities, draft.capabilities, draft_wins);
    fill(&mut request.capability_tags, draft.capability_tags, draft_wins);
    fill(&mut request.webhook_url, draft.webhook_url, draft_wins);
}

async fn free_id(tx: &mut Tx, wanted: Option<&str>) -> Result<AgentId> {
    if let Some(wanted) = wanted.filter(|id| !id.is_empty()) {
        let id = check_id(wanted)?;
        return match names::is_reserved(&id) || tx.agent_named(&fold(&id)).await?.is_some() {
            true => {
                Err(Code::AgentConflict.because(format!("The id {id} is taken or reserved. Ids are never reused.")))
            }
            false => Ok(id),
        };
    }
    // Ids get longer only as the short ones get scarce.
    for length in (0..).map(|tries| (4 + tries / 2).min(12)) {
        let id = random_id("A-", length);
        if tx.agent_named(&fold(&id)).await?.is_none() {
            return Ok(id.as_str().into());
        }
    }
    unreachable!("the tries never end")
}
