//! TLS to PostgreSQL, as the URL's `sslmode` and `sslrootcert` ask.

use anyhow::{Context, bail};
use rustls::pki_types::{CertificateDer, pem::PemObject};

pub type Connector = tokio_postgres_rustls::MakeRustlsConnect;

/// Gives the URL without the options that the driver does not know, and the connector that they describe.
/// Whenever TLS is on, the server's certificate and name are verified.
pub fn split_from(url: &str) -> anyhow::Result<(String, Connector)> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut kept, mut mode, mut root_file) = (Vec::new(), None, None);
    for pair in query.split('&') {
        match url::form_urlencoded::parse(pair.as_bytes()).next() {
            Some((key, value)) if key == "sslmode" => mode = Some(value),
            Some((key, value)) if key == "sslrootcert" => root_file = Some(value),
            Some(_) => kept.push(pair),
            None => {}
        }
    }
    let encrypted = match mode.as_deref() {
        None => root_file.is_some(),
        Some("disable" | "allow") => false,
        Some("prefer" | "require" | "verify-ca" | "verify-full") => true,
        Some(other) => {
            bail!("sslmode={other} is not one of disable, allow, prefer, require, verify-ca and verify-full")
        }
    };
    kept.push(match mode.as_deref() {
        Some("prefer") => "sslmode=prefer",
        _ if encrypted => "sslmode=require",
        _ => "sslmode=disable",
    });

    let mut roots = rustls::RootCertStore::empty();
    let trusted = match root_file.as_deref() {
        _ if !encrypted => Vec::new(),
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read sslrootcert {file}"))?,
    };
    roots.add_parsable_certificates(trusted);
    let config = rustls::ClientConfig::builder_with_provider(crate::net::crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok((format!("{base}?{}", kept.join("&")), Connector::new(config)))
}
