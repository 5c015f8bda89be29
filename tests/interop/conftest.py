import os
import secrets
import subprocess
import threading

import pytest

from harness import BINARY, PATIENCE, Api, Machine
from receiver import Receiver


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.stop_hub()


@pytest.fixture
def database_url():
    """Empty for SQLite, or a new database on the server that KIZUNA_TEST_POSTGRES names."""
    server = os.environ.get("KIZUNA_TEST_POSTGRES")
    if not server:
        yield ""
        return
    name = f"kizuna_{secrets.token_hex(8)}"
    subprocess.run(["psql", "-Xq", server, "-c", f"CREATE DATABASE {name}"], check=True)
    yield f"{server.rsplit('/', 1)[0]}/{name}"
    subprocess.run(["psql", "-Xq", server, "-c", f"DROP DATABASE {name} WITH (FORCE)"], check=True)


@pytest.fixture
def admin(tmp_path, database_url):
    """The admin of an open hub. Under test controls its clock can be moved, and it resolves no host names."""
    machine, token = Machine(tmp_path), secrets.token_hex(24)
    env = machine.env | {"KIZUNA_ADMIN_TOKEN": token, "KIZUNA_DATABASE_URL": database_url, "KIZUNA_TEST_CONTROLS": "on"}
    command = [BINARY, "--hub", "--open", "--log-level", "warn"]
    with subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE) as hub:
        try:
            assert hub.stdout.readline(), "the hub ended before its greeting"
            yield Api(machine.hub_address()["url"], token)
            hub.terminate()
            assert hub.wait(PATIENCE) == 0
        finally:
            hub.kill()


@pytest.fixture
def laptop(admin, tmp_path):
    """Another machine, which has joined the admin's hub as `worker`."""
    (tmp_path / "laptop").mkdir()
    laptop = Machine(tmp_path / "laptop")
    laptop.run("join", "worker", "--hub", admin.call("POST", "/api/v1/invites", {})["link"])
    return laptop


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.05]).start()
        yield receiver
        receiver.shutdown()
