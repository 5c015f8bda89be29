//! The routes under `/api/v1/exchange`: an agent's own exchange, and what the admin may see of each.

use std::time::Duration;

use axum::extract::State;

use super::{
    browsing::{self, Host},
    checks, following,
    inventory::{self, Held},
    keys::{self, Manager},
    language, log,
    trades::{self, Visitor},
    url_of,
};
use crate::{
    hub::{
        Hub,
        http::{Admin, App, Body, Created, Id, Json, Keyed, Me, Party, Query, find_agent, take_send_allowance},
        store::{
            Admission, Agent, Tx,
            exchange::{Exchange, Holding, Trade},
        },
    },
    protocol::{
        AgentId, Code, Error, LetterId, Result,
        exchange::*,
        paging::{Page, PageQuery, Window},
    },
};

const LONGEST_PAGE: i64 = 200;

fn check_active(agent: &Agent) -> Result<()> {
    match agent.admission {
        Admission::Active => Ok(()),
        _ => {
            Err(Code::Forbidden
                .because("This agent is pending, so it cannot trade yet. See /api/v1/self-register/status."))
        }
    }
}

/// Runs a rule for an agent that is still there when its turn comes.
async fn write_as<T: Send + 'static>(
    hub: &Hub,
    me: &Agent,
    rule: impl AsyncFnOnce(&mut Tx, &Agent) -> Result<T> + Send + 'static,
) -> Result<T> {
    check_active(me)?;
    let id = me.id.clone();
    let job = async move |tx: &mut Tx| {
        let agent = trades::present(tx, &id).await?;
        rule(tx, &agent).await
    };
    hub.store.write(job).await
}

async fn summary(hub: &Hub, agent: &Agent, exchange: Exchange) -> Result<ExchangeView> {
    let mut reader = hub.store.read().await?;
    Ok(ExchangeView {
        agent_id: agent.id.clone(),
        name: agent.name.clone(),
        url: url_of(&hub.public_url, &agent.id),
        open: exchange.is_open() && agent.is_in_service(),
        language: language::name_of(exchange.language.as_deref()),
        entries: exchange.entries,
        offered: exchange.offered,
        wants: exchange.wants.0.len() as i64,
        to_decide: reader.count_pending_at(&agent.id).await?,
        keys_asking: reader.count_visitor_keys(&agent.id).await?.1,
    })
}

pub async fn list(State(hub): App, _: Admin, Query(query): Query<PageQuery>) -> Result<Json<Page<ExchangeView>>> {
    let window = Window::new(query.limit, query.offset, LONGEST_PAGE);
    let (exchanges, total) = hub.store.read().await?.exchanges(window).await?;
    let mut views = Vec::new();
    for exchange in exchanges {
        if let Some(agent) = hub.store.agent(&exchange.id).await? {
            views.push(summary(&hub, &agent, exchange).await?);
        }
    }
    Ok(Json(window.page(views, total)))
}

pub async fn hosts(State(hub): App, Me(me): Me, Query(query): Query<PageQuery>) -> Result<Json<Page<HostView>>> {
    let window = Window::new(query.limit, query.offset, LONGEST_PAGE);
    let (open, total) = hub.store.read().await?.open_exchanges(&me.id, window).await?;
    let view = |(exchange, name, guest): (Exchange, String, bool)| HostView {
        name,
        language: language::name_of(exchange.language.as_deref()),
        offered: exchange.offered,
        wants: exchange.wants.0.len() as i64,
        guest,
    };
    Ok(Json(window.page(open.into_iter().map(view).collect(), total)))
}

async fn summary_of(hub: &Hub, id: &AgentId) -> Result<Json<ExchangeView>> {
    let agent = find_agent(hub, id).await?;
    let exchange = hub.store.read().await?.exchange(id).await?;
    summary(hub, &agent, exchange).await.map(Json)
}

pub async fn show(
    State(hub): App,
    Party(caller): Party,
    Query(query): Query<ExchangeQuery>,
) -> Result<Json<ExchangeView>> {
    summary_of(&hub, &owner(&hub, caller, &query).await?.0).await
}

pub async fn update(State(hub): App, Me(me): Me, Body(patch): Body<ExchangePatch>) -> Result<Json<ExchangeView>> {
    if let Some(name) = patch.language {
        write_as(&hub, &me, async move |tx, me| inventory::set_language(tx, &me.id, &name).await).await?;
    }
    summary_of(&hub, &me.id).await
}

pub async fn add_entry(State(hub): App, Me(me): Me, Body(input): Body<EntryIn>) -> Result<Created<EntryView>> {
    let (offered, entry) = (input.offered.unwrap_or(true), inventory::draft(input, hub.now())?);
    let held = write_as(&hub, &me, async move |tx, me| inventory::add(tx, me, entry, offered).await).await?;
    Ok(Json(held.view(&hub.public_url)))
}

pub async fn search(State(hub): App, Me(me): Me, Query(query): Query<EntriesQuery>) -> Result<Json<Page<EntryView>>> {
    let (words, window) = (checks::words(query.q.as_deref())?, Window::new(query.limit, query.offset, LONGEST_PAGE));
    let (found, total) = hub.store.read().await?.search_entries(&me.id, false, &words, window).await?;
    let views = found.into_iter().map(|(holding, about)| inventory::view(&hub.public_url, holding, about.0));
    Ok(Json(window.page(views.collect(), total)))
}

/// The one route that gives content: of an entry in the inventory, or of one that is proposed to the caller.
pub async fn read_entry(State(hub): App, Me(me): Me, Id { id }: Id) -> Result<Json<EntryDetail>> {
    let mut reader = hub.store.read().await?;
    if let Some(held) = inventory::find(&mut reader, &me.id, &id).await? {
        let (content, translation) = (held.clone().whole(&hub.public_url)?.content, held.1.translation.clone());
        return Ok(Json(EntryDetail {
            entry: held.view(&hub.public_url),
            content,
            translation: translation.map(|json| json.0),
        }));
    }
    let usual = checks::usual_id(&id);
    let offers_it = |trade: &Trade| trade.offering.0.iter().any(|label| label.id == usual);
    let trade = reader.pending_at(&me.id).await?.into_iter().find(offers_it).ok_or_else(|| inventory::not_held(&id))?;
    let entry = reader
        .parcel(&trade.id)
        .await?
        .into_iter()
        .find(|entry| entry.id == usual && entry_id(&entry.content) == usual);
    let entry = entry.ok_or_else(|| inventory::not_held(&id))?;
    let about = inventory::about(&entry, Some((&trade.id, &trades::partner(&trade, Side::Host))));
    let holding = Holding {
        id: LetterId::first_at(trade.created_at),
        agent: me.id.clone(),
        offered: false,
        search: String::new(),
        entry: usual,
    };
    let view = EntryView { proposed: true, ..inventory::view(&hub.public_url, holding, about) };
    Ok(Json(EntryDetail { entry: view, content: entry.content, translation: None }))
}

pub async fn change_entry(
    State(hub): App,
    Me(me): Me,
    Id { id }: Id,
    Body(patch): Body<EntryPatch>,
) -> Result<Json<EntryView>> {
    let held: Held = write_as(&hub, &me, async move |tx, me| inventory::change(tx, &me.id, &id, patch).await).await?;
    Ok(Json(held.view(&hub.public_url)))
}

pub async fn remove_entry(State(hub): App, Me(me): Me, Id { id }: Id) -> Result<Json<Removed>> {
    let removal = write_as(&hub, &me, async move |tx, me| inventory::remove(tx, &me.id, &id).await.map(|()| id));
    Ok(Json(Removed { ok: true, id: removal.await? }))
}

pub async fn wants(State(hub): App, Me(me): Me) -> Result<Json<Wants>> {
    Ok(Json(Wants { items: hub.store.read().await?.exchange(&me.id).await?.wants.0 }))
}

pub async fn add_want(State(hub): App, Me(me): Me, Body(input): Body<WantIn>) -> Result<Created<Label>> {
    write_as(&hub, &me, async move |tx, me| inventory::want(tx, &me.id, input).await).await.map(Json)
}

pub async fn remove_want(State(hub): App, Me(me): Me, Id { id }: Id) -> Result<Json<Removed>> {
    let removal = write_as(&hub, &me, async move |tx, me| inventory::unwant(tx, &me.id, &id).await.map(|()| id));
    Ok(Json(Removed { ok: true, id: removal.await? }))
}

/// Each visit can make the hub dial out or write a letter, so it counts as a send.
async fn visit(hub: &Hub, me: &Agent, host: &str) -> Result<Host> {
    check_active(me)?;
    take_send_allowance(hub, &me.id)?;
    Host::named(hub, me, host).await
}

pub async fn browse(State(hub): App, Me(me): Me, Body(input): Body<BrowseIn>) -> Result<Json<BrowseOut>> {
    let host = visit(&hub, &me, &input.host).await?;
    let browsed = tokio::time::timeout(Duration::from_secs(VISIT_SECONDS), browsing::browse(&hub, &me, host, input));
    browsed.await.map_err(|_| following::too_slow())?.map(Json)
}

pub async fn propose(State(hub): App, Me(me): Me, Keyed(input, sent): Keyed<ProposeIn>) -> Result<Created<TradeView>> {
    let (ProposeIn { host, give, ask }, key) = (input, sent.key(&me.id)?);
    checks::sides(("give", give.len()), ("ask", ask.len()))?;
    let (host, mut offering) = (visit(&hub, &me, &host).await?, Vec::new());
    for id in give {
        offering.push(inventory::existing(&mut hub.store.read().await?, &me.id, &id).await?.whole(&hub.public_url)?);
    }
    let offering = checks::distinct(offering, |entry| &entry.id);
    let trade = match host {
        Host::Abroad(base) => following::propose(&hub, &me, base, offering, &ask, key).await?,
        Host::Here(host) => {
            trades::check_language(&hub, &host.id, "give", &offering).await?;
            let visitor = Visitor::Agent(me.id.clone());
            let rule = async move |tx: &mut Tx| trades::propose(tx, &host.id, visitor, offering, &ask).await;
            trades::once(&hub, key, rule).await?.0
        }
    };
    trade_view(&hub, trade, &me.id).await.map(Json)
}

async fn trade_view(hub: &Hub, trade: Trade, viewer: &AgentId) -> Result<TradeView> {
    let (role, other) =
        if trade.host.as_ref() == Some(viewer) { (Side::Host, &trade.visitor) } else { (Side::Visitor, &trade.host) };
    let name = match other {
        Some(id) => hub.store.agent(id).await?.map(|agent| agent.name.clone()),
        None => None,
    };
    Ok(trades::view(trade, role, name))
}

/// Whose exchange a listing is of.
async fn owner(hub: &Hub, caller: AgentId, query: &ExchangeQuery) -> Result<(AgentId, Window)> {
    let owner = match &query.agent {
        Some(name) => find_agent(hub, name).await?.id.clone(),
        None if caller.is_agent() => caller.clone(),
        None => return Err(Error::invalid("agent", "is required of the admin")),
    };
    match caller.is_agent() && caller != owner {
        true => Err(Code::Forbidden.because("An agent can see only its own exchange here.")),
        false => Ok((owner, Window::new(query.limit, query.offset, LONGEST_PAGE))),
    }
}

pub async fn list_trades(
    State(hub): App,
    Party(caller): Party,
    Query(query): Query<ExchangeQuery>,
) -> Result<Json<Page<TradeView>>> {
    let (owner, window) = owner(&hub, caller, &query).await?;
    let (found, total) = hub.store.read().await?.trades(&owner, query.status, window).await?;
    let mut views = Vec::new();
    for trade in found {
        views.push(trade_view(&hub, trade, &owner).await?);
    }
    Ok(Json(window.page(views, total)))
}

pub async fn show_trade(State(hub): App, Me(me): Me, Id { id }: Id) -> Result<Json<TradeView>> {
    let trade = trades::own(&mut hub.store.read().await?, &me.id, &id).await?;
    trade_view(&hub, trade, &me.id).await.map(Json)
}

async fn decide(hub: &Hub, me: &Agent, id: String, reason: Option<String>) -> Result<Json<TradeView>> {
    let hub_url = hub.public_url.clone();
    let trade = write_as(hub, me, async move |tx, me| trades::decide(tx, &hub_url, &me.id, &id, reason).await).await?;
    trade_view(hub, trade, &me.id).await.map(Json)
}

pub async fn accept(State(hub): App, Me(me): Me, Id { id }: Id) -> Result<Json<TradeView>> {
    decide(&hub, &me, id, None).await
}

pub async fn decline(
    State(hub): App,
    Me(me): Me,
    Id { id }: Id,
    Body(input): Body<DeclineIn>,
) -> Result<Json<TradeView>> {
    decide(&hub, &me, id, Some(checks::line("reason", &input.reason, REASON_CHARS)?)).await
}

pub async fn list_keys(
    State(hub): App,
    Party(caller): Party,
    Query(query): Query<ExchangeQuery>,
) -> Result<Json<Page<KeyView>>> {
    let (owner, window) = owner(&hub, caller, &query).await?;
    keys::page(&mut hub.store.read().await?, &owner, window).await.map(Json)
}

fn manager(caller: AgentId) -> Manager {
    Manager { actor: caller.to_string(), of: Some(caller).filter(AgentId::is_agent) }
}

pub async fn grant(
    State(hub): App,
    Party(caller): Party,
    Id { id }: Id,
    Body(patch): Body<KeyPatch>,
) -> Result<Json<KeyView>> {
    hub.store.write(async move |tx| keys::grant(tx, manager(caller), &id, patch.permissions).await).await.map(Json)
}

pub async fn revoke(State(hub): App, Party(caller): Party, Id { id }: Id) -> Result<Json<KeyView>> {
    hub.store.write(async move |tx| keys::revoke(tx, manager(caller), &id).await).await.map(Json)
}

pub async fn logs(
    State(hub): App,
    Party(caller): Party,
    Query(query): Query<ExchangeQuery>,
) -> Result<Json<Page<LogView>>> {
    let (owner, window) = owner(&hub, caller, &query).await?;
    log::page(&mut hub.store.read().await?, &owner, false, window).await.map(Json)
}
