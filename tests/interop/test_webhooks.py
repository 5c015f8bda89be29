"""A receiver that knows only the original's contract gets letters from a real hub."""

import json
import re
import time
from datetime import datetime

import pytest

from harness import PATIENCE

LADDER_MINUTES = [3, 10, 30, 60, 120]


@pytest.fixture
def alice(admin):
    return admin.register("alice")[0]


@pytest.fixture
def bob(admin, receiver):
    agent, receiver.endpoint_secret = admin.register("bob", webhook_url=receiver.url + "/")
    return agent


def after_attempt(sender, task_id, attempt):
    """The task once the hub has recorded that attempt, which no route waits for."""
    deadline = time.monotonic() + PATIENCE
    while len((task := sender.call("GET", f"/api/v1/tasks/{task_id}"))["attempts"]) < attempt:
        assert time.monotonic() < deadline, task
    return task


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


@pytest.mark.parametrize(
    ("body", "format"),
    [('絆 "quoted" \\ \n \0 \u2028 🎉', "text"), ({"z": [1, 2.5, None], "a": "絆"}, "json")],
    ids=["text", "json"],
)
def test_a_letter_arrives_signed_and_its_receipt_confirms_it(alice, bob, receiver, body, format):
    task_id = alice.send(bob.agent_id, body, title="Hello")

    delivery = receiver.deliveries.get(timeout=PATIENCE)
    assert delivery.verified
    assert not receiver.verifies(delivery.headers, delivery.body + b" ")
    assert delivery.headers["content-type"] == "application/json"
    assert delivery.headers["x-kizuna-task-id"] == task_id
    assert delivery.headers["x-kizuna-attempt"] == "1"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", delivery.headers["x-kizuna-timestamp"])

    task = after_attempt(alice, task_id, 1)
    assert task["status"] == "delivered_confirmed"
    assert [attempt["outcome"] for attempt in task["attempts"]] == ["ack"]
    assert json.loads(delivery.body) == {
        "task_id": task_id,
        "from": {"agent_id": alice.agent_id, "name": "alice"},
        "content": {"title": "Hello", "body": body, "format": format, "priority": "normal", "deadline": None},
        "meta": {"attempt": 1, "enqueued_at": task["enqueued_at"], "hub": alice.url},
        "kind": "task",
        "reply_to": None,
    }


def test_a_receiver_with_another_secret_refuses_the_letter(alice, bob, receiver):
    receiver.endpoint_secret = "es_" + "0" * 48
    task = after_attempt(alice, alice.send(bob.agent_id, "Hello"), 1)

    assert task["status"] == "wait_retry"
    assert [(attempt["outcome"], attempt["http_status"]) for attempt in task["attempts"]] == [("http_4xx", 401)]


def test_six_attempts_fall_at_their_times(admin, alice, bob, receiver):
    def advance(seconds):
        admin.call("POST", "/test/controls", {"advance_s": seconds})

    def arrival(attempt):
        delivery = receiver.deliveries.get(timeout=PATIENCE)
        assert delivery.verified
        assert delivery.headers["x-kizuna-task-id"] == task_id
        assert int(delivery.headers["x-kizuna-attempt"]) == json.loads(delivery.body)["meta"]["attempt"] == attempt
        return delivery.headers["x-kizuna-timestamp"]

    admin.call("PUT", "/api/v1/settings", {"jitter_s": 0})
    receiver.out_of_order = True
    task_id = alice.send(bob.agent_id, "Hello")
    arrival(1)

    for attempt, minutes in enumerate(LADDER_MINUTES, start=1):
        task = after_attempt(alice, task_id, attempt)
        failed_at = task["attempts"][-1]["attempted_at"]
        assert task["status"] == "wait_retry"
        assert seconds_between(failed_at, task["next_action_at"]) == pytest.approx(minutes * 60, abs=1)
        # In two moves, so that an attempt that comes early shows in its timestamp.
        advance(minutes * 60 - PATIENCE)
        assert receiver.deliveries.empty()
        advance(PATIENCE)
        assert 0 <= seconds_between(task["next_action_at"], arrival(attempt + 1)) < 10

    task = after_attempt(alice, task_id, 6)
    assert (task["status"], task["state"]) == ("delivery_failed", "failed")
    advance(24 * 3600)
    assert [attempt["outcome"] for attempt in after_attempt(alice, task_id, 6)["attempts"]] == ["http_5xx"] * 6
    # An attempt may have arrived, so what follows is word that the task is off, not a seventh attempt.
    notice = json.loads(receiver.deliveries.get(timeout=PATIENCE).body)
    assert (notice["kind"], notice["reply_to"]) == ("notice", task_id)
