//! The input is a hub's URL or an invite link, as pasted.

use kizuna::protocol::joining::parse_link;
use url::Url;

/// What prose puts around a link.
const SURROUNDINGS: [(&str, &str); 7] =
    [(" ", "\r\n"), ("<", ">."), ("(\"", "\"),"), ("`", "`"), ("**", "**!"), ("（", "）。"), ("「", "」，")];

pub fn check(text: &str) {
    let Ok((hub, invite)) = parse_link(text) else { return };
    // API paths are appended to it, and it is shown and stored.
    let api = Url::parse(&format!("{hub}/api")).unwrap();
    assert_eq!(api.as_str(), format!("{hub}/api"), "it is in its normal form");
    assert!(matches!(api.scheme(), "http" | "https") && !hub.ends_with('/'), "{hub}");
    assert_eq!((api.query(), api.fragment(), api.username(), api.password()), (None, None, "", None));
    assert_ne!(invite.as_deref(), Some(""));

    let link = format!("{hub}/join/iv_1");
    for (before, after) in SURROUNDINGS {
        let pasted = format!("{before}{link}{after}");
        assert_eq!(parse_link(&pasted), Ok((hub.clone(), Some("iv_1".to_owned()))), "{pasted}");
    }
    // A browser that is given the same link goes to the same place.
    if let Ok(browsed) = Url::parse(text)
        && text.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/')
    {
        assert_eq!(browsed.origin(), api.origin());
    }
}
