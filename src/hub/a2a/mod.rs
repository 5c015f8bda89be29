//! A2A 1.0, as an adapter over the relay, which knows nothing of it.
//!
//! Inward, every agent is a server at `/a2a/{id}/`: `bindings` takes a request in either binding, `operations`
//! does it, and `timeline` shows letters and reports as an A2A task. `outward` carries letters to outside agents,
//! and their answers back.

mod bindings;
mod card;
mod fault;
mod foreign;
mod notifications;
mod operations;
pub mod outward;
mod push;
mod requests;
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
