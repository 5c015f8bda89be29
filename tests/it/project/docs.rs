//! The docs say what the program does. `hub::guides` follows `join.md`, and `tests/package` runs `cargo install`.

use std::{collections::BTreeSet, os::unix::fs::PermissionsExt, path::Path, process::Stdio};

use kizuna::{agent::home::Home, service::Service};
use tokio::process::{Child, Command};

use super::{files_in, read, root, rust_in};
use crate::support::*;

/// What the docs show where the id of a task or a trade goes, after its prefix.
const SAMPLE_ID: &str = "20261103-0VE5M2G0";

fn blocks(page: &str, language: &str) -> Vec<String> {
    read(page).split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

/// Someone on a new machine, whose `claude` is a stand-in that answers in capitals.
struct Reader {
    machine: Sandbox,
    hub: Option<Child>,
}

impl Reader {
    fn new() -> Reader {
        let machine = Sandbox::new();
        let claude = machine.folder("bin").join("claude");
        std::fs::write(&claude, "#!/bin/sh\ntr a-z A-Z\n").unwrap();
        std::fs::set_permissions(claude, PermissionsExt::from_mode(0o755)).unwrap();
        std::os::unix::fs::symlink(KIZUNA, machine.path("bin/kizuna")).unwrap();
        Reader { machine, hub: None }
    }

    /// Nothing that it starts leaves the sandbox, or listens beyond loopback.
    fn shell(&self, line: &str) -> Command {
        let mut shell = self.machine.program("/bin/sh");
        shell.args(["-c", line]).env("PATH", format!("{}:/usr/bin:/bin", self.machine.path("bin").display()));
        shell.envs([("KIZUNA_SERVICE_MANAGER", "detached"), ("KIZUNA_BOX_PORT", "0"), ("KIZUNA_HOST", "127.0.0.1")]);
        shell
    }

    /// Types each line of these shell blocks, but for cargo's. All must succeed. Gives what they printed.
    async fn follow(&mut self, blocks: &[String]) -> String {
        let mut printed = String::new();
        for line in blocks.concat().lines().filter(|line| !line.starts_with("cargo ")) {
            if line.starts_with("kizuna --hub") {
                // In a terminal of its own.
                let mut hub = self.shell(&format!("exec {line}"));
                self.hub = Some(hub.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
                until("the hub is up", async || self.machine.hub_address().filter(|hub| !hub.automatic)).await;
                continue;
            }
            let typed = ["T-", "TR-"].into_iter().fold(line.to_owned(), |line, prefix| {
                let latest = printed.split([' ', '\n']).rfind(|word| word.starts_with(prefix)).unwrap_or_default();
                line.replace(&format!("{prefix}{SAMPLE_ID}"), latest.trim_end_matches([',', '.']))
            });
            let ran = Ran::of(&mut self.shell(&typed), b"").await;
            assert_eq!(ran.code, Some(0), "{line}\n{}{}", ran.stdout, ran.stderr);
            printed += &ran.stdout;
        }
        printed
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        Service::all(&Home(self.machine.home.clone())).unwrap().iter().for_each(|service| drop(service.uninstall()));
    }
}

async fn follow_quick_start(page: &str) {
    let mut reader = Reader::new();
    let printed = reader.follow(&blocks(page, "sh")).await;
    for part in ["Done: the task took", ".claude/settings.json", "to worker: completed", "hub.example.com:7700/join/"] {
        assert_has(&printed, part);
    }
    let config: Value = serde_json::from_str(&blocks(page, "json")[0]).unwrap();
    let mut agent = Mcp::of(&mut reader.shell(config["mcpServers"]["kizuna"]["command"].str()), "test-host").await;
    agent.call("join", json!({ "name": "coder" })).await;
    assert_eq!(agent.call("send", json!({ "to": "worker", "body": "hello", "wait": 30 })).await["message"], "HELLO");
}

#[tokio::test]
async fn the_readme_works_on_a_new_machine() {
    follow_quick_start("README.md").await
}

#[tokio::test]
async fn the_chinese_quick_start_works_on_a_new_machine() {
    follow_quick_start("README.zh-CN.md").await
}

#[tokio::test]
async fn the_commands_in_the_contract_do_a_task() {
    let printed = Reader::new().follow(&blocks("AGENTS.md", "sh")).await;
    assert_has(&printed, "review, rust  Reviews Rust");
    assert_has(&printed, "to reviewer: completed (delivered_confirmed)\n  │ Approved.");
}

#[tokio::test]
async fn the_first_example_of_the_exchange_makes_a_trade() {
    let printed = Reader::new().follow(&blocks("docs/exchange.md", "sh")[..1]).await;
    assert_has(&printed, "with bob: accepted");
    assert_has(&printed, "│ Cap retries at a tenth of all requests.");
}

#[tokio::test]
async fn the_contract_names_every_tool_argument_and_error() {
    let (contract, machine) = (read("AGENTS.md"), Sandbox::new());
    for tool in Mcp::start(&machine).await.request("tools/list", json!({})).await["tools"].list() {
        let start = format!("| `{}` |", tool["name"].str());
        let row = contract.lines().find(|line| line.starts_with(&start)).unwrap_or_else(|| panic!("no {start}"));
        tool["inputSchema"]["properties"].as_object().unwrap().keys().for_each(|argument| assert_has(row, argument));
    }
    let api: Value = serde_json::from_str(&read("schemas/openapi.json")).unwrap();
    for group in api["components"]["schemas"]["Code"]["oneOf"].list() {
        for code in group["enum"].as_array().into_iter().flatten().chain(group.get("const")) {
            assert_has(&contract, &format!("`{}`", code.str()));
        }
    }
}

/// Each page's path and text.
fn pages() -> Vec<(String, String)> {
    let top = ["README.md", "README.zh-CN.md", "AGENTS.md", "CHANGELOG.md", "join.md", "tests/README.md"];
    let docs = files_in("docs").into_iter().map(|file| format!("docs/{}", file.display()));
    let paths = top.map(String::from).into_iter().chain(docs.filter(|path| path.ends_with(".md")));
    paths.map(|path| (path.clone(), read(path))).collect()
}

/// A heading, as GitHub makes it into an anchor.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_the_readme_links_every_page() {
    for (page, text) in pages() {
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { root().join(&page) } else { root().join(&page).with_file_name(file) };
            let has_heading = || read(&target).lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page} links to {link}");
        }
        if Path::new(&page).starts_with("docs") {
            assert_has(read("README.md"), &format!("]({page})"));
        }
    }
}

/// The words that start with `prefix`.
fn words(text: &str, prefix: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.len() > prefix.len() && word.starts_with(prefix)).map(String::from).collect()
}

#[test]
fn every_variable_that_the_program_reads_is_documented() {
    let documented: BTreeSet<String> = pages().iter().flat_map(|(_, text)| words(text, "KIZUNA_")).collect();
    let used: BTreeSet<String> = rust_in("src").iter().flat_map(|(_, text)| words(text, "KIZUNA_")).collect();
    assert!(used.contains("KIZUNA_HOME") && used.is_subset(&documented), "{:?}", &used - &documented);
}

#[test]
fn every_test_that_the_list_of_accidents_names_exists() {
    let (code, list) = ([rust_in("tests"), rust_in("src")].concat(), read("tests/README.md"));
    let table = list.split_once("## Accidents").unwrap().1.lines().filter_map(|row| row.rsplit('|').nth(1));
    let names: Vec<&str> = table.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(names.len() > 39, "{names:?}");
    for name in names {
        assert!(code.iter().any(|(_, text)| text.contains(&format!("fn {name}("))), "there is no test {name}");
    }
}

#[tokio::test]
async fn completions_offer_the_commands_and_the_options_of_every_mode() {
    let machine = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(machine.run(&["completions", shell]).await.ok(), "public-url");
    }
    let complete = async |words: &str| {
        let script = format!(
            r#"eval "$(kizuna completions bash)"; COMP_WORDS=(kizuna {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _kizuna kizuna "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Ran::of(machine.program("bash").args(["-c", &script]), b"").await.ok()
    };
    for (typed, offered) in [
        ("in", "inbox invite"),
        ("send --dead", "--deadline"),
        ("--hub --public-u", "--public-url"),
        ("--box --exec-t", "--exec-timeout"),
    ] {
        assert_eq!(complete(typed).await.trim(), offered);
    }
}
