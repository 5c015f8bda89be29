//! The operator's console at `/admin`, and the landing page at `/`.
//!
//! The pages are plain files in `assets/` and `landing/`, compiled in. They use the admin's API, to which the
//! other files here add what only a person needs.

pub mod activity;
pub mod letters;
mod pages;
pub mod session;

use std::sync::Arc;

use axum::{
    Router,
    response::Redirect,
    routing::{get, post},
};

use super::Hub;

/// What only a browser calls. The rest is in the table in `http`.
pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/", get(pages::front))
        .route("/index.html", get(pages::landing))
        .route("/favicon.ico", get(pages::icon))
        .route("/admin", get(pages::console))
        .route("/admin/", get(async || Redirect::permanent("../admin")))
        .route("/admin/{edition}/{*file}", get(pages::asset))
        .route("/api/v1/session", post(session::log_in).delete(session::log_out))
}
