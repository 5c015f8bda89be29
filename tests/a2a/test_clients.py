"""Each official client, given only a URL and a token, works with an agent that answers through MCP."""

import asyncio
import json
import uuid

import pytest
from a2a import types
from google.protobuf.json_format import Parse
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import clients
from harness import PATIENCE
from outside import serving

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("binding", clients.BINDINGS)]


@pytest.fixture(params=[clients.python, clients.javascript])
async def call(request, agent, token, binding, machine):
    async with request.param(agent.url, token, binding, machine.folder) as call:
        yield call


def saying(text, task="", **configuration):
    message = {"messageId": str(uuid.uuid4()), "taskId": task, "role": "ROLE_USER", "parts": [{"text": text}]}
    return {"message": message, "configuration": configuration}


def gist(event):
    """An event in a word: its state, the text of its artifact, or its error."""
    match event:
        case {"task": {"status": status}} | {"statusUpdate": {"status": status}}:
            return status["state"].removeprefix("TASK_STATE_")
        case {"artifactUpdate": update}:
            return update["artifact"]["parts"][0]["text"]
    return event["error"]


async def all_of(events):
    return [event async for event in events]


async def gists(events):
    return [gist(event) async for event in events]


async def answer(agent, *replies):
    """Reads the next letter and replies to it. Gives the letter."""
    letter = await agent.next_letter()
    for reply in replies:
        await agent.call("reply", task_id=letter["task_id"], **reply)
    return letter


async def test_blocking(call, agent):
    reply = {"message": "Bond", "result": {"words": 1}}
    [done], letter = await asyncio.gather(all_of(call("send", saying("Translate 絆"))), answer(agent, reply))
    assert (letter["kind"], letter["from"], letter["title"]) == ("task", "caller", "Translate 絆")
    assert json.loads(letter["body"])["parts"] == [{"text": "Translate 絆"}]
    assert (gist(done), done["task"]["id"]) == ("COMPLETED", letter["task_id"])
    parts = [artifact["parts"] for artifact in done["task"]["artifacts"]]
    assert parts == [[{"text": "Bond"}], [{"data": {"words": 1}}]]
    assert await all_of(call("get", {"id": letter["task_id"]})) == [done]
    assert await gists(call("get", {"id": "nothing"})) == ["TaskNotFoundError"]


async def test_streamed(call, agent):
    replies = {"state": "working", "message": "Looking"}, {"message": "Bond"}
    events, letter = await asyncio.gather(gists(call("stream", saying("Translate 絆"))), answer(agent, *replies))
    assert events == ["SUBMITTED", "WORKING", "Bond", "COMPLETED"]
    assert await gists(call("subscribe", {"id": letter["task_id"]})) == ["UnsupportedOperationError"]


@pytest.mark.parametrize("how", ["send", "stream"])
async def test_a_question_in_the_middle(call, agent, how):
    question = {"state": "input-required", "message": "Into what?"}
    events, letter = await asyncio.gather(all_of(call(how, saying("Translate 絆"))), answer(agent, question))
    [asked] = events[-1].values()
    assert (gist(events[-1]), asked["status"]["message"]["parts"]) == ("INPUT_REQUIRED", [{"text": "Into what?"}])

    sending = gists(call(how, saying("English", letter["task_id"])))
    events, followup = await asyncio.gather(sending, answer(agent, {"message": "Bond"}))
    assert (followup["kind"], followup["task_id"], followup["title"]) == ("followup", letter["task_id"], "English")
    assert events[-1] == "COMPLETED"
    [done] = await all_of(call("get", {"id": letter["task_id"]}))
    said = [message["parts"][0]["text"] for message in done["task"]["history"]]
    assert said == ["Translate 絆", "Into what?", "English", "Bond"]


async def test_cancelled(call, agent):
    assert await gists(call("send", saying("Translate 絆", returnImmediately=True))) == ["SUBMITTED"]
    task = {"id": (await agent.next_letter())["task_id"]}
    assert await gists(call("cancel", task)) == ["CANCELED"]
    notice = await agent.next_letter()
    assert (notice["kind"], notice["task_id"], notice["state"]) == ("notice", task["id"], "canceled")
    assert await gists(call("cancel", task)) == ["TaskNotCancelableError"]


async def test_subscribed_and_with_a_push_notification(call, agent):
    pushed = asyncio.Queue()

    async def receive(request):
        pushed.put_nowait((request.headers["X-A2A-Notification-Token"], await request.body()))
        return Response()

    async with serving(lambda _: Starlette(routes=[Route("/", receive, methods=["POST"])])) as url:
        config = {"url": url, "token": "t0k"}
        [sent] = await all_of(call("send", saying("絆", returnImmediately=True, taskPushNotificationConfig=config)))
        events = call("subscribe", {"id": sent["task"]["id"]})
        assert gist(await anext(events)) == "SUBMITTED"
        await answer(agent, {"message": "Bond"})
        assert await gists(events) == ["Bond", "COMPLETED"]
        for expected in ["Bond", "COMPLETED"]:
            token, body = await asyncio.wait_for(pushed.get(), PATIENCE)
            Parse(body, types.StreamResponse())
            assert (token, gist(json.loads(body))) == ("t0k", expected)
