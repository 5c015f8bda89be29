"""Cards and replies hold only what the protocol's protobuf types know, and all that those require."""

import pytest
from a2a import types
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import Parse, ParseDict

from clients import http_client

pytestmark = pytest.mark.anyio

SKILL = {"id": "s", "name": "Review", "description": "Reads diffs", "tags": ["code"], "security": [{"key": []}]}
OLD_CARD = {
    "name": "Reviewer",
    "url": "urn:old",
    "protocolVersion": "0.3.0",
    "provider": {"organization": "Us", "url": "urn:us"},
    "capabilities": {"stateTransitionHistory": True},
    "skills": [SKILL],
    "kizuna": {},
}


@pytest.mark.parametrize("published", [None, {"name": "Bare"}, OLD_CARD])
async def test_a_card(admin, token, published):
    agent, _ = admin.register("reviewer", agent_card=published)
    async with http_client(token) as http:
        reply = await http.get(f"{admin.url}/a2a/{agent.agent_id}/.well-known/agent-card.json")
    validate_proto_required_fields(Parse(reply.text, types.AgentCard()))


@pytest.mark.parametrize("json_rpc", [True, False])
async def test_every_reply(agent, token, json_rpc):
    async with http_client(token) as http:
        http.headers["A2A-Version"] = "1.0"

        async def call(kind, method, route, **params):
            verb, path = route.split()
            if json_rpc:
                request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
                return ParseDict((await http.post(agent.url, json=request)).json()["result"], kind())
            reply = await http.request(verb, agent.url + path, **{"json" if verb == "POST" else "params": params})
            return Parse(reply.raise_for_status().text, kind())

        async def send():
            parts = [{"text": "a"}, {"raw": "AAEC", "mediaType": "image/png"}, {"url": "urn:x"}, {"data": [1]}]
            message = {"messageId": "m", "role": "ROLE_USER", "parts": parts, "novel": 1}
            params = {"message": message, "configuration": {"returnImmediately": True}}
            return (await call(types.SendMessageResponse, "SendMessage", "POST message:send", **params)).task

        sent, other = await send(), await send()
        await agent.call("reply", task_id=sent.id, message="Bond", result={"words": 1})
        done = await call(types.Task, "GetTask", f"GET tasks/{sent.id}", id=sent.id)
        assert len(done.artifacts) == 2
        canceled = await call(types.Task, "CancelTask", f"POST tasks/{other.id}:cancel", id=other.id)
        listed = await call(types.ListTasksResponse, "ListTasks", "GET tasks", includeArtifacts=True)
        assert list(listed.tasks) == [canceled, done]

        # This task has no events, so its config's URL is never dialled.
        idle = (await send()).id
        path, given = f"tasks/{idle}/pushNotificationConfigs", {"taskId": idle, "url": agent.url}
        made = await call(types.TaskPushNotificationConfig, "CreateTaskPushNotificationConfig", f"POST {path}", **given)
        kind = types.ListTaskPushNotificationConfigsResponse
        assert list((await call(kind, "ListTaskPushNotificationConfigs", f"GET {path}", taskId=idle)).configs) == [made]
        for reply in (sent, done, canceled, made):
            validate_proto_required_fields(reply)
