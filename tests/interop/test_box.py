"""What only another OS user can show about a box."""

import contextlib
import json
import os
import subprocess

from harness import BINARY, PATIENCE, Api, tool

NOBODY = 65534


@contextlib.contextmanager
def box(machine):
    command = [BINARY, "--box"]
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
