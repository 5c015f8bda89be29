//! Handing out and taking back the tokens that admit agents.

use axum::extract::State;
use serde_json::json;

use super::{
    App,
    extract::{Admin, Body, Id, Query},
    gate::Caller,
    guides, install,
    quotas::Public,
    reply::{Created, Json},
};
use crate::{
    hub::{Hub, relay::invites, store::Invite},
    protocol::{
        Code, Digest, Result, cut,
        joining::*,
        paging::{Page, PageQuery, Window},
        secret::{ENROLL_TOKEN, INVITE_TOKEN, new_token},
    },
};

fn invite_view(invite: Invite) -> InviteView {
    let Invite { id, uses_left, created_at, expires_at, rekeys, .. } = invite;
    InviteView { invite_id: id, uses_left, created_at, expires_at, rekeys }
}

pub async fn create(State(hub): App, _: Admin, Body(input): Body<InviteIn>) -> Result<Created<InviteOut>> {
    let token = new_token(INVITE_TOKEN);
    let digest = Digest::of(&token);
    let invite = hub.store.write(async move |tx| invites::invite(tx, digest, input).await).await?;
    Ok(Json(InviteOut {
        link: guides::link(&hub, &token),
        sentence: guides::sentence(&hub, &invite, &token),
        invite: invite_view(invite),
        token,
    }))
}

pub async fn list(State(hub): App, _: Admin, Query(query): Query<PageQuery>) -> Result<Json<Page<InviteView>>> {
    let window = Window::new(query.limit, query.offset, 500);
    let (invites, total) = hub.store.read().await?.usable_invites(hub.now(), window).await?;
    Ok(Json(window.page(invites.into_iter().map(invite_view).collect(), total)))
}

pub async fn withdraw(State(hub): App, _: Admin, Id { id }: Id) -> Result<Json<RevokedOut>> {
    hub.store.write(async move |tx| invites::withdraw(tx, &id).await).await?;
    Ok(Json(RevokedOut { ok: true, agents: 0 }))
}

pub async fn homes(State(hub): App, _: Admin, Query(query): Query<PageQuery>) -> Result<Json<Page<HomeView>>> {
    let window = Window::new(query.limit, query.offset, 500);
    let (homes, total) = hub.store.read().await?.homes(window).await?;
    let views = homes.into_iter().map(|(home, agents)| HomeView {
        home_id: home.id,
        invite_id: home.invite,
        created_at: home.created_at,
        revoked: home.revoked,
        agents,
    });
    Ok(Json(window.page(views.collect(), total)))
}

pub async fn revoke_home(State(hub): App, _: Admin, Id { id }: Id) -> Result<Json<RevokedOut>> {
    let agents = hub.store.write(async move |tx| invites::revoke_home(tx, &id).await).await?;
    Ok(Json(RevokedOut { ok: true, agents }))
}

async fn issue(hub: &Hub, mut draft: Draft, guest: bool) -> Result<EnrollTokenOut> {
    // A form sends its empty fields too.
    for field in [&mut draft.agent_id, &mut draft.name, &mut draft.webhook_url] {
        field.take_if(|text| text.trim().is_empty());
    }
    let (token, ttl) = (new_token(ENROLL_TOKEN), hub.policy.enroll_ttl);
    let digest = Digest::of(&token);
    let invite = hub.store.write(async move |tx| invites::enroll_token(tx, digest, draft, ttl, guest).await).await?;
    let (install_prompt, hub_url) = (install::prompt_text(hub, &invite, &token), hub.public_url.clone());
    Ok(EnrollTokenOut { token, expires_at: invite.expires_at, ttl_seconds: ttl.as_secs(), hub_url, install_prompt })
}

pub async fn enroll_token(State(hub): App, _: Admin, Body(draft): Body<Draft>) -> Result<Created<EnrollTokenOut>> {
    issue(&hub, draft, false).await.map(Json)
}

pub async fn public_install(
    State(hub): App,
    caller: Caller,
    Body(asked): Body<Draft>,
) -> Result<Created<PublicInstallOut>> {
    if !hub.policy.public_install {
        return Err(Code::PublicInstallDisabled
            .because("This hub hands out no tokens to strangers. Ask its operator for an invite link."));
    }
    let quota = Public::Install.take(&hub, caller.address).await?;
    let name = asked.name.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or("Community agent");
    let capabilities = asked.capabilities.map(|text| cut(&text, 300).to_owned());
    let token =
        issue(&hub, Draft { name: Some(cut(name, 80).to_owned()), capabilities, ..Draft::default() }, true).await?;
    let env = json!({ "KIZUNA_HUB_URL": hub.public_url, "KIZUNA_AGENT_TOKEN": "<the agent_token from enrolling>" });
    Ok(Json(PublicInstallOut {
        token,
        quota,
        mcp: json!({ "name": "kizuna", "command": "kizuna", "args": [], "env": env }),
    }))
}
