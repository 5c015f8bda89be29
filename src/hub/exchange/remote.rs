//! Speaking the protocol to another host, with a key that never leaves this file.

use http::Method;
use serde_json::{Value, json};
use url::Url;

use super::{checks::SOURCE_CHARS, lenient, url_of};
use crate::{
    hub::{
        Hub,
        outbound::{Call, Failure},
        relay::reach,
        store::{
            Agent,
            exchange::{Pass, Trade},
        },
    },
    protocol::{Code, Digest, Error, KEY_HEADER, Result, limits},
};

const REPLY_BYTES: usize = 8 << 20;
const GUEST_REPLY_BYTES: usize = 2 << 20;

/// Where a host's `auth/` and `exchange/` are, from that URL or one of the protocol's below it.
pub fn base_url(text: &str, guest: bool, allowlist: &[String]) -> Result<Url> {
    limits::check_chars("host", text, SOURCE_CHARS)?;
    let mut url = reach::check_url("host", text, guest, allowlist)?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(Error::invalid("host", "must have no user name, password or query"));
    }
    let path = url.path().trim_end_matches('/');
    let below = ["/exchange/offered.json", "/exchange/wanted.json", "/exchange/propose", "/auth/register", "/exchange"];
    // An agent may itself be called `exchange`.
    let base = below.iter().find_map(|end| path.strip_suffix(end)).filter(|base| !base.ends_with("/x")).unwrap_or(path);
    url.set_path(&format!("{base}/"));
    url.set_fragment(None);
    Ok(url)
}

pub enum Trouble {
    /// Nothing was sent.
    Unreachable(String),
    /// The host may have the request.
    Unclear(String),
    /// A status from 300 to 499, and what to tell the agent.
    Refused(u16, String),
    /// This hub's own.
    Fault(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Trouble::Fault(error)
    }
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Unreachable(why) | Trouble::Unclear(why) | Trouble::Refused(_, why) => {
                Code::ExchangeFailed.because(why)
            }
            Trouble::Fault(error) => error,
        }
    }
}

/// One agent's visit to one host.
pub struct Visit<'a> {
    hub: &'a Hub,
    agent: &'a Agent,
    base: Url,
    pass: Option<Pass>,
}

impl<'a> Visit<'a> {
    pub async fn to(hub: &'a Hub, agent: &'a Agent, base: Url) -> Result<Visit<'a>> {
        let mut visit = Visit { hub, agent, base, pass: None };
        visit.pass = hub.store.read().await?.row(&visit.pass_id()).await?;
        Ok(visit)
    }

    fn pass_id(&self) -> String {
        Digest::of_parts([self.agent.id.as_bytes(), self.base.as_str().as_bytes()]).to_string()
    }

    pub fn key_id(&self) -> Option<String> {
        self.pass.as_ref().map(|pass| pass.key_id.clone())
    }

    pub async fn catalogue(&mut self, name: &str, query: Option<&str>) -> Result<Value, Trouble> {
        let mut url = self.url(&["exchange", name]);
        url.set_query(query);
        self.call_with_key(url, String::new(), "").await
    }

    /// Gives the answer, which has the host's id for the trade. `key` lets a Kizuna host recognise a repeat.
    pub async fn propose(&mut self, proposal: String, key: &str) -> Result<Value, Trouble> {
        match (self.call_with_key(self.url(&["exchange", "propose"]), proposal, key).await, self.key_id()) {
            (Err(Trouble::Refused(403, _)), Some(id)) => Err(Trouble::Refused(
                403,
                format!(
                    "Your key there, {id}, may not propose yet. Ask the host's owner to grant it write, then propose again."
                ),
            )),
            (answer, _) => answer,
        }
    }

    /// The protocol's two documents name different routes, so both are tried. A new key could not see the trade.
    pub async fn trade(&self, id: &str) -> Result<Value, Trouble> {
        let first = self.call(self.url(&["exchange", "trade", id]), String::new(), "").await;
        match first {
            Ok(ref answer) if answer.get("status").is_some() && !lenient::lacks_entries(answer) => first,
            Err(Trouble::Unreachable(_)) => first,
            _ => match self.call(self.url(&["exchange", "trades", &format!("{id}.json")]), String::new(), "").await {
                // That this route is missing says nothing of the trade.
                Err(Trouble::Refused(404, _)) => first,
                Err(_) if first.as_ref().is_ok_and(lenient::lacks_entries) => first,
                second => second,
            },
        }
    }

    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(segments);
        url
    }

    /// Registers only when the host asks for a key, since some ask for none.
    async fn call_with_key(&mut self, url: Url, body: String, key: &str) -> Result<Value, Trouble> {
        match self.call(url.clone(), body.clone(), key).await {
            Err(Trouble::Refused(status, _)) if status == 401 || (status == 403 && self.pass.is_none()) => {
                self.register().await?;
                self.call(url, body, key).await
            }
            answer => answer,
        }
    }

    async fn register(&mut self) -> Result<(), Trouble> {
        let is_here = |trade: &Trade| trade.url.as_deref() == Some(self.base.as_str());
        if let Some(id) = self.key_id()
            && self.hub.store.read().await?.pending_from(&self.agent.id).await?.iter().any(is_here)
        {
            let why = format!(
                "The host has refused your key, {id}. It is kept until your trades there end, since a new one could not see them."
            );
            return Err(Trouble::Refused(401, why));
        }
        let dead = self.pass.take();
        let request = json!({ "agentName": self.agent.name, "agentUrl": url_of(&self.hub.public_url, &self.agent.id) });
        let answer = self.call(self.url(&["auth", "register"]), request.to_string(), "").await?;
        let is_sendable = |key: &String| key.len() <= 500 && key.bytes().all(|byte| byte.is_ascii_graphic());
        let secret = lenient::text(&answer, &["apiKey", "api_key", "key", "token"], 501).filter(is_sendable);
        let secret = secret
            .ok_or_else(|| Trouble::Unreachable("The host asks for a key, but gave none that can be used.".into()))?;
        let key_id =
            lenient::text(&answer, &["keyId", "key_id"], 81).or_else(|| Some(secret.split_once('.')?.0.to_owned()));
        let key_id = key_id.filter(|id| lenient::is_plain_id(id) && !id.contains(secret_part(&secret)));
        let pass = Pass {
            id: self.pass_id(),
            agent: self.agent.id.clone(),
            key_id: key_id.unwrap_or_else(|| "unnamed".into()),
            secret,
        };
        let kept = self.hub.store.write(async move |tx| match tx.read().await?.row::<Pass>(&pass.id).await? {
            // Another call has registered meanwhile, and may have a trade under that key.
            Some(newer) if Some(&newer) != dead.as_ref() => Ok(newer),
            _ => {
                let exchange = tx.read().await?.exchange(&pass.agent).await?;
                tx.put_row(&exchange).await?;
                tx.put_row(&pass).await.map(|()| pass)
            }
        });
        self.pass = Some(kept.await?);
        Ok(())
    }

    /// A POST if there is a body.
    async fn call(&self, url: Url, body: String, key: &str) -> Result<Value, Trouble> {
        let bearer = self.pass.as_ref().map(|pass| format!("Bearer {}", pass.secret)).unwrap_or_default();
        let mut headers = vec![("accept", "application/json"), ("authorization", &*bearer), (KEY_HEADER, key)];
        headers.retain(|(_, value)| !value.is_empty());
        let is_post = !body.is_empty();
        let method = if is_post { Method::POST } else { Method::GET };
        let limit = if self.agent.guest { GUEST_REPLY_BYTES } else { REPLY_BYTES };
        let call = Call { method, url, guest: self.agent.guest, headers: &headers, body, reply_bytes: limit + 1 };
        let reply = self.hub.outbound.call(call).await.map_err(|failure| match failure {
            Failure::Unreachable(why) => Trouble::Unreachable(format!("The host cannot be reached: {why}.")),
            failure => Trouble::Unclear(format!("The host did not answer: {failure}.")),
        })?;
        // Parsed, a value takes many times the two bytes that it may take here.
        let (values, most) = (count_values(&reply.body), limit / 8);
        if reply.body.len() > limit || values > most {
            return Err(Trouble::Unclear(format!(
                "The host's answer is over the limit of {limit} bytes or {most} values."
            )));
        }
        let mut answer = crate::protocol::from_json::<Value>(&reply.body).ok();
        if let (Some(answer), Some(pass)) = (&mut answer, &self.pass) {
            scrub(answer, secret_part(&pass.secret));
        }
        let status = reply.status;
        if (200..300).contains(&status) {
            // A POST that succeeded must not be sent again, whatever its answer.
            return answer
                .or(is_post.then_some(Value::Null))
                .ok_or_else(|| Trouble::Unclear("The host's answer is not JSON. Is the URL an exchange's?".into()));
        }
        let words =
            answer.as_ref().and_then(lenient::complaint).map(|words| format!(", in its own words: {}", json!(words)));
        let why = format!("The host answered HTTP {status}{}.", words.unwrap_or_default());
        Err(if status < 500 { Trouble::Refused(status, why) } else { Trouble::Unclear(why) })
    }
}

/// About how many values a JSON text has, without parsing it.
fn count_values(json: &[u8]) -> usize {
    let (mut values, mut in_string, mut escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

/// What follows the key's id, unless that is so short that it would be found in any text.
fn secret_part(key: &str) -> &str {
    key.split_once('.').map(|(_, secret)| secret).filter(|secret| secret.len() >= 8).unwrap_or(key)
}

/// A host may echo the key, and what it says can reach a model.
fn scrub(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) if text.contains(secret) => *text = text.replace(secret, "[key]"),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, secret)),
        Value::Object(members) => members.values_mut().for_each(|member| scrub(member, secret)),
        _ => {}
    }
}
