"""The terminal UI, seen through a terminal emulator."""

import asyncio
import contextlib
import io
import json
import os
import time

import pexpect
import pyte
import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.data_structures import Size
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output.vt100 import Vt100_Output

from handrail.tui.launch import run_session

TIMEOUT = 60  # seconds


class Emulator(pyte.Screen):
    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.scrollback = []

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(dict(self.buffer[0]))
        super().index()

    def rows(self):
        return [*self.scrollback, *(self.buffer[y] for y in range(self.lines))]


class Terminal:
    def __init__(self, columns, rows):
        self.raw = ""
        self._screen = Emulator(columns, rows)
        self._stream = pyte.Stream(self._screen)

    @property
    def text(self):
        """The scrollback and the screen."""
        return "\n".join(map(_text, self._screen.rows())).strip("\n")

    def colour_of(self, text):
        row = next(row for row in self._screen.rows() if text in _text(row))
        return row[_text(row).index(text)].fg

    def enter(self, line):
        self.press(f"{line}\r")

    def answer(self, question, line):
        """Wait for the question, answer it, and wait until it is gone."""
        self.see(question)
        if not line:
            time.sleep(0.4)  # a bare Enter does not count at first
        self.enter(line)
        self.until(lambda: question not in self.text)

    def see(self, text, times=1):
        self.until(lambda: self.text.count(text) >= times)

    def settle(self, text):
        """Wait for `text`, and for the work to end."""
        self.until(lambda: text in self.text and "Ctrl-C interrupts" not in self.text)

    def until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert self._read() or condition(), f"It exited:\n{self.text}"
            assert time.monotonic() < deadline, self.text

    def leave(self):
        self.press("\x04")
        assert self.exit_status() == 0

    def _feed(self, data):
        self.raw += data
        self._stream.feed(data)


class Spawned(Terminal):
    """The installed command, on a pseudo-terminal."""

    def __init__(self, arguments, columns=100, rows=40):
        super().__init__(columns, rows)
        self.process = pexpect.spawn(
            "handrail",
            ["run", *map(str, arguments)],
            env={**os.environ, "TERM": "xterm-256color"},
            dimensions=(rows, columns),
            encoding="utf-8",
        )
        self.process.delaybeforesend = None
        self.press = self.process.send

    def exit_status(self):
        self.until(lambda: self.process.flag_eof)
        return self.process.wait()

    def _read(self):
        try:
            while True:
                self._feed(self.process.read_nonblocking(1 << 16, 0.05))
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False


class Attached(Terminal):
    """In this process, which saves a second of imports. It runs only while a test waits."""

    def __init__(self, runner, keyboard, options, task, columns, rows):
        super().__init__(columns, rows)
        self._runner, self._written, self.press = runner, io.StringIO(), keyboard.send_text
        output = Vt100_Output(self._written, lambda: Size(rows, columns), "xterm-256color")
        with create_app_session(keyboard, output):
            self._session = runner.get_loop().create_task(run_session(options, task))

    def exit_status(self):
        self.until(self._session.done)
        return 0 if self._session.result() else 1

    def close(self):
        if not self._session.done():
            self.press("\x1b[F\x15")  # Ctrl-D leaves only from an empty prompt
            self.leave()

    def _read(self):
        self._runner.run(asyncio.wait([self._session], timeout=0.05))
        self._feed(self._written.getvalue().replace("\n", "\r\n"))
        self._written.seek(0)
        self._written.truncate()
        return not self._session.done()


def _text(row):
    return "".join(
        row[x].data if x in row else " " for x in range(max(row, default=0) + 1)
    ).rstrip()


@pytest.fixture
def replay(project, tmp_path, monkeypatch):
    """Enters the project, and returns a function that saves turns to replay."""
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(project)

    def save(turns):
        path = tmp_path / f"replay-{len(list(tmp_path.iterdir()))}.json"
        path.write_text(json.dumps(turns))
        return path

    return save


@pytest.fixture
def spawn(replay):
    """Starts the real `handrail run`, with a model that replays `turns`."""
    with contextlib.ExitStack() as closing:

        def start(*arguments, turns):
            ui = Spawned([*arguments, "--replay", replay(turns)])
            closing.callback(ui.process.close, force=True)
            return ui

        yield start


@pytest.fixture
def terminal(replay):
    """Like `spawn`, but in this process, and with a `Conversation`'s options."""
    with asyncio.Runner() as runner, contextlib.ExitStack() as closing:

        def start(task=None, *, turns=None, columns=100, rows=40, **options):
            saved = None if turns is None else replay(turns)
            options = {"trust": False, "approvals": "always", "replay": saved, **options}
            keyboard = closing.enter_context(create_pipe_input())
            ui = Attached(runner, keyboard, options, task, columns, rows)
            closing.callback(ui.close)
            return ui

        yield start
