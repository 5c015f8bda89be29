"""An agent on the official Python SDK's server, with its in-memory store. As a program, it serves on the given port."""

import asyncio
import socket
import sys
from contextlib import asynccontextmanager

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette


class Forecaster(AgentExecutor):
    def __init__(self):
        self.watching, self.canceled = asyncio.Event(), asyncio.Event()

    async def execute(self, context, event_queue):
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        match context.get_user_input():
            case "Rain?" | "Somewhere":
                await task.requires_input(task.new_agent_message([new_text_part("Where?")]))
            case "Break":
                await task.failed(task.new_agent_message([new_text_part("The barometer broke")]))
            case "Crash":
                raise RuntimeError("a bug")
            case "Watch":
                await task.start_work()
                self.watching.set()
                await self.canceled.wait()
            case "Kyoto":
                await task.add_artifact([new_text_part("Rain in Kyoto")])
                await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
        self.canceled.set()


def app(executor, url, binding):
    card = types.AgentCard(
        name="Forecaster",
        description="Knows the weather",
        version="1",
        supported_interfaces=[types.AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")],
        capabilities=types.AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id="f", name="Forecast", description="Rain or not", tags=["weather"])],
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
    return Starlette(routes=create_agent_card_routes(card) + routes)


@asynccontextmanager
async def serving(app_at):
    """Serves `app_at(url)` on loopback, and gives the URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(app_at(url), log_level="warning"))
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await running


if __name__ == "__main__":
    port = int(sys.argv[1])
    uvicorn.run(app(Forecaster(), f"http://127.0.0.1:{port}", "JSONRPC"), port=port, log_level="warning")
