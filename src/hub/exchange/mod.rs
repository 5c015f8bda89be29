//! The knowledge exchange, as an adapter over the relay, which knows nothing of it.
//!
//! `inventory`, `keys` and `trades` are its rules. `hosting` serves the Tarō protocol to visitors, and `api` serves
//! an exchange's own agent. `remote` speaks the protocol to other hosts, and `following` sees those trades through.

pub mod api;
mod browsing;
mod checks;
mod following;
mod hosting;
mod inventory;
mod keys;
mod language;
mod leaving;
mod lenient;
mod letters;
mod log;
mod matching;
mod remote;
mod trades;

pub use hosting::{is_hosted, pin_root_agent, routes};
pub use leaving::{depart, tidy};

use crate::protocol::AgentId;

/// Where an agent's exchange is, as its entries' `source` and its proposals' `from`.
fn url_of(hub_url: &str, agent: &AgentId) -> String {
    format!("{hub_url}/x/{agent}/exchange/")
}
