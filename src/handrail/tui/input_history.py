"""Save and load the user's earlier messages, for the up arrow and Ctrl-R."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from prompt_toolkit.history import History

from handrail.agent.models.choice import load_choice
from handrail.errors import HandrailError
from handrail.places import make_state_dir, state_dir

VERSION = 1
_FILE = "prompts.jsonl"
_READ_BYTES = 1024 * 1024  # from the end of the file


class InputHistory(History):
    """A project's messages, in a file for all projects. Errors are ignored, as little is lost."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = str(root)

    def load_history_strings(self) -> Iterator[str]:
        lines = []
        with contextlib.suppress(OSError), Path(state_dir(), _FILE).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
            lines = file.readlines()
        for line in reversed(lines):
            with contextlib.suppress(ValueError):
                match json.loads(line):
                    case {"version": 1, "root": self._root, "text": str(text)}:
                        yield text

    def store_string(self, string: str) -> None:
        # Imported late, so that the prompt appears sooner.
        from handrail.credentials.environment import model_keys
        from handrail.credentials.key_redaction import redact_keys

        with contextlib.suppress(OSError, HandrailError):
            saved = load_choice()
            text = redact_keys(string, model_keys(os.environ, saved.api_key if saved else None))
            line = json.dumps({"version": VERSION, "root": self._root, "text": text})
            path = Path(make_state_dir(), _FILE)
            path.touch(0o600)
            with path.open("a", encoding="ascii") as file:
                file.write(f"{line}\n")
