//! `kizuna --selftest`: checks each thing that a letter depends on, and names the fix for any that fails.

use std::{process::ExitCode, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use serde::Serialize;
use serde_json::json;

use super::{render::print_either, throwaway::Throwaway, tools::conversation};
use crate::{
    agent::{
        Identity, Session,
        client::{Client, Request, Target, new_key},
        home::Home,
        tools::join::Join,
    },
    hosts::HOSTS,
    letterbox::BoxDir,
    protocol::{
        Code, Time, VERSION,
        agents::{AgentView, HealthOut},
        letter::Envelope,
        mailbox::{AckIn, AckOut, MailItem},
        signature,
        tasks::SendOut,
    },
    service::Service,
};

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// For a failure, with its fix.
    detail: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    /// None if the check failed, so that those that depend on it are not run.
    fn note<T>(&mut self, name: &'static str, result: Result<(T, String)>) -> Option<T> {
        let (value, detail) =
            result.map_or_else(|error| (None, format!("{error:#}")), |(value, detail)| (Some(value), detail));
        self.0.push(Check { name, ok: value.is_some(), detail });
        value
    }
}

pub async fn run(session: &Session, json: bool) -> Result<ExitCode> {
    let mut checks = Checks::default();
    checks.note("home", check_home(session));
    match checks.note("identity", identities(session).await) {
        Some(agents) if agents.is_empty() => on_throwaway_hub(&mut checks).await?,
        agents => {
            for agent in agents.into_iter().flatten() {
                check_agent(&mut checks, agent.clone()).await;
                checks.note("box", check_box(session.home()?, agent).await);
            }
        }
    }
    for host in HOSTS.into_iter().filter(|host| host.is_installed()) {
        checks.note(host.key, host.check().map(|detail| ((), detail)));
    }
    let ok = checks.0.iter().all(|check| check.ok);
    print_either(json, &json!({ "ok": ok, "version": VERSION, "checks": checks.0 }), || {
        let lines = checks
            .0
            .iter()
            .map(|check| format!("\n{:<5} {:<11} {}", if check.ok { "ok" } else { "FAIL" }, check.name, check.detail));
        format!("kizuna {VERSION}{}", lines.collect::<String>())
    })?;
    Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check_home(session: &Session) -> Result<((), String)> {
    let Home(path) = session.home()?;
    let writable = crate::os::create_private_dir(path).and_then(|()| tempfile::tempfile_in(path));
    writable.with_context(|| {
        format!("{} cannot be written. Fix its permissions, or set KIZUNA_HOME to another folder", path.display())
    })?;
    for folder in [path.join("agents"), session.home()?.data_dir().0] {
        ensure!(
            crate::os::mode_of(&folder).is_none_or(|mode| mode & 0o077 == 0),
            "other users can read {0}, which holds secrets. Run: chmod 700 {0:?}",
            folder.display()
        );
    }
    Ok(((), path.display().to_string()))
}

/// The agent that a command here acts as; or else the home's latest few; or none.
async fn identities(session: &Session) -> Result<(Vec<Identity>, String)> {
    let agents = match session.identify(&conversation()).await {
        Ok(identity) => vec![identity],
        Err(error) if error.code != Code::NotJoined || session.is_pinned() => bail!(error),
        Err(_) => {
            let files = session.home()?.agents()?.into_iter().filter(|file| file.agent.agent_id.is_some()).take(5);
            futures_util::future::try_join_all(files.map(|file| session.identity_of(file))).await?
        }
    };
    let names: Vec<&str> = agents.iter().map(|agent| &*agent.name).collect();
    let detail = if names.is_empty() {
        "not joined yet, so the rest is tested against a throwaway hub".to_owned()
    } else {
        names.join(", ")
    };
    Ok((agents, detail))
}

async fn on_throwaway_hub(checks: &mut Checks) -> Result<()> {
    let join = async {
        let hub = Throwaway::start().await?;
        let session = Session::new(Ok(hub.home.clone()), Some("selftest".to_owned()));
        let join = Join {
            name: "selftest".to_owned(),
            capabilities: None,
            tags: None,
            hub: Some("local".to_owned()),
            takeover: false,
        };
        session.call(&conversation(), join).await.map_err(|failure| anyhow::anyhow!(failure.message))?;
        Ok(((session.identify(&conversation()).await?, hub), "joined a throwaway hub".to_owned()))
    };
    let Some((agent, hub)) = checks.note("join", join.await) else { return Ok(()) };
    check_agent(checks, agent).await;
    hub.stop().await
}

async fn check_agent(checks: &mut Checks, agent: Identity) -> Option<()> {
    // A test is no sign that the agent itself is there.
    let client = agent.client.peeking();
    let health = async {
        let health: HealthOut = client.with_token(None).get("/readyz", &()).await?;
        Ok((health.time, format!("{} is ready, version {}", client.url().await?, health.version)))
    };
    let hub_time = checks.note("hub", health.await)?;
    checks.note("clock", check_clock(hub_time));
    let token = async {
        let me: AgentView = client.get("/api/v1/me", &()).await?;
        Ok((me.agent_id.clone(), format!("accepted for {} ({})", me.name, me.agent_id)))
    };
    let id = checks.note("token", token.await)?;
    checks.note("letter", pass_a_letter(&client, &id, agent.endpoint_secret.as_deref()).await)
}

/// An agent needs no box, but one that is installed must be running.
async fn check_box(home: &Home, mut agent: Identity) -> Result<((), String)> {
    let dir = BoxDir::of(home, &agent.agent_id().await?, &agent);
    if let Some(url) = dir.url()? {
        let client = Client::new(Default::default(), Target::Remote { url: url.clone(), hub_id: None }, None);
        let health: serde_json::Value =
            client.get("/healthz", &()).await.context("it does not answer. Stop it and start it again")?;
        ensure!(health["hub_reachable"] == true, "it runs, but cannot fetch from the hub. Its log says why");
        return Ok(((), format!("{} pending, KIZUNA_BOX_URL={url}", health["spool"])));
    }
    match Service::all(home)?.into_iter().find(|service| service.definition.ready_lock == dir.ready_lock()) {
        Some(service) => bail!(
            "{} is not running. {} Run `kizuna service install --box` again",
            service.name,
            service.last_error().unwrap_or_default()
        ),
        None => Ok(((), "none is running, and the tools need none".to_owned())),
    }
}

fn check_clock(hub_time: Time) -> Result<((), String)> {
    let off = (Time::system().0 - hub_time.0).abs() / 1000;
    ensure!(
        off < signature::CLOCK_TOLERANCE_S,
        "this machine's clock and the hub's are {off} s apart, so signatures look stale. Turn on time sync (NTP) on both"
    );
    Ok(((), format!("within {} s of the hub's", off + 1)))
}

/// A note to itself, fetched by its id so that no other letter is touched.
async fn pass_a_letter(client: &Client, me: &str, secret: Option<&str>) -> Result<((), String)> {
    let (started, key) = (Instant::now(), new_key());
    let text = format!("Self-test {key}. There is nothing to do.");
    let note = json!({ "to": me, "note": true, "content": { "body": text } });
    let id = client.call::<SendOut>(Request::new(Method::POST, "/api/v1/tasks", &note).with_key(key)).await?.task_id;
    let item: MailItem = client.get(&format!("/api/v1/mailbox/{id}"), &()).await?;
    client.post::<AckOut>("/api/v1/mailbox/ack", &AckIn { task_ids: vec![id], read: None }).await?;

    ensure!(
        serde_json::from_str::<Envelope>(&item.payload)?.content.text() == text,
        "the letter came back changed. Run `kizuna audit verify` on the hub"
    );
    let is_signed = secret
        .map(|secret| signature::verify(secret, &item.signed_at.to_string(), item.payload.as_bytes(), &item.signature));
    ensure!(is_signed != Some(false), "the signature does not match the saved endpoint secret. Run `kizuna rotate`");
    Ok((
        (),
        format!(
            "sent, fetched{} and receipted in {} ms",
            if is_signed.is_some() { ", verified" } else { "" },
            started.elapsed().as_millis()
        ),
    ))
}
