"""The real hosts, after `kizuna setup`."""

import time

import pytest

from desk import until
from hosts import ClaudeCode, Codex, Gemini, OpenCode
from model import LAZY

TOOLS = ["join", "directory", "send", "inbox", "reply", "task", "exchange"]
WAKE_WITHIN_S = 2


def each(*hosts):
    return pytest.mark.parametrize("host", hosts, indirect=True, ids=lambda host: host.key)


def send(desk, to):
    return desk.kizuna("--as", "boss", "send", to, "Please review.")["task_id"]


def answer(desk, task):
    return desk.kizuna("--as", "boss", "task", task, "--wait", "30").get("message")


def until_idle(desk, agent, waiters):
    until(f"{agent}'s turn has ended", lambda: [step.tool for step in desk.model.steps_of(agent)][-1:] == [None])
    until(f"{waiters} waiters wait", lambda: desk.waits() == waiters)


def joined(host, agent):
    terminal = host.open()
    terminal.say(f"Join Kizuna as {agent}")
    until_idle(host.desk, agent, len(host.desk.terminals))
    return terminal


def wake(host, agent):
    """Sends a task to an idle agent, and sees it woken in time and answering."""
    desk = host.desk
    before, sent = len(desk.model.steps_of(agent)), time.monotonic()
    assert answer(desk, send(desk, agent)) == f"From {agent}"
    first = desk.model.steps_of(agent)[before]
    print(f"\n{host.key}: {agent} asked its model {first.at - sent:.2f} s after the send began", end=" ")
    assert first.at - sent < WAKE_WITHIN_S
    until_idle(desk, agent, len(desk.terminals))


@each(ClaudeCode, Codex, Gemini, OpenCode)
def test_a_headless_run_joins_reads_and_answers(desk, host):
    desk.kizuna("join", "reviewer")
    task = send(desk, "reviewer")
    host.headless("Join Kizuna as reviewer")
    assert [step.tool for step in desk.model.steps] == ["join", "inbox", "reply", None]
    assert [tool for tool in TOOLS if f"kizuna_{tool}" not in desk.model.steps[0].request] == []
    assert answer(desk, task) == "From reviewer"
    assert desk.waiters() == []


@each(ClaudeCode, Codex, OpenCode)
def test_a_letter_wakes_an_idle_agent_and_only_a_person_refills_the_budget(desk, host):
    terminal = joined(host, "reviewer")
    for _ in range(3):
        wake(host, "reviewer")
    assert desk.wakes_used("reviewer") == 3
    terminal.say("Thank you")
    until("the budget is full", lambda: desk.wakes_used("reviewer") == 0)


@each(ClaudeCode, Codex)
def test_of_two_conversations_in_one_folder_only_the_addressee_wakes(desk, host):
    for agent in ["left", "right"]:
        joined(host, agent)
    for agent, other in [("left", "right"), ("right", "left")]:
        before = desk.model.steps_of(other)
        wake(host, agent)
        assert desk.model.steps_of(other) == before


@each(ClaudeCode, Codex, OpenCode)
def test_a_waiter_ends_with_its_conversation(desk, host):
    terminal = joined(host, "reviewer")
    assert len(desk.waiters()) == 1
    terminal.close()
    until("no waiter is left", lambda: not desk.waiters(), host.lingers)


@each(ClaudeCode, Codex, OpenCode)
def test_a_headless_run_beside_a_terminal_ends_and_leaves_no_waiter(desk, host):
    joined(host, "reviewer")
    waiters = desk.waiters()
    host.headless("Join Kizuna as batch")
    assert desk.waiters() == waiters
    wake(host, "reviewer")


@each(ClaudeCode)
def test_a_cleared_conversation_and_the_next_in_its_folder_wake_with_no_join(desk, host):
    terminal = joined(host, "reviewer")
    terminal.say("/clear")
    until("the screen is clear", lambda: "Join Kizuna" not in terminal.screen())
    assert answer(desk, send(desk, "reviewer")) == "From None"
    terminal.close()
    until("Claude Code has ended", lambda: not any("claude" in line for line in desk.processes().values()))
    task = send(desk, "reviewer")
    host.open()
    assert answer(desk, task) == "From None"


@each(ClaudeCode, Codex, Gemini)
def test_a_token_reaches_server_and_hooks_and_an_open_task_gets_one_reminder(desk, host):
    invited = desk.kizuna("invite", "--remote", LAZY)
    send(desk, LAZY)
    desk.env |= {"KIZUNA_HUB_URL": invited["url"].removesuffix("/mcp"), "KIZUNA_AGENT_TOKEN": invited["token"]}
    if isinstance(host, Codex):
        host.open().close()
    host.headless(f"Join Kizuna as {LAZY}")
    # Codex puts a hook's words before the prompt, so there the stand-in joins first.
    steps = [step for step in desk.model.steps if step.tool != "join"]
    assert [step.tool for step in steps] == ["inbox", None, "inbox", None]
    assert "1 unread letter from" in desk.model.steps[0].request
    assert "Please review." in steps[1].request
    assert "1 still needs an answer" in steps[2].request
