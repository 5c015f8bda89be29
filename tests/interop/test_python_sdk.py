"""The official Python MCP SDK drives two real servers, which start their own hub."""

import asyncio

import anyio
import pytest
from mcp import Client, StdioServerParameters

from harness import BINARY, PATIENCE

pytestmark = pytest.mark.anyio

REVISIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}


@pytest.fixture(params=REVISIONS)
async def agents(request, machine):
    server = StdioServerParameters(command=BINARY, env=machine.env, cwd=machine.folder)
    async with Client(server, mode=request.param) as alice, Client(server, mode=request.param) as bob:
        assert alice.protocol_version == bob.protocol_version == REVISIONS[request.param]
        await call(alice, "join", name="alice")
        await call(bob, "join", name="bob", capabilities="Translates", tags=["language"])
        yield alice, bob


async def call(client, tool, **arguments):
    with anyio.fail_after(2 * PATIENCE):
        result = await client.call_tool(f"kizuna_{tool}", arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def next_letter(client):
    [letter] = (await call(client, "inbox", wait=PATIENCE))["letters"]
    return letter


async def test_a_task_with_a_question_in_the_middle(agents, machine):
    alice, bob = agents
    assert machine.hub_address()["automatic"]
    [found] = (await call(alice, "directory", tag="language"))["agents"]
    assert (found["name"], found["capabilities"], found["status"]) == ("bob", "Translates", "online")

    sending = asyncio.create_task(call(alice, "send", to="bob", body="Translate 絆", wait=PATIENCE))
    task = await next_letter(bob)
    task_id = task["task_id"]
    assert (task["kind"], task["from"], task["body"]) == ("task", "alice", "Translate 絆")
    await call(bob, "reply", task_id=task_id, state="input-required", message="Into what?")
    asked = await sending
    assert (asked["task_id"], asked["state"], asked["message"]) == (task_id, "input-required", "Into what?")

    assert (await call(alice, "reply", task_id=task_id, message="English"))["state"] == "working"
    waiting = asyncio.create_task(call(alice, "task", task_id=task_id, wait=PATIENCE))
    followup = await next_letter(bob)
    assert (followup["kind"], followup["task_id"], followup["body"]) == ("followup", task_id, "English")
    await call(bob, "reply", task_id=task_id, message="Bond", result={"words": 1})
    done = await waiting
    assert (done["status"], done["state"]) == ("delivered_confirmed", "completed")
    assert (done["message"], done["result"]) == ("Bond", {"words": 1})

    assert [task["task_id"] for task in (await call(alice, "task"))["tasks"]] == [task_id]
    for client in agents:
        inbox = await call(client, "inbox")
        assert (inbox["letters"], inbox["open"], inbox["unread"]) == ([], [], 0)


async def test_the_sdk_holds_every_tool_to_an_output_schema(agents):
    alice, _ = agents
    result = await alice.call_tool("kizuna_inbox", {})
    result.structured_content["unread"] = "many"
    tools = (await alice.list_tools()).tools
    assert len(tools) >= 6
    for tool in tools:
        with pytest.raises(RuntimeError, match="Invalid structured content"):
            await alice.session.validate_tool_result(tool.name, result)


async def test_a_cancelled_wait_leaves_the_letter_unread(agents):
    alice, bob = agents
    # The server reads its input in order, so each later answer shows that it has the wait, and then the cancellation.
    async with anyio.create_task_group() as waiting:
        waiting.start_soon(next_letter, bob)
        await anyio.wait_all_tasks_blocked()
        await call(bob, "directory")
        waiting.cancel_scope.cancel()
    await call(bob, "directory")

    # The wait gives an abandoned reader time to take the letter, if there were one.
    sent = await call(alice, "send", to="bob", body="Still there?", wait=0.5)
    assert sent["status"] == "queued"
    assert (await call(bob, "directory"))["unread"] == 1
    assert (await next_letter(bob))["task_id"] == sent["task_id"]
