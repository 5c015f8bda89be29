"""A host for the Tarō exchange protocol that shares no code with Kizuna's, and makes other choices where the protocol
is silent: bare lists, 200 for everything that works, text for errors, and only the `trades/{id}.json` status route."""

import hashlib
import json
import re
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FIELDS = {"id": str, "source": str, "topic": str, "tags": list, "content": str, "created": str, "confidence": float}


def entry_id(content):
    return "sha256-" + hashlib.sha256(content.encode()).hexdigest()[:12]


def is_entry(entry):
    return (
        all(isinstance(entry.get(field), kind) for field, kind in FIELDS.items())
        and entry["id"] == entry_id(entry["content"])
        and entry["created"].endswith("Z")
        and 0 <= entry["confidence"] <= 1
    )


class Host(ThreadingHTTPServer):
    def __init__(self, needs_keys):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/exchange/"
        self.needs_keys = needs_keys
        self.levels, self.offered, self.wanted, self.proposals, self.trades = {}, {}, [], {}, {}

    def offer(self, topic, tags, content):
        entry = {"id": entry_id(content), "source": self.url, "topic": topic, "tags": tags, "content": content}
        self.offered[entry["id"]] = entry | {"created": "2026-02-01T00:00:00Z", "confidence": 0.7}
        return entry["id"]

    def accept(self, trade_id):
        entries = [self.offered[wanted] for wanted in self.proposals[trade_id]["requesting"]]
        self.trades[trade_id] |= {"status": "accepted", "entries": entries}

    def decline(self, trade_id, reason):
        self.trades[trade_id] |= {"status": "declined", "reason": reason}

    def register(self, body):
        if not (body.get("agentName") and body.get("agentUrl")):
            return 400, "agentName and agentUrl are required"
        key_id = f"taro_{secrets.token_hex(8)}"
        key = f"{key_id}.{secrets.token_hex(8)}"
        self.levels[key] = "read"
        return 200, {
            "message": "登録しました",
            "keyId": key_id,
            "apiKey": key,
            "permissions": "read",
            "note": "一度だけ表示",
        }

    def propose(self, body):
        is_valid = all(map(is_entry, body["offering"])) and set(body["requesting"]) <= set(self.offered)
        if not (is_valid and body["from"].endswith("/exchange/")):
            return 400, "malformed proposal"
        trade_id = secrets.token_hex(3)
        self.proposals[trade_id], self.trades[trade_id] = body, {"tradeId": trade_id, "status": "pending"}
        return 200, self.trades[trade_id]

    def answer(self, route, key, body):
        if self.needs_keys and route == "POST /auth/register":
            return self.register(body)
        level = self.levels.get(key) if self.needs_keys else "write"
        if not level:
            return 401, "no key"
        if route == "GET /exchange/offered.json":
            return 200, [{field: entry[field] for field in ("id", "topic", "tags")} for entry in self.offered.values()]
        if route == "GET /exchange/wanted.json":
            return 200, self.wanted
        if route == "POST /exchange/propose":
            return self.propose(body) if level == "write" else (403, "write is needed")
        if (found := re.fullmatch(r"GET /exchange/trades/(\w+)\.json", route)) and found[1] in self.trades:
            return 200, self.trades[found[1]]
        return 404, "not found"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        status, answer = self.server.answer(f"{self.command} {self.path}", key, body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write((json.dumps(answer) if status == 200 else answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
