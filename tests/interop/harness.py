"""A scratch machine for the real binary, and a client for its hub."""

import json
import os
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

BINARY = str(Path(os.environ.get("KIZUNA_BIN") or Path(__file__).parents[2] / "target/debug/kizuna").resolve())
# Seconds. Only a failing test waits this long.
PATIENCE = 30


def tool(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH. .ci/run installs it"
    return path


def until(look, patience=PATIENCE):
    """Asks until there is an answer, for a change that gives no signal."""
    deadline = time.monotonic() + patience
    while not (found := look()):
        assert time.monotonic() < deadline, f"no answer within {patience} s"
        time.sleep(0.01)
    return found


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / ".kizuna"
        self.env = {"PATH": os.defpath, "HOME": str(folder), "KIZUNA_HOME": str(self.home), "KIZUNA_PORT": "0"}
        self.env |= {"KIZUNA_BOX_PORT": "0", "KIZUNA_SERVICE_MANAGER": "detached"}

    def run(self, *args, program=BINARY, **variables):
        """Gives what a command printed, if it succeeded."""
        env = self.env | variables
        ran = subprocess.run([program, *args], env=env, cwd=self.folder, capture_output=True, timeout=PATIENCE)
        assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
        return ran.stdout.decode()

    def box_address(self):
        """None until a box has started."""
        return next((json.loads(file.read_text()) for file in self.home.glob("boxes/*/address.json")), None)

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
