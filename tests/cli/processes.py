"""Runs the command in a process of its own. Each is forked from one that has made the slow imports already."""

import json
import multiprocessing
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex

SECONDS = 120
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "routing_graph.templates",
        "routing_graph.checkpointers",
        "routing_graph.config",
        "langchain_openai",
        "openai.resources",
        "genai_prices.data",
        "pytest",
    ]
)


def _main(arguments, env, folder, streams, missing):
    os.setsid()
    for number, path in enumerate(streams):  # opening a terminal makes it the controlling one
        os.dup2(os.open(path, os.O_RDWR), number)
    sys.stdin, sys.stdout, sys.stderr = (open(n, "rww"[n], 1, closefd=False) for n in range(3))  # noqa: SIM115
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    sys.argv = ["routing-graph", *arguments]
    sys.modules.update(dict.fromkeys(missing))
    from routing_graph.cli.app import main

    main()


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line that a failure gives."""
        assert self.status == 1, self
        assert not self.out
        [line] = self.err.splitlines()
        return line


class User:
    """Has a home folder, a project and an environment, in which every provider's address is the given one."""

    def __init__(self, home, url):
        self.home, self.project = home, home / "project"
        self.project.mkdir()
        self.data = home / "data" / "routing-graph"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TMPDIR": str(home),
            "XDG_DATA_HOME": str(home / "data"),
            "TERM": "xterm",
            "OPENAI_BASE_URL": url,
            "ANTHROPIC_BASE_URL": url,
        }
        self._started = []

    def __call__(self, *arguments, stdin="", missing=(), **env):
        streams = [self.home / token_hex(4) for _ in range(3)]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text)
        process = self._start(arguments, streams, env, missing)
        process.join(SECONDS)
        return Done(process.exitcode, *(stream.read_bytes().decode() for stream in streams[1:]))

    def installed(self, *arguments, **env):
        """Through the installed script, in a new interpreter."""
        script = Path(sys.executable).with_name("routing-graph")
        options = {"cwd": self.project, "stdin": subprocess.DEVNULL, "capture_output": True, "timeout": SECONDS}
        done = subprocess.run([script, *arguments], env=self.env | env, text=True, **options)
        return Done(done.returncode, done.stdout, done.stderr)

    def in_terminal(self, *arguments, out=None):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 200))
        name = os.ttyname(theirs)
        return Terminal(ours, theirs, self._start(arguments, [name, out or name, name], {}, ()))

    def stored(self):
        """All that the default database holds, decompressed."""
        from routing_graph.checkpointers import SQLSaver
        from routing_graph.cli.database import THREADS

        with SQLSaver(f"sqlite:///{self.data}/runs.db") as saver:
            return repr([list(saver.list(None)), [item.value for item in saver.store.search(THREADS)]])

    def leave(self):
        for process in self._started:
            process.kill()
            process.join()

    def _start(self, arguments, streams, env, missing):
        given = (list(map(str, arguments)), self.env | env, self.project, streams, missing)
        self._started.append(process := _context.Process(target=_main, args=given))
        process.start()
        return process


class Terminal:
    def __init__(self, ours, theirs, process):
        self._ours, self._theirs, self.process = ours, theirs, process
        self.raw, self._seen = b"", 0

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]|\r", "", self.raw.decode(errors="replace"))

    def expect(self, text):
        """Waits for the text, and gives what came before it."""
        deadline = time.monotonic() + SECONDS
        while (at := self.text.find(text, self._seen)) < 0:
            assert (self._read() or self.process.is_alive() or self._read()) and time.monotonic() < deadline, self.text
        before, self._seen = self.text[self._seen : at], at + len(text)
        return before

    def type(self, keys):
        if keys == "\x03":  # readline misses a signal that falls between its prompt and its wait for a key
            time.sleep(0.3)
        os.write(self._ours, keys.encode())

    def answer(self, prompt, line):
        before = self.expect(prompt)
        self.type(f"{line}\r")
        return before

    def wait(self):
        deadline = time.monotonic() + SECONDS
        while self._read() or self.process.is_alive() or self._read():
            assert time.monotonic() < deadline, self.text
        os.close(self._ours)
        os.close(self._theirs)
        return self.process.exitcode

    def _read(self):
        if ready := select.select([self._ours], [], [], 0.02)[0]:
            self.raw += os.read(self._ours, 65_536)
        return bool(ready)
