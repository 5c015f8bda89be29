#!/usr/bin/env python3
"""Writes code-layout.ld from the functions that each kind of process really runs. Needs valgrind and nm.

Give it a release build that has its symbols:

    cargo rustc --release --bin kizuna -- -C strip=none
    benches/code_layout.py target/release/kizuna
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LAYOUT = Path(__file__).parent.parent / "code-layout.ld"
HEADER = """\
/* Written by benches/code_layout.py. Most of a Kizuna process's memory is this program's code, which the kernel maps
   64 KiB at a time, so what each kind of process runs is put together. A stale pattern costs only memory. */
"""
# A pattern may take in this much code that was not run. Fewer, shorter patterns also outlive more edits.
SPARE_BYTES = 2048


class Machine:
    """Runs the program in a home of its own, and notes the functions that each kind of process enters."""

    def __init__(self, program: Path, home: Path) -> None:
        self.program, self.home = program, home
        self.processes: list[subprocess.Popen[str]] = []

    def start(self, kind: str, *args: str) -> subprocess.Popen[str]:
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        process = subprocess.Popen(
            [*valgrind, f"--callgrind-out-file={kind}.%p", self.program, *args],
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": "/usr/local/bin:/usr/bin:/bin", "KIZUNA_PORT": "0"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if kind == "mcp" else subprocess.STDOUT,
            text=True,
        )
        self.processes.append(process)
        return process

    def serve(self, kind: str, *args: str) -> None:
        lines = self.start(kind, f"--{kind}", *args).stdout
        assert any("http://" in line for line in lines), f"the {kind} did not start"

    def command(self, *args: str) -> None:
        process = self.start("commands", *args)
        output, _ = process.communicate("{}")
        assert process.returncode == 0, output

    def stop(self) -> None:
        for process in reversed(self.processes):
            process.terminate()
            process.communicate()

    def functions(self, kind: str) -> set[str]:
        profiles = "".join(file.read_text() for file in self.home.glob(f"{kind}.*"))
        return set(re.findall(r"^fn=([^'\n]+)", profiles, re.MULTILINE))


class Agent:
    def __init__(self, machine: Machine, name: str) -> None:
        self.server = machine.start("mcp")
        host = {"name": "layout", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=host)
        self.write(method="notifications/initialized")
        self.request("tools/list")
        self.call("join", name=name)

    def write(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.server.stdin, flush=True)

    def request(self, method: str, **params: Any) -> Any:
        self.write(id=1, method=method, params=params)
        return next(message for message in map(json.loads, self.server.stdout) if "id" in message)["result"]

    def call(self, tool: str, **arguments: Any) -> Any:
        result = self.request("tools/call", name=f"kizuna_{tool}", arguments=arguments)
        assert not result.get("isError"), result
        return result["structuredContent"]


def work(machine: Machine) -> None:
    # The first agent on a machine starts a hub, where callgrind cannot see it.
    try:
        Agent(machine, "first")
    finally:
        machine.command("stop")
    machine.serve("hub")
    coder, reviewer = Agent(machine, "coder"), Agent(machine, "reviewer")
    task = coder.call("send", to="reviewer", body="Review this", wait=1)["task_id"]
    reviewer.call("inbox", wait=1)
    reviewer.call("reply", task_id=task, message="Done")
    coder.call("task", task_id=task)
    machine.command("hook", "gemini", "--as", "reviewer")
    machine.serve("box", "--as", "reviewer", "--port", "0")
    machine.command("send", "reviewer", "And this", "--as", "coder")
    machine.command("inbox", "--as", "coder")


def unhashed(symbol: str) -> str:
    """The hash tells a generic function's instances apart, but changes with every version."""
    return re.sub(r"17h[0-9a-f]{16}E.*|\.(part|isra|constprop|cold).*", "", symbol)


def prefixes(sizes: dict[str, int], run: set[str], prefix: str = "") -> Iterator[str]:
    """The fewest that cover the functions which were run, and little else."""
    if run.isdisjoint(sizes):
        return
    if prefix in run or sum(size for name, size in sizes.items() if name not in run) <= SPARE_BYTES:
        yield prefix
        return
    longer: dict[str, dict[str, int]] = defaultdict(dict)
    for name, size in sorted(sizes.items()):
        if next_word := re.match(r"[^a-z]*[a-z_]+|.+", name.removeprefix(prefix)):
            longer[prefix + next_word[0]][name] = size
    for start, those in longer.items():
        yield from prefixes(those, run, start)


def main(program: Path) -> None:
    sizes: dict[str, int] = defaultdict(int)
    symbols = subprocess.check_output(["nm", "--print-size", program], text=True)
    for size, symbol in re.findall(r"^\w+ (\w+) [tT] (\S+)", symbols, re.MULTILINE):
        sizes[unhashed(symbol)] += int(size, 16)
    assert sizes, f"{program} has no symbols"

    with tempfile.TemporaryDirectory() as home:
        machine = Machine(program, Path(home))
        try:
            work(machine)
        finally:
            machine.stop()
        script = HEADER + "SECTIONS {\n"
        for kind in ["mcp", "commands", "box", "hub"]:
            chosen = tuple(prefixes(sizes, set(map(unhashed, machine.functions(kind)))))
            sizes = {name: size for name, size in sizes.items() if not name.startswith(chosen)}
            patterns = "".join(f"    *(.text.{prefix}* .text.unlikely.{prefix}*)\n" for prefix in chosen)
            script += f"  .text.{kind} : {{\n{patterns}  }}\n"
    LAYOUT.write_text(script + "} INSERT AFTER .text;\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
