import tempfile
import threading
from pathlib import Path

import pytest

from desk import Desk, until
from model import Model


@pytest.fixture
def desk(request):
    # A short path, since hosts put sockets in it.
    with Model() as model, tempfile.TemporaryDirectory(prefix="kizuna-") as folder:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        desk = Desk(Path(folder).resolve(), model)
        try:
            desk.kizuna("join", "boss")
            failures = request.session.testsfailed
            yield desk
            if request.session.testsfailed > failures:
                print([(step.agent, step.tool) for step in model.steps], desk.processes())
                print(*(terminal.screen() for terminal in desk.terminals))
        finally:
            until("every process in the scratch home has ended", desk.end_processes)
            model.shutdown()


@pytest.fixture
def host(request, desk):
    return request.param(desk)
