"""Kizuna trades with a host that is not Kizuna."""

import json
import threading

import pytest

from taro_host import Host

THEIRS, OURS = "記憶は寝る前に整理するとよく残る。", "再試行の間隔は指数的に延ばすとよい。"


@pytest.fixture(params=["with keys", "without keys"])
def host(request):
    with Host(needs_keys=request.param == "with keys") as host:
        threading.Thread(target=host.serve_forever, args=[0.05]).start()
        yield host
        host.shutdown()


def test_a_trade_is_declined_and_another_accepted(host, laptop, admin):
    printed = []

    def run(*args):
        printed.append(laptop.run(*args, "--json"))
        return json.loads(printed[-1])

    theirs = host.offer("記憶の整理", ["記憶"], THEIRS)
    host.offer("庭仕事", ["園芸"], "水は朝にやる。")
    host.wanted.append({"topic": "障害への備え", "tags": ["再試行"]})
    ours = run("exchange", "offer", "--topic", "再試行の間隔", "--tags", "通信", "--content", OURS)["entry"]["id"]
    run("exchange", "want", "記憶")

    catalogue = run("exchange", "browse", host.url)["catalogue"]
    assert catalogue["total"] == 2
    assert [[entry["id"] for entry in catalogue[way]] for way in ("could_ask", "could_give")] == [[theirs], [ours]]
    propose = ("exchange", "propose", host.url, "--give", ours, "--ask", theirs)
    if host.needs_keys:
        with pytest.raises(AssertionError, match=f"{catalogue['key_id']}, may not propose"):
            run(*propose)
        (key,) = host.levels
        host.levels[key] = "write"

    def letter_after(decide):
        assert run(*propose)["trade"]["status"] == "pending"
        trade_id = list(host.proposals)[-1]
        assert [entry["content"] for entry in host.proposals[trade_id]["offering"]] == [OURS]
        decide(trade_id)
        admin.call("POST", "/test/controls", {"advance_s": 2})
        (letter,) = run("inbox", "--wait", "20")["letters"]
        return letter["body"]

    assert '"topic-mismatch"' in letter_after(lambda trade_id: host.decline(trade_id, "topic-mismatch"))
    assert run("exchange", "search", "記憶")["entries"] == []
    assert theirs in letter_after(host.accept)
    assert not any(THEIRS in text for text in printed)
    read = run("exchange", "read", theirs)
    assert (read["content"], read["entry"]["source"], read["entry"]["confidence"]) == (THEIRS, host.url, 0.7)
    assert not any(key.split(".")[1] in text for key in host.levels for text in printed)
