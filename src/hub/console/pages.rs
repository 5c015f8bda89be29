//! Serving the console's files and the landing page. Every URL in them is relative, so a proxy may add a prefix.

use std::sync::LazyLock;

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, header};
use include_dir::{Dir, File, include_dir};

use crate::{
    hub::http::App,
    protocol::{Code, Digest, Result, VERSION},
};

static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/hub/console/assets");

/// Only a page on the browser's own machine may frame the console, and it then gets a session of its own.
const CONSOLE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; \
    frame-ancestors http://127.0.0.1:* http://localhost:*";
/// What the hub adds to the policy inside the page.
const LANDING_POLICY: &str = "connect-src 'self'; frame-ancestors 'none'";
const ICON: &str = include_str!("assets/icon.svg");
const HTML: &str = "text/html; charset=utf-8";
const REVALIDATE: &str = "no-cache";

fn files_in(folder: &'static Dir) -> Vec<&'static File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}

/// Names the content of the assets. It is part of their URLs, so a browser can keep them for good.
static EDITION: LazyLock<String> =
    LazyLock::new(|| hex::encode(&Digest::of_parts(files_in(&ASSETS).into_iter().map(File::contents)).0[..6]));

static CONSOLE: LazyLock<String> = LazyLock::new(|| {
    let paths = files_in(&ASSETS).into_iter().map(|file| file.path().to_string_lossy().replace('\\', "/"));
    // Otherwise each level of imports would cost a round trip.
    let preloads: String = paths
        .filter(|path| path.ends_with(".js"))
        .map(|path| format!("<link rel=\"modulepreload\" href=\"@ASSETS@/{path}\">\n"))
        .collect();
    include_str!("console.html").replace("@PRELOADS@", &preloads).replace("@ASSETS@", &format!("admin/{}", *EDITION))
});

/// One file with its policy inside, so that a copy of it works from any static host.
static LANDING: LazyLock<String> = LazyLock::new(|| {
    let style = [include_str!("assets/styles/theme.css"), include_str!("landing/style.css")].concat();
    // A browser hashes the text with its line ends as LF, whatever the checkout has.
    let [style, script] = [&style, include_str!("landing/script.js")].map(|text| text.replace('\r', ""));
    let hash = |text: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Digest::of(text).0));
    include_str!("landing/page.html")
        .replace("@STYLE_HASH@", &hash(&style))
        .replace("@SCRIPT_HASH@", &hash(&script))
        .replace("@ICON@", &BASE64_STANDARD.encode(ICON))
        .replace("<!-- style -->", &format!("<style>{style}</style>"))
        .replace("<!-- script -->", &format!("<script type=\"module\">{script}</script>"))
});

fn served(content_type: &str, policy: &str, cache: &str, body: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, cache),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // `no-referrer` would also blank the Origin that the hub checks.
        (header::REFERRER_POLICY, "same-origin"),
    ];
    (headers, body).into_response()
}

pub async fn console() -> Response {
    served(HTML, CONSOLE_POLICY, REVALIDATE, CONSOLE.as_str())
}

pub async fn asset(Path((edition, path)): Path<(String, String)>) -> Result<Response> {
    let file = ASSETS.get_file(&path).ok_or_else(|| Code::NotFound.because("The console has no such file."))?;
    let content_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    // While hubs are being upgraded, one may be asked for another's edition.
    let cache = if edition == *EDITION { "public, max-age=31536000, immutable" } else { "no-store" };
    Ok(served(content_type, CONSOLE_POLICY, cache, file.contents()))
}

/// A browser asks for it beside any plain text.
pub async fn icon() -> Response {
    served("image/svg+xml", CONSOLE_POLICY, REVALIDATE, ICON)
}

pub async fn landing() -> Response {
    served(HTML, LANDING_POLICY, REVALIDATE, LANDING.as_str())
}

/// The landing page for a browser, and one line for an agent or curl.
pub async fn front(State(hub): App, headers: HeaderMap) -> Response {
    let accepts = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let way_in = match hub.policy.self_register {
        true => "To join, follow /join.md.",
        false => "To join, ask its operator for an invite link.",
    };
    let response = match accepts.contains("text/html") {
        true => landing().await,
        false => {
            format!("This is a Kizuna {VERSION} hub. {way_in} Its API is described at /openapi.json.\n").into_response()
        }
    };
    ([(header::VARY, "Accept")], response).into_response()
}
