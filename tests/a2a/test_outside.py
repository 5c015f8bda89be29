"""An MCP agent gives tasks with `kizuna_send` to a server that is built on the official Python SDK."""

import asyncio

import pytest

from clients import BINDINGS
from harness import BINARY, PATIENCE
from outside import Forecaster, app, serving

pytestmark = pytest.mark.anyio


@pytest.fixture(params=BINDINGS)
async def forecaster(request, admin, machine):
    forecaster = Forecaster()
    async with serving(lambda url: app(forecaster, url, request.param)) as url:
        adding = await asyncio.create_subprocess_exec(BINARY, "add-a2a", url, env=machine.env, cwd=machine.folder)
        assert await adding.wait() == 0
        yield forecaster


async def test_questions_and_a_result(agent, forecaster):
    [found] = (await agent.call("directory", tag="weather"))["agents"]
    assert (found["name"], found["capabilities"]) == ("Forecaster", "Knows the weather\nForecast: Rain or not")
    task = await agent.call("send", to="Forecaster", body="Rain?", wait=PATIENCE)
    for answer in ("Somewhere", "Kyoto"):
        assert (task["state"], task["message"]) == ("input-required", "Where?")
        await agent.call("reply", task_id=task["task_id"], message=answer)
        task = await agent.call("task", task_id=task["task_id"], wait=PATIENCE)
    assert (task["status"], task["state"], task["message"]) == ("delivered_confirmed", "completed", "Rain in Kyoto")


async def test_a_cancel(agent, forecaster):
    task = await agent.call("send", to="Forecaster", body="Watch")
    await asyncio.wait_for(forecaster.watching.wait(), PATIENCE)
    assert (await agent.call("task", task_id=task["task_id"], action="cancel"))["state"] == "canceled"
    await asyncio.wait_for(forecaster.canceled.wait(), PATIENCE)


async def test_a_failure(agent, forecaster):
    task = await agent.call("send", to="Forecaster", body="Break", wait=PATIENCE)
    assert (task["state"], task["message"]) == ("failed", "The barometer broke")
    assert (await agent.call("send", to="Forecaster", body="Crash", wait=PATIENCE))["state"] == "failed"
