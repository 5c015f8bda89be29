//! What an operator can change while a hub runs.

use std::{net::IpAddr, time::Duration};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Error, Result, Time, from_json, limits, to_json};

/// A number that may have a fraction, as all the original's settings may.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Amount(pub f64);

impl Amount {
    pub fn seconds(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }

    pub fn count(self) -> u32 {
        self.0.ceil() as u32
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.fract() == 0.0 {
            true => serializer.serialize_i64(self.0 as i64),
            false => serializer.serialize_f64(self.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// Seconds before each retry of a webhook: 1 to 10 steps, each 1 to 604,800.
    pub retry_ladder_s: Vec<u32>,
    /// How long a webhook has for its receipt, 1 to 120.
    pub ack_timeout_s: Amount,
    /// Webhook attempts under way at once, not counting slow ones; 1 to 256.
    pub delivery_concurrency: Amount,
    /// Each retry moves by up to this many seconds either way, 0 to 300.
    pub jitter_s: Amount,
    /// Audit records younger than this cannot be pruned, 1 to 3,650.
    pub audit_retention_days: Amount,
    /// Keeps titles out of the audit, and erases content 30 days after a task has ended and been read.
    pub content_minimized: bool,
    /// An agent is online for this long after a call, 30 to 3,600.
    pub heartbeat_window_s: Amount,
    /// Per address, 1 to 600.
    pub public_install_per_minute: Amount,
    /// Per address, 1 to 600.
    pub self_register_per_minute: Amount,
    /// Per address, 1 to 600.
    pub demo_per_minute: Amount,
    /// Up to 200 addresses or CIDR ranges that the three public quotas spare.
    pub rate_limit_allowlist: Vec<String>,
    /// Whom to ask for a higher quota.
    pub quota_contact: String,
    /// Per agent; 0 turns it off.
    pub send_per_minute: Amount,
    /// Per caller; 0 turns it off.
    pub requests_per_minute: Amount,
    /// Unread letters from one sender to one recipient; 0 turns it off.
    pub mailbox_limit: Amount,
    /// The sender is told once when a task's recipient has shown no sign for this long; 0 turns it off.
    pub stall_notice_s: Amount,
    /// Up to 200 addresses or CIDR ranges that a guest's webhook may use although they are not public.
    pub webhook_allowlist: Vec<String>,
    /// The agent whose knowledge exchange is also served at the hub's root; empty for none.
    pub exchange_agent: String,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            retry_ladder_s: vec![180, 600, 1800, 3600, 7200],
            ack_timeout_s: Amount(10.0),
            delivery_concurrency: Amount(32.0),
            jitter_s: Amount(5.0),
            audit_retention_days: Amount(180.0),
            content_minimized: true,
            heartbeat_window_s: Amount(300.0),
            public_install_per_minute: Amount(10.0),
            self_register_per_minute: Amount(10.0),
            demo_per_minute: Amount(10.0),
            rate_limit_allowlist: Vec::new(),
            quota_contact: String::new(),
            send_per_minute: Amount(600.0),
            requests_per_minute: Amount(6000.0),
            mailbox_limit: Amount(5000.0),
            stall_notice_s: Amount(3600.0),
            webhook_allowlist: Vec::new(),
            exchange_agent: String::new(),
        }
    }
}

impl Settings {
    /// These settings with the named ones changed.
    pub fn merged(&self, changes: Map<String, Value>) -> Result<Settings> {
        let mut all: Map<String, Value> = from_json(to_json(self).as_bytes())?;
        all.extend(changes);
        let settings: Settings = from_json(to_json(&all).as_bytes())?;
        settings.check()?;
        Ok(settings)
    }

    fn check(&self) -> Result<()> {
        let ladder = &self.retry_ladder_s;
        if !(1..=10).contains(&ladder.len()) || !ladder.iter().all(|step| (1..=604_800).contains(step)) {
            return Err(Error::invalid("retry_ladder_s", "must be 1 to 10 whole numbers, each from 1 to 604800"));
        }
        for (field, Amount(value), min, max) in [
            ("ack_timeout_s", self.ack_timeout_s, 1.0, 120.0),
            ("delivery_concurrency", self.delivery_concurrency, 1.0, 256.0),
            ("jitter_s", self.jitter_s, 0.0, 300.0),
            ("audit_retention_days", self.audit_retention_days, 1.0, 3650.0),
            ("heartbeat_window_s", self.heartbeat_window_s, 30.0, 3600.0),
            ("public_install_per_minute", self.public_install_per_minute, 1.0, 600.0),
            ("self_register_per_minute", self.self_register_per_minute, 1.0, 600.0),
            ("demo_per_minute", self.demo_per_minute, 1.0, 600.0),
            ("send_per_minute", self.send_per_minute, 0.0, 1e9),
            ("requests_per_minute", self.requests_per_minute, 0.0, 1e9),
            ("mailbox_limit", self.mailbox_limit, 0.0, 1e9),
            ("stall_notice_s", self.stall_notice_s, 0.0, 2_592_000.0),
        ] {
            if !(min..=max).contains(&value) {
                return Err(Error::invalid(field, format!("must be from {min} to {max}")));
            }
        }
        for (field, list) in
            [("rate_limit_allowlist", &self.rate_limit_allowlist), ("webhook_allowlist", &self.webhook_allowlist)]
        {
            limits::check_count(field, list.len(), 200)?;
            list.iter()
                .try_for_each(|entry| parse_range(entry).map(drop))
                .map_err(|problem| Error::invalid(field, problem))?;
        }
        limits::check_chars("quota_contact", &self.quota_contact, 500)
    }
}

/// Reads an address or a CIDR range. An IPv4 address in IPv6 form counts as IPv4.
pub fn parse_range(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let single = || text.parse().map(|address: IpAddr| address.to_canonical().into());
    text.parse().or_else(|_| single()).map_err(|_| format!("{text:?} is not an IP address or a CIDR range"))
}

pub fn is_listed(ranges: &[String], address: IpAddr) -> bool {
    ranges.iter().flat_map(|entry| parse_range(entry)).any(|range| range.contains(&address.to_canonical()))
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SettingsOut {
    pub settings: Settings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<Time>,
}
