"""A scratch machine for the real binary, and a client for its hub."""

import json
import os
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

BINARY = str(Path(os.environ.get("KIZUNA_BIN") or Path(__file__).parents[2] / "target/debug/kizuna").resolve())
# Seconds. Only a failing test waits this long.
PATIENCE = 30


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / ".kizuna"
        self.env = {"PATH": os.defpath, "HOME": str(folder), "KIZUNA_HOME": str(self.home), "KIZUNA_PORT": "0"}

    def hub_address(self):
        return json.loads((self.home / "hub/address.json").read_text())

    def stop_hub(self):
        subprocess.run([BINARY, "stop"], env=self.env, cwd=self.folder, check=True, timeout=PATIENCE)


class Api:
    # No proxy from the environment may stand between a test and its hub.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __init__(self, url, token, agent_id=None):
        self.url, self.token, self.agent_id = url, token, agent_id

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with self.opener.open(request, timeout=PATIENCE) as reply:
                return json.loads(reply.read() or "null")
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{method} {path}: {error.code} {error.read().decode()}") from None

    def register(self, name, **entry):
        """Returns the new agent's client and its endpoint secret."""
        made = self.call("POST", "/api/v1/agents", {"name": name, **entry})
        return Api(self.url, made["agent_token"], made["agent_id"]), made["endpoint_secret"]

    def send(self, to, body, **content):
        return self.call("POST", "/api/v1/tasks", {"to": to, "content": {"body": body, **content}})["task_id"]
