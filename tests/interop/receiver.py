"""A webhook receiver, written from the original Kizuna's wire contract alone, on the standard library."""

import hashlib
import hmac
import json
import queue
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Delivery:
    headers: Message
    body: bytes
    verified: bool


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.endpoint_secret = ""
        self.out_of_order = False
        self.deliveries = queue.Queue()

    def verifies(self, headers, body):
        message = headers.get("x-kizuna-timestamp", "").encode() + b"." + body
        expected = "sha256=" + hmac.new(self.endpoint_secret.encode(), message, hashlib.sha256).hexdigest()
        return hmac.compare_digest(expected.encode(), headers.get("x-kizuna-signature", "").encode())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """An A2A card, so that the receiver can also be added as an outside agent."""
        card = {
            "name": "Receiver",
            "description": "Takes webhooks",
            "version": "1",
            "supportedInterfaces": [{"url": self.server.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
            "capabilities": {},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [],
        }
        self.answer(200, card)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path != "/kizuna/deliver":
            return self.answer(404, {"error": "no such route"})
        verified, out_of_order = self.server.verifies(self.headers, body), self.server.out_of_order
        self.server.deliveries.put(Delivery(self.headers, body, verified))
        if not verified:
            return self.answer(401, {"error": "bad signature"})
        if out_of_order:
            return self.answer(500, {"error": "out of order"})
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return self.answer(200, {"status": "received", "task_id": json.loads(body)["task_id"], "received_at": now})

    def answer(self, status, reply):
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
