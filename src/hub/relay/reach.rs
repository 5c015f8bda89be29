//! Which addresses the hub may dial for an agent.

use std::{net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use url::Url;

use crate::{
    net,
    protocol::{Error, Result, limits, settings::is_listed},
};

fn ranges(list: &str) -> Vec<IpNet> {
    list.split_whitespace().map(|range| range.parse().expect("a valid range")).collect()
}

/// Link-local, which is where clouds serve credentials, the metadata addresses outside it, and what is no host at all.
static NEVER: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges("169.254.0.0/16 fe80::/10 fd00:ec2::254/128 100.100.100.200/32 0.0.0.0/8 ::/128 224.0.0.0/3 ff00::/8")
});

/// Every other range that the internet does not route, or that can wrap one that it does not.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges(
        "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 \
         198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20",
    )
});

/// An invited agent may use a private or loopback address, and a guest only if the allowlist has it.
pub fn check_address(address: IpAddr, guest: bool, allowlist: &[String]) -> Result<(), String> {
    let address = address.to_canonical();
    let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
    if is_in(&NEVER) {
        return Err("it leads to a link-local or reserved address, which the hub never dials".to_owned());
    }
    if guest && is_in(&NOT_PUBLIC) && !is_listed(allowlist, address) {
        return Err("it leads to an address that is not public. For a guest, the operator must add that to the webhook_allowlist setting".to_owned());
    }
    Ok(())
}

/// Checks a webhook's URL. A host name is checked only when it is dialled, since its address can change.
pub fn check_url(field: &str, text: &str, guest: bool, allowlist: &[String]) -> Result<Url> {
    limits::check_chars(field, text, limits::URL_CHARS)?;
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Error::invalid(field, "must be an http or https URL"))?;
    if let Some(address) = net::literal_address(&url) {
        check_address(address, guest, allowlist).map_err(|problem| Error::invalid(field, problem))?;
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::check_address;

    fn allowed(address: &str, guest: bool, allowlist: &[&str]) -> bool {
        let allowlist: Vec<String> = allowlist.iter().map(ToString::to_string).collect();
        check_address(address.parse().unwrap(), guest, &allowlist).is_ok()
    }

    #[test]
    fn each_range_is_open_to_whom_it_should_be() {
        for public in ["93.184.216.34", "172.32.0.1", "100.128.0.1", "2606:2800:220:1::1", "::ffff:93.184.216.34"] {
            assert!(allowed(public, true, &[]), "{public}");
        }
        for private in "127.0.0.1 ::1 ::ffff:127.0.0.1 ::127.0.0.1 10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 192.0.0.8 192.88.99.1 198.19.0.1 \
                        192.0.2.1 198.51.100.1 203.0.113.1 fc00::1 fec0::1 100::1 5f00::1 2002:7f00:1::1 64:ff9b::7f00:1 2001::1 2001:db8::1"
            .split_whitespace()
        {
            assert!(!allowed(private, true, &[]), "{private}");
            assert!(allowed(private, false, &[]) && allowed(private, true, &[private]), "{private}");
        }
        for never in [
            "169.254.169.254",
            "::ffff:169.254.0.1",
            "fe80::1",
            "fd00:ec2::254",
            "0.0.0.0",
            "::",
            "224.0.0.1",
            "255.255.255.255",
            "ff02::1",
        ] {
            assert!(!allowed(never, false, &["0.0.0.0/0", "::/0"]), "{never}");
        }
    }
}
