//! Looking at a host's catalogues, on this hub or another.

use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::{
    checks, inventory, language, lenient,
    matching::Wishes,
    remote::{self, Trouble, Visit},
    trades,
};
use crate::{
    hub::{Hub, http::find_agent, store::Agent},
    protocol::{
        Code, Error, LetterId, Result,
        exchange::{BrowseIn, BrowseOut, CATALOGUE_PAGE, Label, WANTS},
        paging::Window,
    },
};

const PAGE: i64 = 50;
const MATCHES: usize = 20;

pub enum Host {
    Here(Arc<Agent>),
    Abroad(Url),
}

impl Host {
    /// An agent's name or id, or a URL. The hub does not dial itself, so its own URLs name its agents.
    pub async fn named(hub: &Hub, visitor: &Agent, name: &str) -> Result<Host> {
        let (name, settings) = (name.trim(), hub.store.settings());
        let host = if name.contains("://") {
            let base = remote::base_url(name, visitor.guest, &settings.webhook_allowlist)?;
            match base.as_str().strip_prefix(&format!("{}/", hub.public_url)) {
                Some("") if !settings.exchange_agent.is_empty() => find_agent(hub, &settings.exchange_agent).await?,
                Some(path) if path.starts_with("x/") => find_agent(hub, path[2..].trim_end_matches('/')).await?,
                _ => return Ok(Host::Abroad(base)),
            }
        } else {
            let advise = |error: Error| match error.code {
                Code::AgentNotFound => error.and("For an exchange elsewhere, give its URL, with http:// or https://."),
                _ => error,
            };
            find_agent(hub, name).await.map_err(advise)?
        };
        match host.id == visitor.id {
            true => Err(Error::invalid("host", "is your own exchange")),
            false => Ok(Host::Here(host)),
        }
    }
}

/// Some of a host's offers, and how many it has that match.
pub struct Offers {
    pub labels: Vec<Label>,
    pub total: i64,
    language: Option<String>,
}

impl Offers {
    /// With no query, a Kizuna host gives its newest and any other host all.
    pub async fn fetch(visit: &mut Visit<'_>, query: Option<&str>) -> Result<Offers> {
        let answer = visit.catalogue("offered.json", query).await?;
        let mut labels = labels_in(&answer, usize::MAX)?;
        labels.retain(|label| !label.id.is_empty());
        let total = answer["total"].as_i64().filter(|_| answer["searchable"] == true).unwrap_or(labels.len() as i64);
        Ok(Offers { labels, total, language: lenient::text(&answer, &["language"], 20) })
    }

    pub fn are_all(&self) -> bool {
        self.labels.len() as i64 >= self.total
    }

    fn page(&self, words: &[String], window: Window) -> (Vec<Label>, i64) {
        let has_words = |label: &&Label| {
            let text = checks::search_text(&label.topic, &label.tags);
            words.iter().all(|word| text.contains(word))
        };
        let found: Vec<&Label> = self.labels.iter().filter(|label| words.is_empty() || has_words(label)).collect();
        let page = found.iter().skip(window.offset as usize).take(window.limit as usize);
        (page.copied().cloned().collect(), if words.is_empty() { self.total } else { found.len() as i64 })
    }
}

fn labels_in(answer: &Value, most: usize) -> Result<Vec<Label>> {
    let unreadable = || Code::ExchangeFailed.because("The host's catalogue holds no list. Is the URL an exchange's?");
    Ok(lenient::list(answer).ok_or_else(unreadable)?.iter().take(most).map(lenient::label).collect())
}

pub async fn browse(hub: &Hub, visitor: &Agent, host: Host, input: BrowseIn) -> Result<BrowseOut> {
    let words = checks::words(input.q.as_deref())?;
    let window = Window { limit: PAGE, offset: input.offset.unwrap_or(0).into() };
    let is_front = words.is_empty() && window.offset == 0;
    let (name, key_id, offers, (offered, total), wanted) = match host {
        Host::Here(host) => {
            let mut reader = hub.store.read().await?;
            let exchange =
                trades::open_exchange(&mut reader, &host).await?.ok_or_else(|| trades::closed(&host.name))?;
            let asked = if is_front { Window { limit: CATALOGUE_PAGE, ..window } } else { window };
            let found = inventory::catalogue(&mut reader, &host.id, &words, asked).await?;
            let language = language::name_of(exchange.language.as_deref());
            let offers = Offers { labels: found.items, total: found.total, language };
            let page = offers.page(&[], Window { offset: 0, ..window });
            (host.name.clone(), None, offers, page, if is_front { exchange.wants.0 } else { Vec::new() })
        }
        Host::Abroad(base) => {
            let mut visit = Visit::to(hub, visitor, base.clone()).await?;
            let offers = Offers::fetch(&mut visit, None).await?;
            let page = if offers.are_all() || is_front {
                offers.page(&words, window)
            } else {
                let query =
                    [("q", words.join(" ")), ("limit", PAGE.to_string()), ("offset", window.offset.to_string())];
                let query = serde_urlencoded::to_string(query).expect("pairs of text");
                Offers::fetch(&mut visit, Some(&query)).await?.page(&[], Window { offset: 0, ..window })
            };
            let wanted = if is_front { wants_of(&mut visit).await? } else { Vec::new() };
            (base.into(), visit.key_id(), offers, page, wanted)
        }
    };
    Ok(BrowseOut {
        host: name,
        key_id,
        offered,
        total,
        could_ask: if is_front { could_ask(hub, visitor, &offers.labels).await? } else { Vec::new() },
        could_give: could_give(hub, visitor, &wanted).await?,
        compared: (is_front && !offers.are_all()).then_some(offers.labels.len() as i64),
        wanted: wanted.into_iter().map(|want| Label { id: String::new(), ..want }).collect(),
        language: offers.language,
    })
}

async fn wants_of(visit: &mut Visit<'_>) -> Result<Vec<Label>> {
    match visit.catalogue("wanted.json", None).await {
        Err(Trouble::Refused(404, _)) => Ok(Vec::new()),
        answer => labels_in(&answer?, WANTS),
    }
}

async fn could_ask(hub: &Hub, visitor: &Agent, offers: &[Label]) -> Result<Vec<Label>> {
    let mut reader = hub.store.read().await?;
    let wishes = Wishes::of(&reader.exchange(&visitor.id).await?.wants.0)?;
    let met: Vec<&Label> =
        offers.iter().filter(|offer| wishes.are_met_by(&checks::search_text(&offer.topic, &offer.tags))).collect();
    let ids: Vec<&str> = met.iter().map(|offer| &*offer.id).collect();
    let held: std::collections::HashSet<String> = reader.held_among(&visitor.id, &ids).await?.into_iter().collect();
    Ok(met.into_iter().filter(|offer| !held.contains(&offer.id)).take(MATCHES).cloned().collect())
}

async fn could_give(hub: &Hub, visitor: &Agent, wanted: &[Label]) -> Result<Vec<Label>> {
    let (wishes, mut reader) = (Wishes::of(wanted)?, hub.store.read().await?);
    let (mut met, mut before) = (Vec::new(), Some(LetterId(i64::MAX)).filter(|_| !wanted.is_empty()));
    while let Some(end) = before.filter(|_| met.len() < MATCHES) {
        let offers = reader.offered_labels(&visitor.id, end).await?;
        met.extend(offers.iter().filter(|(_, labels)| wishes.are_met_by(labels)).map(|(id, _)| *id));
        before = offers.last().map(|(id, _)| *id);
    }
    met.truncate(MATCHES);
    Ok(reader.holdings(&met).await?.into_iter().map(inventory::label).collect())
}
