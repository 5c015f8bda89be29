"""The two official clients behind one face: a call gives its events as ProtoJSON, and an error by its class's name."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict

from harness import PATIENCE

BINDINGS = ["JSONRPC", "HTTP+JSON"]


def http_client(token):
    return httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE, trust_env=False)


@asynccontextmanager
async def python(url, token, binding, _home):
    async def one(reply):
        yield types.StreamResponse(task=await reply)

    async with http_client(token) as http:
        plain, streaming = [
            await create_client(
                url, ClientConfig(streaming=on, httpx_client=http, supported_protocol_bindings=[binding])
            )
            for on in (False, True)
        ]
        calls = {
            "send": (types.SendMessageRequest, plain.send_message),
            "stream": (types.SendMessageRequest, streaming.send_message),
            "get": (types.GetTaskRequest, lambda request: one(plain.get_task(request))),
            "cancel": (types.CancelTaskRequest, lambda request: one(plain.cancel_task(request))),
            "subscribe": (types.SubscribeToTaskRequest, streaming.subscribe),
        }

        async def call(name, request):
            kind, method = calls[name]
            try:
                async for event in method(ParseDict(request, kind())):
                    yield MessageToDict(event)
            except A2AError as error:
                yield {"error": type(error).__name__}

        yield call


@asynccontextmanager
async def process(*command, **options):
    """A program that speaks lines of JSON. Gives a way to write one, and to read one."""
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, **options)

    async def read():
        return json.loads(await asyncio.wait_for(child.stdout.readline(), 2 * PATIENCE))

    try:
        yield lambda value: child.stdin.write(json.dumps(value).encode() + b"\n"), read
    finally:
        child.kill()
        await child.communicate()


@asynccontextmanager
async def javascript(url, token, binding, home):
    script = Path(__file__).parents[2] / "target/a2a/client.js"
    env = {"HOME": str(home), "A2A_TOKEN": token}
    async with process(shutil.which("node"), script, url, binding, env=env) as (write, read):

        async def call(name, request):
            write([name, request])
            while event := await read():
                yield event

        yield call
