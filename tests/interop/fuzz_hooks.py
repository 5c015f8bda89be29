"""Schemathesis hooks: they keep generated requests harmless, and steer most of them to things that exist."""

import os
import random
import secrets

import schemathesis

from harness import Api

admin = Api(os.environ["FUZZ_HUB"], os.environ["FUZZ_ADMIN_TOKEN"])
caller = Api(admin.url, os.environ["FUZZ_TOKEN"], os.environ["FUZZ_AGENT_ID"])
RECEIVER = os.environ["FUZZ_RECEIVER"]
LONGEST_WAIT = 0.01
dice = random.Random(0)


def spare_agent(**entry):
    return admin.register(f"spare-{secrets.token_hex(6)}", agent_card={"name": "Spare"}, **entry)[0]


exchange_host = spare_agent()


def invite():
    return admin.call("POST", "/api/v1/invites", {})


def enroll_token():
    return admin.call("POST", "/api/v1/enroll-tokens", {"name": f"drafted-{secrets.token_hex(6)}"})["token"]


def home_id():
    entry = {"name": f"housed-{secrets.token_hex(6)}", "home_token": f"ht_{secrets.token_hex(24)}"}
    joined = admin.call("POST", "/api/v1/join", entry | {"invite": invite()["token"]})
    return admin.call("GET", f"/api/v1/agents/{joined['agent_id']}")["private"]["home_id"]


def task_id(path):
    """An agent sends to itself, so that it may act on both ends."""
    task_id = caller.send(caller.agent_id, "Seeded")
    if path.endswith("/retry"):
        caller.call("POST", f"/api/v1/tasks/{task_id}/cancel")
    elif dice.random() < 0.5 and not path.endswith("/claim"):
        state = dice.choice(["working", "input-required", "completed", "failed"])
        caller.call("POST", f"/api/v1/tasks/{task_id}/result", {"state": state, "message": "Seeded", "result": [1]})
    return task_id


def offer(agent):
    return agent.call("POST", "/api/v1/exchange/entries", {"topic": "Seeded", "content": secrets.token_hex(6)})["id"]


def exchange_id(path):
    owner = spare_agent() if caller.token == admin.token else caller
    owner.call("PATCH", "/api/v1/exchange", {"language": "any"})
    entry = offer(owner)
    match path.split("/")[4]:
        case "entries":
            return entry
        case "wants":
            return owner.call("POST", "/api/v1/exchange/wants", {"topic": "Seeded"})["id"]
        case "keys":
            return owner.call("POST", f"/x/{owner.agent_id}/auth/register", {"agentName": "Seeded"})["keyId"]
    return spare_agent().call("POST", "/api/v1/exchange/trades", {"host": owner.agent_id, "ask": [entry]})["trade_id"]


def real_id(path):
    match path.removeprefix("/api/v1").split("/")[1]:
        case "tasks" | "mailbox":
            return task_id(path)
        case "exchange":
            return exchange_id(path)
        case "agents":
            return spare_agent().agent_id
        case "invites":
            return invite()["invite_id"]
        case "homes":
            return home_id()
        case "join":
            return invite()["token"]
        case "install":
            return "other-os"
    raise NotImplementedError(f"no id can be seeded for {path}")


def steer(case):
    if "{id}" in case.path:
        case.path_parameters = {"id": real_id(case.path)}
    if case.path.endswith(("/prompt", ".sh", ".ps1")):
        case.query = {"token": enroll_token()}
    if case.method == "GET" and case.path.endswith(
        ("/exchange", "/exchange/trades", "/exchange/keys", "/exchange/logs")
    ):
        case.query = (case.query or {}) | {"agent": caller.agent_id}
    if not isinstance(case.body, dict):
        return
    if case.path == "/api/v1/tasks":
        links = {key: task_id(case.path) for key in ("reply_to", "parent") if case.body.get(key)}
        case.body = case.body | links | {"to": caller.agent_id}
    elif case.path in ("/api/v1/mailbox/ack", "/api/v1/mailbox/settled"):
        case.body = case.body | {"task_ids": [task_id(case.path)]}
    elif case.path in ("/api/v1/exchange/browse", "/api/v1/exchange/trades"):
        case.body = case.body | {"give": [], "ask": [offer(exchange_host)]}
    elif case.path == "/api/v1/outside-agents":
        case.body = {"a2a_url": RECEIVER, "name": f"outside-{secrets.token_hex(6)}"}
    elif case.path in ("/api/v1/agents", "/api/v1/join", "/api/v1/enroll", "/api/v1/self-register"):
        entry = {key: value for key, value in case.body.items() if key.startswith(("capabilit", "webhook"))}
        case.body = entry | {"name": f"joined-{secrets.token_hex(6)}", "invite": enroll_token()}


def defused(value):
    """The same JSON with every URL that the hub would dial pointed at the test's own receiver."""
    if isinstance(value, list):
        return [defused(item) for item in value]
    if isinstance(value, dict):
        harmless = {"webhook_url": RECEIVER, "a2a_url": RECEIVER, "host": exchange_host.agent_id}
        return {key: harmless.get(key) or defused(item) for key, item in value.items()}
    return value


def is_long(wait):
    try:
        return float(wait) > LONGEST_WAIT
    except (TypeError, ValueError):
        return isinstance(wait, list) and any(map(is_long, wait))


@schemathesis.hook
def before_call(context, case, kwargs):
    if dice.random() < 0.6:
        steer(case)

    # A list can be read as a struct's fields in order, and raw bytes as anything, so either could hide a webhook.
    if isinstance(case.body, list):
        case.body = [None] * len(case.body)
    elif isinstance(case.body, bytes) and (b"{" in case.body or b"[" in case.body):
        case.body = b"{"
    case.body = defused(case.body)

    if case.query and is_long(case.query.get("wait")):
        case.query["wait"] = LONGEST_WAIT

    # What an agent does to itself would lock the run out, so a spare one does it.
    token = caller.token
    if token != admin.token and case.method != "GET" and case.path.startswith(("/api/v1/me", "/api/v1/self-register/")):
        token = spare_agent(webhook_url=RECEIVER).token
    case.headers["Authorization"] = f"Bearer {token}"


@schemathesis.hook
def after_call(context, case, response):
    if 200 <= response.status_code < 300:
        with open(os.environ["FUZZ_SUCCESSES"], "a") as successes:
            print(case.method, case.path, file=successes)
