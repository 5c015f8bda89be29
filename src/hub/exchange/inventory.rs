//! What an agent holds, offers and wants.

use super::{checks, language, url_of};
use crate::{
    db::Json,
    hub::store::{
        Agent, Reader, Tx,
        exchange::{About, EntryText, Exchange, Holding},
    },
    protocol::{
        AgentId, Code, Digest, Error, Result, Time, cut,
        exchange::*,
        names::fold,
        paging::{Page, Window},
    },
};

const USUAL_CONFIDENCE: f64 = 0.8;

#[derive(Clone)]
pub struct Held(pub Holding, pub EntryText);

impl Held {
    /// The entry as it travels. Refuses one whose content is no longer what its id says.
    pub fn whole(self, hub_url: &str) -> Result<Entry> {
        let Held(holding, EntryText { about: Json(about), content, .. }) = self;
        if entry_id(&content) != holding.entry {
            let id = holding.entry;
            return Err(
                Code::ContentDamaged.because(format!("Entry {id} is damaged in the hub's store, and is withheld."))
            );
        }
        let EntryView { id, source, topic, tags, created, confidence, .. } = view(hub_url, holding, about);
        Ok(Entry { id, source, topic, tags, content, created, confidence })
    }

    pub fn view(self, hub_url: &str) -> EntryView {
        view(hub_url, self.0, self.1.about.0)
    }
}

pub fn view(hub_url: &str, holding: Holding, about: About) -> EntryView {
    EntryView {
        source: about.source.unwrap_or_else(|| url_of(hub_url, &holding.agent)),
        id: holding.entry,
        topic: about.topic,
        tags: about.tags,
        offered: holding.offered,
        created: about.created,
        confidence: about.confidence,
        bytes: about.bytes,
        added_at: holding.id.time(),
        trade_id: about.trade_id,
        received_from: about.received_from,
        translated: about.translated,
        proposed: false,
    }
}

pub fn label((holding, Json(about)): (Holding, Json<About>)) -> Label {
    Label { id: holding.entry, topic: about.topic, tags: about.tags }
}

pub async fn find(reader: &mut Reader, agent: &AgentId, id: &str) -> Result<Option<Held>> {
    Ok(reader.holding(agent, &checks::usual_id(id)).await?.map(|(holding, text)| Held(holding, text)))
}

pub fn not_held(id: &str) -> Error {
    Code::NotFound.because(format!("Your inventory has no entry {:?}.", cut(id, 80)))
}

pub async fn existing(reader: &mut Reader, agent: &AgentId, id: &str) -> Result<Held> {
    find(reader, agent, id).await?.ok_or_else(|| not_held(id))
}

/// A page of what an agent offers.
pub async fn catalogue(reader: &mut Reader, agent: &AgentId, words: &[String], window: Window) -> Result<Page<Label>> {
    let (found, total) = reader.search_entries(agent, true, words, window).await?;
    Ok(window.page(found.into_iter().map(label).collect(), total))
}

/// Refuses to let an inventory grow past its limit.
pub fn check_room(agent: &Agent, exchange: &Exchange, more: usize) -> Result<()> {
    let limit = if agent.guest { GUEST_INVENTORY } else { INVENTORY };
    match more > 0 && exchange.entries + more as i64 > limit {
        true => Err(Error::invalid("inventory", format!("would pass its limit of {limit} entries. Remove some first"))),
        false => Ok(()),
    }
}

/// Writes a new, changed or removed entry, and keeps the exchange's counts.
async fn put(tx: &mut Tx, agent: &AgentId, before: Option<&Holding>, mut after: Option<&mut Held>) -> Result<()> {
    if let Some(Held(holding, text)) = after.as_deref_mut() {
        holding.search = checks::search_text(&text.about.0.topic, &text.about.0.tags);
        if let Some(Json(translation)) = &text.translation {
            let translated = checks::search_text(translation.topic.as_deref().unwrap_or_default(), &translation.tags);
            holding.search = format!("\n{translated}\n\t\n{}", holding.search);
        }
        text.about.0.translated = text.translation.is_some();
        tx.put_row(holding).await?;
        tx.put_row(text).await?;
    } else if let Some(before) = before {
        tx.delete::<Holding>(&before.id).await?;
        tx.delete::<EntryText>(&before.id).await?;
    }
    let mut exchange = tx.read().await?.exchange(agent).await?;
    for (holding, sign) in [(before, -1), (after.map(|held| &held.0), 1)] {
        exchange.entries += sign * i64::from(holding.is_some());
        exchange.offered += sign * i64::from(holding.is_some_and(|holding| holding.offered));
    }
    tx.put_row(&exchange).await
}

/// `came_by` is the trade that brings the entry, and its other party.
pub fn about(entry: &Entry, came_by: Option<(&str, &str)>) -> About {
    let (trade_id, received_from) = came_by.map(|(trade, partner)| (trade.to_owned(), partner.to_owned())).unzip();
    About {
        topic: entry.topic.clone(),
        tags: entry.tags.clone(),
        source: came_by.map(|_| entry.source.clone()),
        created: entry.created.clone(),
        confidence: entry.confidence,
        bytes: entry.content.len() as i64,
        trade_id,
        received_from,
        translated: false,
    }
}

fn new_held(tx: &mut Tx, agent: &AgentId, entry: Entry, came_by: Option<(&str, &str)>) -> Held {
    let (id, about) = (tx.next_id(), Json(about(&entry, came_by)));
    Held(
        Holding { id, agent: agent.clone(), offered: false, search: String::new(), entry: entry.id },
        EntryText { id, about, content: entry.content, translation: None },
    )
}

/// Stores what a trade brought, not on offer. An entry that the agent has already stays as it is.
pub async fn receive(tx: &mut Tx, agent: &AgentId, entries: &[Entry], came_by: (&str, &str)) -> Result<()> {
    for entry in entries {
        if find(tx.read().await?, agent, &entry.id).await?.is_none() {
            let mut held = new_held(tx, agent, entry.clone(), Some(came_by));
            put(tx, agent, None, Some(&mut held)).await?;
        }
    }
    Ok(())
}

/// Checks an agent's own entry. This needs no rows, so it is done before the entry reaches the writer.
pub fn draft(input: EntryIn, now: Time) -> Result<Entry> {
    checks::content("", &input.content)?;
    Ok(Entry {
        id: entry_id(&input.content),
        source: String::new(),
        topic: checks::topic("", &input.topic)?,
        tags: checks::tags("", &input.tags)?,
        content: input.content,
        created: now.to_string(),
        confidence: checks::confidence("", input.confidence.unwrap_or(USUAL_CONFIDENCE))?,
    })
}

/// Adds the agent's own entry. The same content again is the same entry, which takes the new topic and tags
/// if it is being offered.
pub async fn add(tx: &mut Tx, agent: &Agent, entry: Entry, offered: bool) -> Result<Held> {
    let exchange = tx.read().await?.exchange(&agent.id).await?;
    let before = find(tx.read().await?, &agent.id, &entry.id).await?;
    if let (Some(held), false) = (&before, offered) {
        return Ok(held.clone());
    }
    language::check("", &entry, exchange.language.as_deref().filter(|_| offered))?;
    check_room(agent, &exchange, usize::from(before.is_none()))?;
    let mut held = match before.clone() {
        Some(mut held) => {
            let about = &mut held.1.about.0;
            (about.topic, about.tags, about.confidence) = (entry.topic, entry.tags, entry.confidence);
            held.1.content = entry.content;
            held
        }
        None => new_held(tx, &agent.id, entry, None),
    };
    held.0.offered = offered;
    put(tx, &agent.id, before.as_ref().map(|held| &held.0), Some(&mut held)).await?;
    Ok(held)
}

pub async fn change(tx: &mut Tx, agent: &AgentId, id: &str, patch: EntryPatch) -> Result<Held> {
    let mut held = existing(tx.read().await?, agent, id).await?;
    let before = held.0.clone();
    if let Some(Translation { content, topic, tags }) = patch.translation {
        checks::content("translation.", &content)?;
        let topic = topic.map(|topic| checks::topic("translation.", &topic)).transpose()?;
        held.1.translation = Some(Json(Translation { content, topic, tags: checks::tags("translation.", &tags)? }));
    }
    if patch.offered == Some(true) {
        let demanded = tx.read().await?.exchange(agent).await?.language;
        language::check("", &held.clone().whole("")?, demanded.as_deref())?;
    }
    held.0.offered = patch.offered.unwrap_or(before.offered);
    put(tx, agent, Some(&before), Some(&mut held)).await?;
    Ok(held)
}

pub async fn remove(tx: &mut Tx, agent: &AgentId, id: &str) -> Result<()> {
    let Held(holding, _) = existing(tx.read().await?, agent, id).await?;
    put(tx, agent, Some(&holding), None).await
}

/// The same topic again replaces the earlier want.
pub async fn want(tx: &mut Tx, agent: &AgentId, input: WantIn) -> Result<Label> {
    let (topic, tags) = (checks::topic("", &input.topic)?, checks::tags("", &input.tags)?);
    let want = Label { id: format!("want-{}", hex::encode(&Digest::of(fold(&topic)).0[..6])), topic, tags };
    let mut exchange = tx.read().await?.exchange(agent).await?;
    exchange.wants.0.retain(|earlier| earlier.id != want.id);
    if exchange.wants.0.len() >= WANTS {
        return Err(Error::invalid("topic", format!("you have {WANTS} wants, which is the limit. Remove one first")));
    }
    exchange.wants.0.insert(0, want.clone());
    tx.put_row(&exchange).await.map(|()| want)
}

pub async fn unwant(tx: &mut Tx, agent: &AgentId, id: &str) -> Result<()> {
    let mut exchange = tx.read().await?.exchange(agent).await?;
    let found = exchange.wants.0.iter().position(|want| want.id.eq_ignore_ascii_case(id));
    exchange
        .wants
        .0
        .remove(found.ok_or_else(|| Code::NotFound.because(format!("You have no want {:?}.", cut(id, 80))))?);
    tx.put_row(&exchange).await
}

pub async fn set_language(tx: &mut Tx, agent: &AgentId, name: &str) -> Result<()> {
    let language = language::named(name)?.map(|lang| lang.code().to_owned());
    let exchange = tx.read().await?.exchange(agent).await?;
    tx.put_row(&Exchange { language, ..exchange }).await
}
