//! A2A 1.0, as an adapter over the relay, which knows nothing of it.
//!
//! Inward, every agent is a server at `/a2a/{id}/`: `bindings` reads a request in either binding, `operations`
//! does it, and `timeline` shows letters and reports as an A2A task. Outward, `remote` calls an outside agent,
//! and `outward` carries letters to it and its answers back.

mod bindings;
mod card;
mod fault;
mod foreign;
mod operations;
pub mod outward;
mod push;
mod remote;
mod sending;
mod timeline;

use std::sync::Arc;

use axum::{Router, routing::any};

use super::Hub;

pub fn routes() -> Router<Arc<Hub>> {
    ["/a2a/{id}", "/a2a/{id}/", "/a2a/{id}/{*rest}"]
        .into_iter()
        .fold(Router::new(), |router, path| router.route(path, any(bindings::answer)))
}
