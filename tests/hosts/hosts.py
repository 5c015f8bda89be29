"""Each host: how to point it at the stand-in, the step that `kizuna setup` leaves to the user, and how to start it."""

import json

from desk import Terminal, until


class Host:
    # Seconds for which a conversation outlives its terminal.
    lingers = 0

    def __init__(self, desk):
        self.desk = desk
        self.configure(desk, desk.model.url)
        self.steps = " ".join(desk.kizuna("setup", self.key)["hosts"][0]["steps"])

    def change(self, name, change):
        settings = json.loads((self.desk.folder / name).read_text())
        change(settings)
        self.desk.write(name, settings)


class ClaudeCode(Host):
    key = "claude-code"

    def configure(self, desk, url):
        quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
        desk.env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "stand-in"} | dict.fromkeys(quiet, "1")
        first_run = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["stand-in"]}}
        desk.write(".claude.json", first_run | {"projects": {str(desk.project): {"hasTrustDialogAccepted": True}}})

    def headless(self, prompt):
        assert "--allowedTools mcp__kizuna" in self.steps
        self.desk.run("claude", "-p", prompt, "--allowedTools", "mcp__kizuna")

    def open(self):
        assert '"mcp__kizuna" to the allow list' in self.steps
        self.change(".claude/settings.json", lambda settings: settings.update(permissions={"allow": ["mcp__kizuna"]}))
        terminal = Terminal(self.desk, "claude")
        terminal.expect("Claude Code v")
        return terminal


class Codex(Host):
    key = "codex"
    lingers = 60
    trusts_hooks = False

    def configure(self, desk, url):
        config = f"""
            model = "stand-in"
            model_provider = "stand-in"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.daemon_updates = false
            model_providers.stand-in = {{ name = "Stand-in", base_url = "{url}/v1", wire_api = "responses" }}
            projects."{desk.project}".trust_level = "trusted"
        """
        desk.write(".codex/config.toml", config)

    def headless(self, prompt):
        self.desk.run("codex", "exec", "--skip-git-repo-check", prompt)

    def open(self):
        terminal = Terminal(self.desk, "codex")
        if not self.trusts_hooks:
            assert "trust" in self.steps
            terminal.expect("Trust all")
            # It drops the keys that come just after it has asked.
            until("the answer is chosen", lambda: terminal.press("2") or "\u203a 1." not in terminal.screen())
            until("the question is gone", lambda: terminal.press("Enter") or "Trust all" not in terminal.screen())
            self.trusts_hooks = True
        terminal.expect("stand-in default")
        return terminal


class Gemini(Host):
    key = "gemini"

    def configure(self, desk, url):
        desk.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "stand-in"}
        quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        desk.write(".gemini/settings.json", quiet | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        desk.write(".gemini/trustedFolders.json", {str(desk.project): "TRUST_FOLDER"})

    def headless(self, prompt):
        assert '"trust": true' in self.steps
        self.change(".gemini/settings.json", lambda settings: settings["mcpServers"]["kizuna"].update(trust=True))
        self.desk.run("gemini", "-m", "stand-in", "-p", prompt)


class OpenCode(Host):
    key = "opencode"

    def configure(self, desk, url):
        desk.env |= {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        # With a plugin there, it first tries to fetch its plugin SDK, which ours does not need.
        desk.env |= {"npm_config_fetch_retries": "0"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"stand-in": {}}}
        desk.write(".config/opencode/opencode.json", {"model": "local/stand-in", "provider": {"local": provider}})

    def headless(self, prompt):
        self.desk.run("opencode", "run", prompt)

    def open(self):
        terminal = Terminal(self.desk, "opencode")
        terminal.expect("Ask anything")
        return terminal
