"""Schemathesis finds no server error, and no reply outside /openapi.json."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
SHUTDOWN, SETTINGS = "POST /api/v1/shutdown", "PUT /api/v1/settings"
NO_LIMITS = {
    "send_per_minute": 0,
    "requests_per_minute": 0,
    "mailbox_limit": 0,
    "rate_limit_allowlist": ["127.0.0.1"],
    "webhook_allowlist": ["127.0.0.1"],
}


@pytest.mark.parametrize("role", ["admin", "agent"])
def test_every_reply_is_in_the_schema(role, admin, receiver, tmp_path):
    admin.call("PUT", "/api/v1/settings", NO_LIMITS)
    binaries = tmp_path / ".kizuna/hub/binaries"
    binaries.mkdir()
    (binaries / "kizuna-other-os").write_text("Small, unlike the hub's own program")
    agent, _ = admin.register("fuzzer")
    successes = tmp_path / "successes"
    env = {
        "HOME": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parent),
        "PYTHONHASHSEED": "0",
        "SCHEMATHESIS_HOOKS": "fuzz_hooks",
        "FUZZ_HUB": admin.url,
        "FUZZ_ADMIN_TOKEN": admin.token,
        "FUZZ_TOKEN": admin.token if role == "admin" else agent.token,
        "FUZZ_AGENT_ID": agent.agent_id,
        "FUZZ_RECEIVER": receiver.url,
        "FUZZ_SUCCESSES": str(successes),
    }

    def fuzz(*selection):
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{admin.url}/openapi.json", *selection]
        command += ["--checks", CHECKS, "--phases", "coverage,fuzzing", "--continue-on-failure", "--no-shrink"]
        command += ["--seed", os.environ.get("FUZZ_SEED", "1"), "--max-examples", os.environ.get("FUZZ_EXAMPLES", "40")]
        command += ["--generation-database", "none", "--generation-with-security-parameters", "false"]
        command += ["--suppress-health-check", "all", "--max-redirects", "0", "--warnings", "off", "--no-color"]
        return subprocess.run(command, env=env, cwd=tmp_path, timeout=600).returncode

    # The settings go last, because they bring the limits back.
    exits = [fuzz("--exclude-name", SHUTDOWN, "--exclude-name", SETTINGS), fuzz("--include-name", SETTINGS)]
    assert exits == [0, 0], "Schemathesis's report is in the captured output"

    allowed = {
        f"{method.upper()} {path}"
        for path, operations in admin.call("GET", "/openapi.json")["paths"].items()
        for method, operation in operations.items()
        if operation.get("x-role", "any") in (role, "any")
    }
    # Schemathesis leaves out the document's own route.
    reached = {*successes.read_text().splitlines(), SHUTDOWN, "GET /openapi.json"}
    assert allowed - reached == set(), "these never succeeded"
