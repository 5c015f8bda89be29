//! `kizuna setup`, on scratch homes.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use crate::support::*;

const HOSTS: [&str; 7] = ["claude-code", "codex", "gemini", "opencode", "cursor", "vscode", "openclaw"];
const VSCODE: &str = match cfg!(target_os = "macos") {
    true => "Library/Application Support/Code/User/mcp.json",
    false => ".config/Code/User/mcp.json",
};
const CODEX: &str = ".codex/config.toml";
/// Each JSON file that gets our server, and where in it.
const SERVERS: [(&str, &[&str]); 6] = [
    (".claude.json", &["mcpServers"]),
    (".gemini/settings.json", &["mcpServers"]),
    (".config/opencode/opencode.jsonc", &["mcp"]),
    (".cursor/mcp.json", &["mcpServers"]),
    (VSCODE, &["servers"]),
    (".openclaw/openclaw.json", &["mcp", "servers"]),
];
const HOOKS: [&str; 3] = [".claude/settings.json", ".codex/hooks.json", ".cursor/hooks.json"];

async fn setup(machine: &Sandbox, options: &[&str]) -> Ran {
    machine.run(&[&["setup"], &HOSTS[..], options].concat()).await
}

fn write(machine: &Sandbox, name: &str, text: &str) {
    fs::create_dir_all(machine.path(name).parent().unwrap()).unwrap();
    fs::write(machine.path(name), text).unwrap();
}

fn read(machine: &Sandbox, name: &str) -> String {
    fs::read_to_string(machine.path(name)).unwrap()
}

fn parsed(machine: &Sandbox, name: &str) -> Value {
    let text = read(machine, name);
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    let root = jsonc_parser::parse_to_ast(text.trim_start_matches('\u{feff}'), &Default::default(), &options);
    root.unwrap().value.unwrap().into()
}

/// Every file's mode and text.
fn files(folder: &Path) -> BTreeMap<PathBuf, (u32, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let file = |path: &Path| (path.metadata().unwrap().permissions().mode(), fs::read_to_string(path).unwrap());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { [(path.clone(), file(&path))].into() }).collect()
}

fn snapshot(machine: &Sandbox) -> BTreeMap<PathBuf, (u32, String)> {
    files(&machine.path(""))
}

/// Configs as people keep them, saved by `editor`.
fn lived_in(editor: fn(&str) -> String) -> Sandbox {
    let machine = Sandbox::new();
    for (name, path) in SERVERS {
        let other = "{\n    // My other server\n    \"other\": { \"command\": \"npx\" } /* keep */\n  }".to_owned();
        let inner = path[1..].iter().fold(other, |inner, key| format!("{{ \"{key}\": {inner} }}"));
        write(&machine, name, &editor(&format!("// Mine\n{{\n  \"{}\": {inner},\n  \"n\": 1.50,\n}}\n", path[0])));
    }
    let hooks = "{\n\t\"version\": 1,\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{ \"hooks\": [{ \"command\": \"say 絆\" }] }\n\t\t]\n\t}\n}";
    HOOKS.iter().for_each(|name| write(&machine, name, &editor(hooks)));
    let toml =
        "# Mine\nmodel = 'o3'  # fast\n\n[mcp_servers.other]\ncommand = \"npx\"\n\n[tui]\nn = 1_000\n# The end\n";
    write(&machine, CODEX, &editor(toml));
    machine
}

/// Setup only inserts, a repeat changes nothing, and `--remove` gives every byte back.
async fn check_round_trip(machine: &Sandbox) {
    let before = snapshot(machine);
    setup(machine, &[]).await.ok();
    let after = snapshot(machine);
    for (path, (mode, text)) in &before {
        let (new_mode, new_text) = &after[path];
        let mut rest = new_text.chars();
        assert!(text.chars().all(|kept| rest.any(|c| c == kept)), "{text}\nbecame\n{new_text}");
        assert_eq!(mode, new_mode);
        if text.contains("\r\n") {
            let bare_endings = |text: &str| text.replace("\r\n", "").matches('\n').count();
            assert_eq!(bare_endings(new_text), bare_endings(text), "{new_text:?}");
        }
    }
    for (name, path) in SERVERS {
        let config = parsed(machine, name);
        assert_has(path.iter().fold(&config, |parent, key| &parent[key])["kizuna"]["command"].to_string(), KIZUNA);
    }
    HOOKS.iter().for_each(|name| assert_has(parsed(machine, name)["hooks"].to_string(), "kizuna hook "));
    let codex: toml_edit::DocumentMut = read(machine, CODEX).parse().unwrap();
    assert_eq!(codex["mcp_servers"]["kizuna"]["command"].as_str(), Some(KIZUNA));

    let again = setup(machine, &[]).await.ok();
    assert!(!again.contains("created") && !again.contains(" changed"), "{again}");
    assert_eq!(snapshot(machine), after);
    setup(machine, &["--remove"]).await.ok();
    let left = snapshot(machine);
    for path in after.keys() {
        assert_eq!(left.get(path), before.get(path), "{}", path.display());
    }
}

#[tokio::test]
async fn an_empty_home_is_set_up_and_left_empty() {
    check_round_trip(&Sandbox::new()).await;
}

#[tokio::test]
async fn comments_entries_marks_line_endings_and_modes_are_kept() {
    let editors: [fn(&str) -> String; 4] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| text.replacen('\n', "\r\n", 2),
        |text| format!("\u{feff}{text}"),
    ];
    for editor in editors {
        let machine = lived_in(editor);
        fs::set_permissions(machine.path(CODEX), fs::Permissions::from_mode(0o640)).unwrap();
        check_round_trip(&machine).await;
    }
}

/// An object with `path` somewhere in it, or not, in one of the usual styles.
fn random_object(random: &mut fastrand::Rng, path: &[&str], indent: &str, depth: usize, comma: &str) -> String {
    let values = ["1.0", "null", "\"a // \\\"b\\\" \\u00e9\"", "[1, 2]", "{}", "\"絆\""];
    let mut members: Vec<String> =
        (0..random.usize(1..4)).map(|n| format!("\"key{n}\": {}", random.choice(values).unwrap())).collect();
    if let Some((key, rest)) = path.split_first().filter(|_| random.u8(..4) > 0) {
        let member = format!("\"{key}\": {}", random_object(random, rest, indent, depth + 1, comma));
        members.insert(random.usize(..=members.len()), member);
    }
    if indent.is_empty() {
        return format!("{{{}}}", members.join(", "));
    }
    let (margin, last) = (indent.repeat(depth + 1), members.len() - 1);
    let lines = members.iter().enumerate().map(|(n, member)| {
        let above = if random.u8(..4) == 0 { format!("{margin}// Above\n") } else { String::new() };
        let beside = random.choice(["", "", " // Beside", " /* Beside */"]).unwrap();
        format!("{above}{margin}{member}{}{beside}\n", if n == last { comma } else { "," })
    });
    format!("{{\n{}{}}}", lines.collect::<String>(), indent.repeat(depth))
}

fn random_toml(random: &mut fastrand::Rng) -> String {
    let tops = ["model = 'o3'\n", "# Mine\n", "a.b = [\n  1, # one\n]\n\n", "mcp_servers.dotted.command = 'x'\n"];
    let mut tables = ["[tui]\nn = 1\n", "\n# Other\n[mcp_servers.other]\ncommand = 'x'\n", "[[list]]\n", "# Note\n"];
    random.shuffle(&mut tables);
    random.choice(tops).unwrap().to_owned() + &tables[..random.usize(..=4)].concat()
}

#[tokio::test]
async fn any_config_comes_back_from_add_and_remove() {
    for seed in 0..40 {
        println!("seed {seed}");
        let (machine, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(seed));
        let (newline, indent) =
            (random.choice(["\n", "\r\n"]).unwrap(), random.choice(["", "  ", "    ", "\t"]).unwrap());
        let (comma, ending) = (random.choice(["", ","]).unwrap(), random.choice(["", "\n"]).unwrap());
        let save =
            |name, text: String| write(&machine, name, &(text.trim_end().to_owned() + ending).replace('\n', newline));
        for (name, path) in SERVERS.into_iter().chain(HOOKS.map(|name| (name, &["hooks"][..]))) {
            let text = random_object(&mut random, path, indent, 0, comma);
            // Cursor needs a version, and setup cannot know later whether it was the one to add it.
            save(name, if name == HOOKS[2] { text.replace("key0", "version") } else { text });
        }
        save(CODEX, random_toml(&mut random));
        check_round_trip(&machine).await;
    }
}

#[tokio::test]
async fn a_link_into_dotfiles_stays_a_link() {
    let machine = Sandbox::new();
    write(&machine, "dotfiles/mcp.json", "{}\n");
    for name in ["mcp.json", "hooks.json"] {
        symlink(format!("../dotfiles/{name}"), machine.folder(".cursor").join(name)).unwrap();
    }
    for (options, has_us) in [(&[][..], true), (&["--remove"], false)] {
        setup(&machine, options).await.ok();
        for name in ["mcp.json", "hooks.json"] {
            assert!(machine.path(".cursor").join(name).is_symlink());
            assert_eq!(parsed(&machine, &format!("dotfiles/{name}")).to_string().contains(KIZUNA), has_us);
        }
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_used_stops_its_host_before_any_write() {
    let cases = [
        ("claude-code", HOOKS[0], "{ \"hooks\": ", "line 1"),
        ("claude-code", HOOKS[0], "{ \"hooks\": { \"Stop\": 5 } }", "hooks.Stop is not a list"),
        ("cursor", HOOKS[2], "[]", "not a JSON object"),
        ("codex", CODEX, "model = ", "line 1"),
        ("codex", CODEX, "[mcp_servers.kizuna]\nurl = 'https://hub.example.com/mcp'", "for a URL"),
        (
            "gemini",
            SERVERS[1].0,
            r#"{"mcpServers": {"kizuna": {"httpUrl": "https://hub.example.com/mcp"}}}"#,
            "for a URL",
        ),
    ];
    for (host, name, text, reason) in cases {
        let machine = Sandbox::new();
        write(&machine, name, text);
        let before = snapshot(&machine);
        let refusal = machine.run(&["setup", host]).await.failure();
        assert_has(&refusal, name);
        assert_has(&refusal, reason);
        machine.run(&["setup", host, "--remove"]).await;
        assert_eq!(snapshot(&machine), before);

        machine.run(&["setup", host, "openclaw"]).await.failure();
        assert_has(read(&machine, ".openclaw/openclaw.json"), KIZUNA);
    }
}

#[tokio::test]
async fn a_dry_run_says_what_would_change_and_writes_nothing() {
    let machine = lived_in(str::to_owned);
    let before = snapshot(&machine);
    let dry = setup(&machine, &["--dry-run", "--json"]).await.json();
    assert_eq!(snapshot(&machine), before);
    assert_eq!(dry["hosts"][3]["files"].each("action"), ["changed", "created"]);
    assert_eq!(dry["hosts"], setup(&machine, &["--json"]).await.json()["hosts"]);
}

#[tokio::test]
async fn only_the_hosts_on_the_machine_are_set_up() {
    let machine = Sandbox::new();
    let setup = async || Ran::of(machine.kizuna().env("PATH", "").args(["setup", "--json"]), b"").await;
    assert_has(setup().await.failure(), "found no agent host");
    machine.folder(".codex");
    assert_eq!(setup().await.json()["hosts"].each("host"), ["codex"]);
}

#[tokio::test]
async fn an_older_entry_is_brought_up_to_date_and_keeps_what_the_user_chose() {
    let machine = Sandbox::new();
    let entry = |server| json!({ "mcpServers": { "kizuna": server } }).to_string();
    let [claude, gemini, opencode, cursor, ..] = SERVERS.map(|(name, _)| name);
    write(&machine, claude, &entry(json!({ "command": "npx", "args": ["kizuna-mcp"] })));
    write(
        &machine,
        gemini,
        &entry(json!({ "command": "kizuna", "args": ["--as", "me"], "env": { "KIZUNA_AGENT_TOKEN": "mine" } })),
    );
    write(&machine, cursor, &entry(json!({ "command": "kizuna", "env": { "KIZUNA_HOME": "/old", "A": "b" } })));
    write(&machine, opencode, r#"{"mcp": {"kizuna": {"command": ["/old/kizuna", "--as", "me"]}}}"#);
    write(&machine, CODEX, "[mcp_servers.kizuna]\ncommand = '/old/kizuna'\nargs = ['--as', 'me']\nenv_vars = ['A']\n");
    write(
        &machine,
        HOOKS[1],
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "/old/kizuna hook codex"}, {"command": "say"}]}]}}"#,
    );
    setup(&machine, &[]).await.ok();

    let server = |name| parsed(&machine, name)["mcpServers"]["kizuna"].take();
    assert_eq!(server(claude), json!({ "command": KIZUNA, "args": [], "type": "stdio" }));
    assert_eq!(
        server(gemini),
        json!({ "command": KIZUNA, "args": ["--as", "me"], "env": { "KIZUNA_AGENT_TOKEN": "mine" } })
    );
    assert_eq!(server(cursor)["env"], json!({ "KIZUNA_HOME": machine.home, "A": "b" }));
    assert_eq!(parsed(&machine, opencode)["mcp"]["kizuna"]["command"], json!([KIZUNA, "--as", "me"]));
    assert_has(read(&machine, CODEX), "args = ['--as', 'me']\nenv_vars = ['A', \"KIZUNA_HOME\"");
    let commands = parsed(&machine, HOOKS[1])["hooks"]["Stop"].each("/hooks/0/command");
    assert_eq!(commands, ["say", &format!("{KIZUNA} hook codex")]);
}

#[tokio::test]
async fn the_selftest_checks_each_entry() {
    let machine = Sandbox::new();
    let line_of = |report: &str, host: &str| {
        report.lines().find(|line| line.get(6..).is_some_and(|rest| rest.starts_with(host))).unwrap().to_owned()
    };
    machine.folder(".codex");
    assert_has(line_of(&machine.run(&["--selftest"]).await.ok(), "codex"), "not set up");
    setup(&machine, &[]).await.ok();
    let report = machine.run(&["--selftest"]).await.ok();
    HOSTS.iter().for_each(|host| assert_has(line_of(&report, host), "set up"));
    assert!(!report.contains("not set up"), "{report}");

    write(&machine, CODEX, &read(&machine, CODEX).replace(KIZUNA, "/gone/kizuna"));
    fs::remove_file(machine.path(HOOKS[0])).unwrap();
    let report = machine.run(&["--selftest"]).await.failure();
    assert_has(line_of(&report, "codex"), "/gone/kizuna, which is not there. Run `kizuna setup codex`");
    assert_has(line_of(&report, "claude-code"), "mail may not wake it");
}
