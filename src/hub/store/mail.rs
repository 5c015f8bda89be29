//! A page of an agent's mail, from its doorstep or else from the database.

use std::sync::Arc;

use super::{Letter, Mail, MailRange, Stage, Store};
use crate::protocol::{AgentId, LetterId, Result, paging::fitting};

pub struct MailPage {
    pub mail: Vec<Mail>,
    /// How many letters lie at the stages asked for, and how many are open.
    pub total: i64,
    pub open_total: i64,
}

impl Store {
    /// The page ends with the letter that uses up `max_bytes`.
    pub async fn mail(&self, agent: &AgentId, stages: &[Stage], range: &MailRange, max_bytes: i64) -> Result<MailPage> {
        if let Some(mut page) = self.mail_on_doorstep(agent, stages, range).await {
            page.mail.truncate(fitting(page.mail.iter().map(|mail| mail.letter.size), max_bytes));
            return Ok(page);
        }
        let mut reader = self.read().await?;
        let mut counts = reader.count_mail(agent, &[stages, &[Stage::Open]].concat(), range.within).await?;
        let open_total = counts.pop().unwrap_or(0);
        let filled: Vec<Stage> =
            stages.iter().zip(&counts).filter(|(_, count)| **count > 0).map(|(stage, _)| *stage).collect();
        let mut letters = reader.mail(agent, &filled, range).await?;
        let total = counts.iter().sum::<i64>().max(letters.len() as i64);
        letters.truncate(fitting(letters.iter().map(|letter| letter.size), max_bytes));
        drop(reader);
        Ok(MailPage { mail: self.with_contents(letters).await?, total, open_total })
    }

    async fn mail_on_doorstep(&self, agent: &AgentId, stages: &[Stage], range: &MailRange) -> Option<MailPage> {
        if range.within.is_some() || range.newest_first || !stages.iter().all(|stage| stage.is_unread()) {
            return None;
        }
        let page = self.shared.doorsteps.look(agent, |doorstep| {
            let viewed = doorstep.unread.iter().filter(|mail| stages.contains(&mail.letter.stage));
            let later = viewed.clone().filter(|mail| mail.letter.id > range.after);
            let mail = later.skip(range.window.offset as usize).take(range.window.limit as usize).cloned().collect();
            MailPage { mail, total: viewed.count() as i64, open_total: doorstep.open }
        });
        page.await
    }

    pub async fn with_contents(&self, letters: Vec<Letter>) -> Result<Vec<Mail>> {
        if letters.is_empty() {
            return Ok(Vec::new());
        }
        let contents = self.read().await?.contents(&letters).await?;
        let contents = contents.into_iter().map(|stored| stored.map(|stored| Arc::new(stored.json)));
        Ok(letters.into_iter().zip(contents).map(|(letter, content)| Mail { letter, content }).collect())
    }

    pub async fn count_unread(&self, agent: &AgentId, within: Option<LetterId>) -> Result<i64> {
        match self.shared.doorsteps.look(agent, |doorstep| doorstep.unread.len() as i64).await {
            Some(unread) if within.is_none() => Ok(unread),
            _ => Ok(self.read().await?.count_mail(agent, &[Stage::New, Stage::Unread], within).await?.iter().sum()),
        }
    }
}
