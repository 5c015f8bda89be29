//! HTTP clients and TLS, set up the same way for the agent and the hub.

use std::{net::IpAddr, sync::Arc};

use rustls::crypto::CryptoProvider;
use url::{Host, Url};

pub fn crypto() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc takes minutes to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("just installed").clone()
}

/// A client that follows no redirect, since one could carry a token or a letter elsewhere.
/// Without `tls` it loads no certificates, so it starts faster and works where the system has none.
pub fn client(tls: bool) -> reqwest::ClientBuilder {
    crypto();
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("kizuna/", env!("CARGO_PKG_VERSION")));
    if tls { builder } else { builder.tls_certs_only([]) }
}

/// The URL's host, if it is written as an address.
pub fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost")
        || literal_address(url).is_some_and(|address| address.is_loopback() || address.is_unspecified())
}

/// The token in `Authorization: Bearer TOKEN`. Any other scheme counts as no token.
pub fn bearer(headers: &http::HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}

/// Percent-encodes text, as for one segment of a path.
pub fn percent_encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}
