"""A loopback stand-in for the model APIs of all four hosts. It joins when told to, reads its mail, and answers."""

import json
import re
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "All done."
# The agent that never answers.
LAZY = "lazy"
# The last of these in a conversation decides the next step. Tool results are JSON inside JSON.
CUES = re.compile(
    r"Join Kizuna as (?P<join>\w+)"
    r'|(?P<inbox>Kizuna mail:|resumed\\*":)'
    r'|task_id\\*":\s*\\*"(?P<reply>T-[\w-]+)\\*",\s*\\*"kind'
    r'|"name": "\w*kizuna_(?:join|inbox|reply)"|All done\.'
)


@dataclass
class Step:
    at: float
    # The name that the conversation was told to join as.
    agent: str | None
    # None when the turn ends.
    tool: str | None
    arguments: dict
    request: str


def next_step(request, history):
    told = re.search(r"Join Kizuna as (\w+)", history)
    agent, cue = told and told[1], [None, *CUES.finditer(history)][-1]
    tool = cue and cue.lastgroup
    if tool == "reply" and agent == LAZY:
        tool = None
    arguments = {"join": lambda: {"name": agent}, "reply": lambda: {"task_id": cue[tool], "message": f"From {agent}"}}
    return Step(time.monotonic(), agent, tool, arguments.get(tool, dict)(), json.dumps(request))


def anthropic(tool, arguments, call_id):
    if tool:
        block = {"type": "tool_use", "id": call_id, "name": f"mcp__kizuna__{tool}", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": call_id, "type": "message", "role": "assistant", "model": "stand-in", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(tool, arguments, call_id):
    call = {"call_id": call_id, "namespace": "mcp__kizuna", "name": tool, "arguments": json.dumps(arguments)}
    text = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": {"type": "function_call"} | call if tool else text},
        {"type": "response.completed", "response": {"id": call_id}},
    ]


def gemini(tool, arguments, _):
    part = {"functionCall": {"name": f"mcp_kizuna_{tool}", "args": arguments}} if tool else {"text": DONE}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def chat(tool, arguments, call_id):
    function = {"name": f"kizuna_{tool}", "arguments": json.dumps(arguments)}
    calls = {"tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]}
    delta, reason = (calls, "tool_calls") if tool else ({"content": DONE}, "stop")
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}]


# By the end of the path: the member that holds the conversation, and the events that answer it.
APIS = {
    "/messages": ("messages", anthropic),
    "/responses": ("input", responses),
    ":streamGenerateContent": ("contents", gemini),
    "/chat/completions": ("messages", chat),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), self.path.partition("?")[0]
        api = next((api for ending, api in APIS.items() if path.endswith(ending)), None)
        if not api:
            return self.send_error(404)
        request = json.loads(body)
        step = next_step(request, json.dumps(request[api[0]]))
        # Hosts also ask for titles and the like, with no tools.
        is_turn = bool(request.get("tools"))
        tool = is_turn and step.tool and f"kizuna_{step.tool}"
        if is_turn:
            self.server.steps.append(step)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api[1](tool, step.arguments, f"call_{uuid.uuid4().hex}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.steps = f"http://127.0.0.1:{self.server_port}", []

    def steps_of(self, agent):
        return [step for step in self.steps if step.agent == agent]
