"""The official conformance suite's general server scenarios, on `/mcp`."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from harness import PATIENCE


class AddToken(BaseHTTPRequestHandler):
    """The suite cannot send a header. All else, Host and Origin too, passes as it came."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub = http.client.HTTPConnection(urlsplit(self.server.agent["url"]).netloc, timeout=PATIENCE)
        token = {"Authorization": f"Bearer {self.server.agent['token']}"}
        hub.request(self.command, self.path, body, dict(self.headers) | token)
        with hub.getresponse() as reply:
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.getheader("Content-Type", "text/plain"))
            self.end_headers()
            self.wfile.write(reply.read())
        hub.close()

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("scenario", ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"])
def test_scenario(desk, scenario):
    with ThreadingHTTPServer(("127.0.0.1", 0), AddToken) as proxy:
        proxy.agent = desk.kizuna("invite", "--remote", "far")
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}/mcp"
        report = desk.run("conformance", "server", "--url", url, "--scenario", scenario)
        proxy.shutdown()
    assert " 0 failed" in report
