//! Handles for the test suite, which drives the real binary. They exist only under `KIZUNA_TEST_CONTROLS`,
//! and then only for the admin.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    Hub,
    outbound::{Lookup, system_lookup},
    upkeep,
};
use crate::{
    os::variable,
    protocol::{Error, Result},
};

#[derive(Default)]
pub struct TestControls {
    /// The variable's value: any text turns the controls on, and `no-hints` also stops NOTIFY.
    mode: Option<String>,
    fail_dispatcher: AtomicBool,
    hosts: Arc<Mutex<HashMap<String, IpAddr>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Command {
    /// Moves the clock. The reply comes once every timer that this makes due has fired.
    advance_s: f64,
    /// Names for a stub resolver, which stands in for DNS altogether.
    hosts: HashMap<String, IpAddr>,
    panic_dispatcher: bool,
    /// The time that passes counts as time in which nobody used the hub.
    idle: bool,
}

impl TestControls {
    pub fn from_environment() -> Self {
        TestControls { mode: variable("KIZUNA_TEST_CONTROLS"), ..TestControls::default() }
    }

    pub fn are_on(&self) -> bool {
        self.mode.is_some()
    }

    pub fn allow_hints(&self) -> bool {
        self.mode.as_deref() != Some("no-hints")
    }

    pub fn lookup(&self) -> Lookup {
        if !self.are_on() {
            return system_lookup();
        }
        let hosts = self.hosts.clone();
        Arc::new(move |host| {
            let found = hosts.lock().get(&host).map(|address| vec![SocketAddr::new(*address, 0)]);
            Box::pin(std::future::ready(found.ok_or_else(|| std::io::Error::other("no such host"))))
        })
    }

    pub fn fail_dispatcher_if_asked(&self) {
        assert!(!self.fail_dispatcher.load(SeqCst), "a test asked the dispatcher to panic");
    }
}

impl Command {
    pub async fn run(self, hub: &Hub) -> Result<()> {
        let span = std::time::Duration::try_from_secs_f64(self.advance_s)
            .map_err(|error| Error::invalid("advance_s", error))?;
        hub.test_controls.hosts.lock().extend(self.hosts);
        hub.test_controls.fail_dispatcher.store(self.panic_dispatcher, SeqCst);
        if !self.idle {
            hub.last_request.store((hub.now() + span).0, SeqCst);
        }
        hub.store.shared.clock.advance(span);
        upkeep::catch_up(hub).await.map(drop)
    }
}
