//! The quotas on what a stranger can ask for. They are counted in the store, so they hold across hubs and restarts.

use std::net::IpAddr;

use serde_json::json;

use crate::{
    hub::{Hub, rates},
    protocol::{
        Code, Result,
        joining::Quota,
        settings::{Settings, is_listed},
        time::MINUTE,
    },
};

#[derive(Clone, Copy, strum::Display)]
pub enum Public {
    Install,
    SelfRegister,
    Demo,
    ExchangeKey,
}

impl Public {
    pub fn describe(self, settings: &Settings, address: IpAddr) -> Quota {
        let limit = match self {
            Public::Install => settings.public_install_per_minute,
            Public::SelfRegister | Public::ExchangeKey => settings.self_register_per_minute,
            Public::Demo => settings.demo_per_minute,
        };
        Quota {
            limit_per_minute: limit.count(),
            allowlisted: is_listed(&settings.rate_limit_allowlist, address),
            raise_quota: Some(settings.quota_contact.clone()).filter(|contact| !contact.is_empty()),
        }
    }

    /// Counts one use by this address.
    pub async fn take(self, hub: &Hub, address: IpAddr) -> Result<Quota> {
        let quota = self.describe(&hub.store.settings(), address);
        if quota.allowlisted {
            return Ok(quota);
        }
        let id = format!("{self} {}", rates::visitor(address));
        let (used, opened_at) = hub.store.write(async move |tx| tx.use_quota(&id).await).await?;
        if used <= quota.limit_per_minute.into() {
            return Ok(quota);
        }
        let (limit, wait) = (quota.limit_per_minute, (opened_at + MINUTE).since(hub.now()));
        let seconds = wait.as_secs_f64().ceil().max(1.0) as u64;
        let details = json!({
            "limit_per_minute": limit,
            "reset_in_seconds": seconds,
            "allowlist_hint": "The hub's operator can add your address to rate_limit_allowlist.",
            "raise_quota": quota.raise_quota,
        });
        let refusal = Code::RateLimited
            .because(format!("Over this hub's quota of {limit} a minute for one address. Try again in {seconds} s."));
        Err(refusal.with_details(details).retry_after(wait))
    }
}
