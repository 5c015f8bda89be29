import subprocess

import pytest

from clients import process
from harness import BINARY, PATIENCE, Api, Machine


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def admin(machine):
    command = [BINARY, "--hub", "--log-level", "warn"]
    with subprocess.Popen(command, env=machine.env, cwd=machine.folder, stdout=subprocess.PIPE) as hub:
        try:
            assert hub.stdout.readline(), "the hub ended before its greeting"
            address = machine.hub_address()
            yield Api(address["url"], address["owner_token"])
        finally:
            hub.kill()


class McpAgent:
    """An agent that has only Kizuna's MCP tools, and knows nothing of A2A."""

    def __init__(self, write, read):
        self.write, self.read, self.last_id = write, read, 0

    async def request(self, method, **params):
        self.last_id += 1
        self.write({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
        while (reply := await self.read()).get("id") != self.last_id:
            pass
        return reply["result"]

    async def call(self, tool, **arguments):
        result = await self.request("tools/call", name=f"kizuna_{tool}", arguments=arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]

    async def next_letter(self):
        [letter] = (await self.call("inbox", wait=PATIENCE))["letters"]
        return letter


@pytest.fixture
async def agent(admin, machine):
    async with process(BINARY, env=machine.env, cwd=machine.folder) as (write, read):
        agent, host = McpAgent(write, read), {"name": "test", "version": "1"}
        await agent.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=host)
        write({"jsonrpc": "2.0", "method": "notifications/initialized"})
        joined = await agent.call("join", name="translator", capabilities="Translates", tags=["language"])
        agent.url = f"{admin.url}/a2a/{joined['agent_id']}/"
        yield agent


@pytest.fixture
def token(admin):
    return admin.register("caller")[0].token
