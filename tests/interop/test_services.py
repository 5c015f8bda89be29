"""Real service managers run, or at least read, what `kizuna service` gives them."""

import getpass
import json
import os
import plistlib
import shlex
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from harness import BINARY, PATIENCE, Api, Machine, tool, until

# Each of these means something to one of the managers.
AWKWARD = "o'brien & <sons> 100%h $HOME @FILE@ 絆"


@pytest.fixture
def awkward(tmp_path):
    """A machine whose home and program have awkward paths. Gives the command to expect, and a printer of units."""
    folder = tmp_path / AWKWARD
    folder.mkdir()
    machine, program = Machine(folder), shutil.copy(BINARY, folder)
    machine.env["SVDIR"] = str(folder)

    def unit(manager):
        return machine.run("service", "install", "--manager", manager, "--print", "--hub", program=program)

    return [program, "service", "run", str(machine.home / "services/kizuna-hub.json")], unit


@pytest.mark.parametrize(("manager", "scope"), [("systemd", "--user"), ("systemd-system", "--system")])
def test_systemd_accepts_the_unit(manager, scope, awkward, tmp_path):
    command, unit = awkward
    text, file = unit(manager), tmp_path / "kizuna-hub.service"
    file.write_text(text)
    assert (f"User={getpass.getuser()}\n" in text) == (scope == "--system")

    def verify(level):
        env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        verify = [tool("systemd-analyze"), "verify", scope, file]
        return subprocess.check_output(verify, env=env, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE)

    # It only warns of most mistakes.
    assert "kizuna-hub" not in verify("warning")
    [line] = [line for line in verify("debug").splitlines() if "Command Line:" in line and "kizuna" in line]
    # The dump escapes a $ for the shell, and systemd makes one of two only as it runs the command.
    words = shlex.split(line.split("Command Line:")[1].replace("\\$\\$", "$"))
    assert words == ["/usr/bin/env", *command]


def test_the_launchd_agent_is_a_plist(awkward):
    command, unit = awkward
    agent = plistlib.loads(unit("launchd").encode())
    assert (agent["ProgramArguments"], agent["RunAtLoad"], agent["KeepAlive"]) == (command, True, True)


def test_the_logon_task_is_xml(awkward):
    (program, *_, file), unit = awkward
    task = ElementTree.fromstring(unit("windows"))
    assert task.findtext("{*}Actions/{*}Exec/{*}Arguments") == f'--headless "{program}" service run "{file}"'
    assert task.findtext("{*}Triggers/{*}LogonTrigger/{*}UserId") == getpass.getuser()


def test_runits_script_has_the_same_words(awkward):
    command, unit = awkward
    assert shlex.split(unit("runit").splitlines()[1]) == ["exec", *command]


@pytest.fixture
def runit(laptop):
    services = laptop.folder / "runit"
    services.mkdir()
    laptop.env |= {"SVDIR": str(services), "KIZUNA_SERVICE_MANAGER": "runit"}
    with subprocess.Popen([tool("runsvdir"), services], env=laptop.env, process_group=0) as runsvdir:
        yield services
        os.killpg(runsvdir.pid, signal.SIGKILL)


def test_runit_restarts_a_killed_box_within_5_s(admin, laptop, runit):
    assert "runit service" in laptop.run("service", "install", "--box", "--exec", "cat")
    for _ in range(2):
        killed = laptop.box_address()["pid"]
        os.kill(killed, signal.SIGKILL)
        until(lambda killed=killed: laptop.box_address()["pid"] != killed, patience=5)
        assert Api(laptop.box_address()["url"], "").call("GET", "/healthz")["ok"]

    task = admin.call("GET", f"/api/v1/tasks/{admin.send('worker', 'Echo')}?wait=30")
    assert task["report"]["message"] == "Echo"

    # Installing again replaces the service.
    laptop.run("service", "install", "--box", "--exec", "printf Replaced")
    task = admin.call("GET", f"/api/v1/tasks/{admin.send('worker', 'Echo')}?wait=30")
    assert task["report"]["message"] == "Replaced"

    laptop.run("service", "uninstall")
    assert list(runit.iterdir()) == []
    assert json.loads(laptop.run("service", "status", "--json")) == {"services": []}
    with pytest.raises(ProcessLookupError):
        os.kill(laptop.box_address()["pid"], 0)
