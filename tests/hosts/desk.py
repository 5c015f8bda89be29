"""A scratch home with one project, in which a real host runs and sees nothing of this machine's."""

import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
import urllib.request
from pathlib import Path

from harness import BINARY, PATIENCE, Api, Machine

MODULES = Path(__file__).parents[2] / "target/hosts/node_modules"
# Install scripts are off, so two hosts run from their platform's package.
PROGRAMS = {
    "claude": MODULES / "@anthropic-ai/claude-code-linux-x64/claude",
    "codex": MODULES / ".bin/codex",
    "gemini": MODULES / ".bin/gemini",
    "opencode": MODULES / "opencode-linux-x64/bin/opencode",
    "conformance": MODULES / ".bin/conformance",
    "node": shutil.which("node"),
}


def until(what, look, extra_patience=0):
    """Asks until there is an answer, for a change that gives no signal."""
    deadline = time.monotonic() + PATIENCE + extra_patience
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return found


class Desk(Machine):
    def __init__(self, folder, model):
        super().__init__(folder)
        self.model, self.project, self.terminals = model, folder / "project", []
        for name in ["project", "bin", "tmp"]:
            (folder / name).mkdir()
        for name, program in PROGRAMS.items():
            (folder / "bin" / name).symlink_to(program)
        self.env |= {"PATH": f"{folder}/bin:{os.defpath}", "TMPDIR": f"{folder}/tmp", "SHELL": "/bin/bash"}
        # Whatever else a host wants from the network goes to the stand-in, which refuses it.
        self.env |= {"LANG": "C.UTF-8", "HTTPS_PROXY": model.url, "NO_PROXY": "127.0.0.1,localhost"}

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))

    def run(self, *command):
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        ran = subprocess.run(command, env=self.env, cwd=self.project, timeout=PATIENCE * 2, **quiet)
        assert ran.returncode == 0, f"{command}: {ran.stdout}{ran.stderr}"
        return ran.stdout

    def kizuna(self, *arguments):
        return json.loads(self.run(BINARY, "--json", *arguments))

    def tmux(self, *arguments):
        return self.run("tmux", "-f", os.devnull, "-S", str(self.folder / "tmux"), *arguments)

    def processes(self):
        """The command lines of all that runs in this home, by process id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"HOME={self.folder}".encode() in (process / "environ").read_bytes().split(b"\0"):
                    found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
        return found

    def waiters(self):
        return [line for line in self.processes().values() if line.startswith(f"{BINARY} hook") and "--wait" in line]

    def waits(self):
        """How many long polls are parked at the hub."""
        address = self.hub_address()
        request = urllib.request.Request(f"{address['url']}/metrics")
        request.add_header("Authorization", f"Bearer {address['owner_token']}")
        with Api.opener.open(request, timeout=PATIENCE) as reply:
            return int(re.search(rb"^kizuna_waits (\d+)", reply.read(), re.MULTILINE)[1])

    def wakes_used(self, agent):
        query = "SELECT wakes FROM mailboxes JOIN agents ON agents.id = mailboxes.agent WHERE name = ?"
        with contextlib.closing(sqlite3.connect(self.home / "hub/kizuna.db")) as database:
            return database.execute(query, [agent]).fetchone()[0]

    def end_processes(self):
        """True if there were none."""
        running = self.processes()
        for process in running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        return not running


class Terminal:
    def __init__(self, desk, *command):
        self.desk, self.name = desk, f"terminal{len(desk.terminals)}"
        desk.tmux("new-session", "-d", "-s", self.name, "-x", "160", "-y", "50", "env", *command)
        desk.terminals.append(self)

    def screen(self):
        return self.desk.tmux("capture-pane", "-p", "-t", self.name)

    def expect(self, text):
        until(f"the screen shows {text!r}", lambda: text in self.screen())

    def press(self, *keys):
        self.desk.tmux("send-keys", "-t", self.name, *keys)

    def say(self, text):
        # As a paste, or the Enter after such fast typing would count as part of the text.
        self.desk.tmux("set-buffer", text, ";", "paste-buffer", "-p", "-t", self.name)
        self.expect(text)
        self.press("Enter")

    def close(self):
        self.desk.terminals.remove(self)
        self.desk.tmux("kill-session", "-t", self.name)
