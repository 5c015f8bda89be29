"""What only another OS user, or a trace of system calls, can show about a box."""

import contextlib
import hashlib
import hmac
import json
import os
import re
import subprocess
import urllib.request
from datetime import UTC, datetime

from harness import BINARY, PATIENCE, Api, tool, until

NOBODY = 65534


@contextlib.contextmanager
def box(machine, *args, under=()):
    command = [*under, BINARY, "--box", *args]
    with subprocess.Popen(command, env=machine.env, cwd=machine.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Api(process.stdout.readline().split("KIZUNA_BOX_URL=")[1].strip(), "")
        finally:
            process.terminate()
            process.wait(PATIENCE)


def test_another_os_user_is_refused(admin, laptop):
    assert os.geteuid() == 0, "only root can act as another user"
    task_id = admin.send("worker", "Private")
    with box(laptop) as owner:
        assert owner.call("GET", "/tasks/pending?wait=30")["total"] == 1
        for method, path in [("GET", "/tasks/pending"), ("POST", f"/tasks/{task_id}/complete")]:
            curl = [tool("curl"), "-sS", "-X", method, owner.url + path]
            reply = subprocess.check_output(curl, user=NOBODY, group=NOBODY, cwd="/", env={}, timeout=PATIENCE)
            assert json.loads(reply)["error"]["message"] == "This box belongs to another OS user."
        assert owner.call("GET", "/tasks/pending")["total"] == 1


def push(url, secret, task_id):
    body, now = json.dumps({"task_id": task_id, "content": {"body": "Traced"}}), datetime.now(UTC).isoformat()
    signature = hmac.new(secret.encode(), f"{now}.{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"x-kizuna-task-id": task_id, "x-kizuna-timestamp": now, "x-kizuna-signature": f"sha256={signature}"}
    Api.opener.open(urllib.request.Request(f"{url}/kizuna/deliver", body.encode(), headers), timeout=PATIENCE).close()


def test_each_letter_is_synced_before_its_receipt(admin, laptop):
    trace = laptop.folder / "trace"
    # With -D the box itself is our child, and gets the signal to stop.
    strace = [tool("strace"), "-D", "-f", "-y", "-s", "5000", "-o", trace]
    strace += ["-e", "trace=pwrite64,fsync,fdatasync,write,writev,sendto,sendmsg"]
    secret = json.loads(next(laptop.home.glob("agents/*.json")).read_text())["endpoint_secret"]
    letters = []
    with box(laptop, under=strace) as owner:
        for number in range(5):
            letters.append(admin.send("worker", "Traced"))
            assert until(lambda: admin.call("GET", f"/api/v1/tasks/{letters[-1]}")["status"] == "delivered_confirmed")
            letters.append(f"T-20260101-PUSH{number}")
            push(owner.url, secret, letters[-1])
    until(lambda: re.search(rf"^{laptop.box_address()['pid']} +\+\+\+ exited", trace.read_text(), re.M))

    written, synced, receipted = set(), set(), []
    for line in trace.read_text().splitlines():
        named = {letter for letter in letters if letter in line}
        if "pwrite64(" in line and "box.db-wal>" in line:
            written |= named
        elif re.search(r"sync\(\d+<.*box\.db-wal>\) += 0|sync resumed>\) += 0", line):
            synced |= written
        elif "socket:[" in line and named:
            assert named <= synced, line
            receipted += named
    assert receipted == letters
