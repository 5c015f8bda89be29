//! Imports point one way, as `docs/architecture.md` says.

use std::path::Path;

use super::rust_in;

/// What any module may use, but of these each only the ones before it.
const BASE: [&str; 7] = ["protocol", "os", "net", "files", "logs", "data_dir", "duties"];

/// What else each module may use. The first row that fits a file counts.
const LAYERS: [(&str, &[&str]); 11] = [
    ("db", &[]),
    ("server", &[]),
    ("hub::store", &["db", "hub::clock", "hub::coalesced", "hub::metrics"]),
    ("hub::relay", &["db", "hub::store"]),
    ("hub", &["db", "server"]),
    ("agent", &[]),
    ("hosts", &["agent"]),
    ("service", &["agent"]),
    ("letterbox", &["agent", "db", "server"]),
    ("mcp", &["agent", "hosts", "server"]),
    ("cli", &["agent", "db", "hosts", "hub", "letterbox", "mcp", "service"]),
];

fn is_in(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn module_of(file: &Path) -> String {
    file.with_extension("").to_str().unwrap().trim_end_matches("/mod").replace('/', "::")
}

/// Each file's module and its code, without comments and unit tests.
fn sources() -> Vec<(String, String)> {
    let code = |text: &str| {
        let lines = text.split("#[cfg(test)]").next().unwrap().lines();
        lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
    };
    let sources = rust_in("src").into_iter().map(|(file, text)| (module_of(&file), code(&text)));
    sources.filter(|(module, _)| module != "lib" && module != "main").collect()
}

/// The paths that `text` starts with: one, or several if it has braces.
fn paths_at(text: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), Vec::new(), String::new());
    for c in text.chars() {
        match c {
            '{' if path.ends_with("::") => prefixes.push(path.clone()),
            _ if c.is_alphanumeric() || c == '_' || c == ':' => path.push(c),
            _ if prefixes.is_empty() => break,
            ',' | '}' => {
                paths.extend((!path.is_empty() && !path.ends_with("::")).then(|| path.clone()));
                prefixes.truncate(prefixes.len() - usize::from(c == '}'));
                path = if c == ',' { prefixes.last().unwrap().clone() } else { String::new() };
            }
            _ => {}
        }
    }
    paths.extend((!path.is_empty()).then_some(path));
    paths
}

/// Everything in this crate that a module's code names, by its full path.
fn imports(module: &str, code: &str) -> Vec<String> {
    let starts = ["crate::", "super::"].into_iter().flat_map(|word| code.match_indices(word).map(|(at, _)| at));
    let resolve = |path: String| {
        let mut parts: Vec<&str> = module.split("::").collect();
        for part in path.split("::") {
            match part {
                "crate" => parts.clear(),
                "super" => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        parts.join("::")
    };
    starts
        .filter(|at| !code[..*at].trim_end().trim_end_matches('{').ends_with("::"))
        .flat_map(|at| paths_at(&code[at..]))
        .map(resolve)
        .collect()
}

fn may_use(module: &str) -> Vec<&'static str> {
    if let Some(at) = BASE.iter().position(|base| is_in(module, base)) {
        return BASE[..=at].to_vec();
    }
    let layer = LAYERS.iter().find(|(layer, _)| is_in(module, layer));
    let (layer, others) = layer.unwrap_or_else(|| panic!("give {module} a row in LAYERS"));
    [&BASE[..], &[layer], others].concat()
}

#[test]
fn imports_point_one_way() {
    let sample = "use super::{super::http::{Sent, Wait}, rows};\nfn f() { crate::agent::g(a, b) }";
    let found = ["agent::g", "hub::http::Sent", "hub::http::Wait", "hub::store::rows"];
    assert_eq!(imports("hub::store::tx", sample), found, "this test can read an import");

    let mut wrong = Vec::new();
    for (module, code) in sources() {
        let allowed = may_use(&module);
        let forbidden = imports(&module, &code).into_iter().filter(|path| !allowed.iter().any(|one| is_in(path, one)));
        wrong.extend(forbidden.map(|path| format!("{module} uses {path}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn sql_http_and_io_stay_where_they_belong() {
    let sql = ["\"SELECT ", "\"INSERT ", "\"UPDATE ", "\"DELETE FROM", "rusqlite", "tokio_postgres"];
    let (http, io) = (["axum", "reqwest", "hyper"], ["std::fs", "tokio", "std::env", "std::process"]);
    let is_any = |module: &str, modules: &[&str]| modules.iter().any(|one| is_in(module, one));
    for (module, code) in sources() {
        let rules = [
            (&sql[..], !is_any(&module, &["db", "hub::store", "letterbox::spool"])),
            (&http[..], is_any(&module, &["protocol", "db", "hub::store", "hub::relay"])),
            (&io[..], is_in(&module, "protocol")),
        ];
        for word in rules.into_iter().filter(|(_, applies)| *applies).flat_map(|(words, _)| words) {
            assert!(!code.contains(word), "{module} has {word}");
        }
    }
}
