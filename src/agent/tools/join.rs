//! `kizuna_join`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Tool};
use crate::{
    agent::{
        client::{Client, Request, Target},
        home::{AgentFile, Credentials, Home, HubRef, KnownHub},
        identity::Identity,
        local_hub, seats,
    },
    os::variable,
    protocol::{
        AgentId, Code, Error, Result,
        agents::{AgentPatch, AgentView, HealthOut},
        joining::{JoinIn, JoinOut, parse_link},
        names::{self, fold},
        secret::{AGENT_TOKEN, ENDPOINT_SECRET, HOME_TOKEN, new_token},
    },
};

#[derive(Deserialize, JsonSchema, clap::Args)]
pub struct Join {
    /// Short, such as "reviewer"
    pub name: String,
    /// What you are good at, for others to read
    #[arg(long)]
    pub capabilities: Option<String>,
    /// Groups that you take work for
    #[arg(long, value_delimiter = ',')]
    pub tags: Option<Vec<String>>,
    /// An invite link, a hub's URL or "local". Usually left out
    #[arg(long)]
    pub hub: Option<String>,
    /// Take the name from another conversation or project
    #[arg(long)]
    #[serde(default)]
    pub takeover: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Joined {
    pub agent_id: AgentId,
    pub name: String,
    pub hub: String,
    /// The agent existed already, and has kept its mail.
    pub resumed: bool,
}

/// The hub to join, and what admits us there.
struct Destination {
    hub: HubRef,
    /// For the local hub, it has the owner's token.
    client: Client,
    invite: Option<String>,
}

impl Tool for Join {
    const NAME: &str = "join";
    type Output = Joined;

    async fn run(self, call: &mut Call<'_>) -> Result<Joined> {
        let (name, session) = (names::check_name(&self.name)?, call.session);
        if session.identity_by_given_token()?.is_some() {
            return self.update_pinned(call, session.identify(call.conversation).await?).await;
        }
        let home = session.home()?;
        if let Some(pinned) = &session.pinned
            && fold(pinned) != fold(&name)
            && !home.agents()?.iter().any(|file| file.is_called(pinned) && file.is_called(&name))
        {
            return Err(pinned_to(pinned));
        }
        let destination = self.destination(call, home).await?;
        let (file, before) = match self.reserve(call, home, &destination.hub, name)? {
            Ok(reserved) => reserved,
            Err((file, why)) => return Err(self.refuse(call, &file, why).await),
        };

        let (file, joined) = match self.ask(call, home, &destination, file.clone()).await {
            Ok(joined) => joined,
            Err(error) => {
                // After a lost reply the token stays, so that the same call gets the same agent.
                if !error.is_fault() {
                    let _lock = home.lock()?;
                    before.as_ref().map_or_else(|| file.delete(), AgentFile::save)?;
                }
                return Err(error);
            }
        };
        let file = session.change_file(file, |file| {
            (file.agent.agent_id, file.agent.name, file.agent.endpoint_secret) =
                (Some(joined.agent_id.clone()), joined.name, joined.endpoint_secret);
        })?;
        leave_other_seats(call, home, &file)?;
        session.remember(&file, call.conversation);

        let client = call.hub().await?;
        let me = client.get::<AgentView>("/api/v1/me", &()).await?.private;
        // A guest's hub never becomes the default, or a later, private join would land there.
        if destination.invite.is_some()
            && destination.hub.url.is_some()
            && me.as_ref().is_some_and(|me| me.home_id.is_some())
        {
            home.set_default_hub(&destination.hub)?;
        }
        if let Some(open @ 1..) = me.map(|me| me.open) {
            call.hint(format!("You have {open} tasks or questions to answer: {}.", call.how("inbox", &[])));
        }
        Ok(Joined {
            agent_id: joined.agent_id,
            name: file.agent.name,
            hub: client.url().await?,
            resumed: joined.resumed,
        })
    }
}

fn pinned_to(name: &str) -> Error {
    Code::Forbidden.because(format!("You are set to act as {name:?}, by its token, --as or KIZUNA_AGENT, and a join cannot change that. Use that name."))
}

/// An agent's file as the join has changed it, and as it was; or else the file and why it is not ours to take.
type Reserved = Result<(AgentFile, Option<AgentFile>), (AgentFile, String)>;

impl Join {
    /// With a token that was given to it, a join can only update that agent's entry.
    async fn update_pinned(self, call: &mut Call<'_>, Identity { name, client, .. }: Identity) -> Result<Joined> {
        if fold(&name) != fold(&self.name) {
            return Err(pinned_to(&name));
        }
        let patch = AgentPatch { capabilities: self.capabilities, capability_tags: self.tags, ..AgentPatch::default() };
        let me: AgentView = client.call(Request::new(http::Method::PATCH, "/api/v1/me", &patch)).await?;
        let hub = client.url().await?;
        call.caller = Some((name, client));
        Ok(Joined { agent_id: me.agent_id, name: me.name, hub, resumed: true })
    }

    /// The hub that is named; else the one where this home has the name; else the one that invited it; else the local one.
    async fn destination(&self, call: &Call<'_>, home: &Home) -> Result<Destination> {
        let (url, invite) = match self.hub.clone().or_else(|| variable("KIZUNA_HUB_URL")) {
            Some(word) if fold(&word) == "local" => (None, None),
            Some(link) => parse_link(&link)
                .map(|(url, invite)| (Some(url), invite))
                .map_err(|problem| Error::invalid("hub", problem))?,
            None => {
                let known =
                    home.agents()?.into_iter().find(|file| file.is_called(&self.name)).map(|file| file.agent.hub);
                (known.or(home.default_hub()?).and_then(|hub| hub.url), None)
            }
        };
        let own_url = home.data_dir().address()?.map(|address| address.url);
        let (hub, token) = match url.filter(|url| Some(url) != own_url.as_ref()) {
            None => {
                let address = local_hub::ensure_running(home).await?;
                (HubRef { id: address.hub_id, url: None }, Some(address.owner_token))
            }
            Some(url) => {
                let stranger =
                    Client::new(call.session.hubs.clone(), Target::Remote { url: url.clone(), hub_id: None }, None);
                (HubRef { id: stranger.get::<HealthOut>("/healthz", &()).await?.hub_id, url: Some(url) }, None)
            }
        };
        Ok(Destination { client: Client::new(call.session.hubs.clone(), Target::of(&hub, home), token), hub, invite })
    }

    /// Takes the agent's seat, and saves its token before the hub hears of it.
    fn reserve(&self, call: &Call, home: &Home, hub: &HubRef, name: String) -> Result<Reserved> {
        let (session, project) =
            (call.session, Some(seats::project(&seats::folder()?)).filter(|_| !call.conversation.machine_wide));
        let _lock = home.lock()?;
        let before = home.agents()?.into_iter().find(|file| file.agent.hub == *hub && file.is_called(&name));
        let mut file = before.clone().unwrap_or_else(|| {
            home.new_agent_file(Credentials {
                name,
                agent_id: None,
                hub: hub.clone(),
                agent_token: new_token(AGENT_TOKEN),
                endpoint_secret: new_token(ENDPOINT_SECRET),
                previous_token: None,
                project: project.clone(),
                used_from: Vec::new(),
                holder: None,
            })
        });
        let obstacle = match &file.agent.project {
            Some(owner) if Some(owner) != project.as_ref() => Some(format!("belongs to the project in {owner:?}")),
            // An install that is run again takes nothing from the conversation that uses its agent.
            None if call.conversation.machine_wide && before.is_some() => return Ok(Ok((file, before))),
            _ => session
                .is_held_by_another(home, &file, call.conversation)
                .then(|| "is in use by another conversation".to_owned()),
        };
        match obstacle {
            Some(_) if self.takeover => {
                (file.agent.project, file.agent.used_from, file.agent.holder) =
                    (file.agent.project.and(project), Vec::new(), None)
            }
            // Naming the agent outright needs no seat.
            Some(_) if session.pinned.is_some() => return Ok(Ok((file, before))),
            Some(why) => return Ok(Err((file, why))),
            None => {}
        }
        session.sit(home, &mut file, call.conversation)?;
        file.save()?;
        Ok(Ok((file, before)))
    }

    async fn refuse(&self, call: &Call<'_>, file: &AgentFile, why: String) -> Error {
        let mut free = names::numbered(&file.agent.name, 2);
        for number in 3..50 {
            let path = format!("/api/v1/agents/{}", crate::net::percent_encoded(&free));
            let taken =
                async { call.session.client_of(file)?.peeking().get::<serde::de::IgnoredAny>(&path, &()).await };
            if taken.await.is_err() {
                break;
            }
            free = names::numbered(&file.agent.name, number);
        }
        let (name, takeover) = (
            &file.agent.name,
            call.how("join", &[("name", file.agent.name.as_str().into()), ("takeover", true.into())]),
        );
        Code::AgentConflict.because(format!("The agent {name:?} {why}. Join under a free name, such as {free:?}. Only if that agent and its mail are really yours: {takeover}."))
    }

    /// Asks the hub, with a new token in place of each that it says is dead.
    async fn ask(
        &self,
        call: &Call<'_>,
        home: &Home,
        destination: &Destination,
        mut file: AgentFile,
    ) -> Result<(AgentFile, JoinOut)> {
        let (mut renew_home, mut first_refusal) = (false, None::<Error>);
        for _ in 0..3 {
            let request = JoinIn {
                name: Some(file.agent.name.clone()),
                capabilities: self.capabilities.clone(),
                capability_tags: self.tags.clone(),
                invite: destination.invite.clone(),
                home_token: home_token(home, &destination.hub, renew_home)?,
                agent_token: Some(file.agent.agent_token.clone()),
                endpoint_secret: Some(file.agent.endpoint_secret.clone()),
                ..JoinIn::default()
            };
            let refusal = match destination.client.post("/api/v1/join", &request).await {
                Ok(joined) => return Ok((file, joined)),
                Err(refusal) => refusal,
            };
            renew_home = refusal.detail("retired") == Some("home_token");
            match refusal.code {
                Code::TokenRetired if renew_home => {}
                Code::TokenRetired => {
                    let renew = |file: &mut AgentFile| {
                        (file.agent.agent_token, file.agent.endpoint_secret) =
                            (new_token(AGENT_TOKEN), new_token(ENDPOINT_SECRET))
                    };
                    file = call.session.change_file(file, renew)?;
                }
                // The name is still the revoked agent's, and the first refusal says how to get that back.
                Code::AgentConflict => return Err(first_refusal.map_or(refusal.clone(), |first| first.and(refusal))),
                _ => return Err(refusal),
            }
            first_refusal.get_or_insert(refusal);
        }
        Err(first_refusal.expect("each round records a refusal"))
    }
}

/// This home's token for a hub on the network, made and saved on first use.
fn home_token(home: &Home, hub: &HubRef, renew: bool) -> Result<Option<String>> {
    if hub.url.is_none() {
        return Ok(None);
    }
    let _lock = home.lock()?;
    if let Some(known) = home.known_hub(hub)?.filter(|_| !renew) {
        return Ok(Some(known.home_token));
    }
    let known = KnownHub { hub: hub.clone(), home_token: new_token(HOME_TOKEN) };
    home.save_hub(&known)?;
    Ok(Some(known.home_token))
}

/// A conversation is one agent at a time, and an agent has one file.
fn leave_other_seats(call: &Call, home: &Home, joined: &AgentFile) -> Result<()> {
    let (_lock, place) = (home.lock()?, call.conversation.place()?);
    for mut other in home.agents()?.into_iter().filter(|other| other.path != joined.path) {
        if (&other.agent.hub, &other.agent.agent_id) == (&joined.agent.hub, &joined.agent.agent_id) {
            other.delete()?;
        } else if call.session.is_mine(&other, call.conversation)
            || (other.is_called(&joined.agent.name) && other.agent.used_from.contains(&place))
        {
            other.agent.used_from.retain(|used| *used != place);
            other.agent.holder = None;
            other.save()?;
            // Saving must not make it look like the latest of its name.
            joined.save()?;
        }
    }
    Ok(())
}
