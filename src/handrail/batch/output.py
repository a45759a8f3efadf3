"""The output folder: each job's files, and what the run has cost. A run goes on from it."""

import fcntl
import json
import math
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from handrail.agent.events import to_json
from handrail.batch.job import UNSETTLED, JobResult, Report
from handrail.batch.trajectory import trajectory
from handrail.edits.files import File, create
from handrail.errors import HandrailError
from handrail.places import append_line

VERSION = 1
_COSTS, _RESULT, _PATCH = ".costs", "result.json", "changes.patch"
_RESULTS = TypeAdapter(JobResult)


class Output:
    """Holds a lock against other runs until it is closed."""

    def __init__(self, folder: Path, max_cost: float | None) -> None:
        self._folder, self._costs, self.max_cost = folder, folder / _COSTS, max_cost
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not self._costs.exists():
            raise HandrailError(f"{folder} holds other files. Give --out a new or empty folder.")
        self._file, self._adding = self._costs.open("a"), threading.Lock()
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise HandrailError(f"Another run is writing to {folder}.") from None
        (folder / ".gitignore").write_text("*\n")  # it is often inside a source
        self.spent = sum(map(float, self._costs.read_text().split()), 0.0)

    def charge(self, dollars: float) -> bool:
        """Add a cost, infinite for a model with no price, and return whether money is left."""
        with self._adding:
            if dollars and self.spent < math.inf:
                append_line(str(self._costs), f"{dollars:.9f}", locked=True)
                self.spent += dollars
            return self.max_cost is None or self.spent < self.max_cost

    def settled(self, name: str, fingerprint: str, untrusted: str) -> JobResult | None:
        """Return the result that an earlier run left, unless the job must run again.

        `untrusted` is the job's fingerprint without --trust.
        """
        folder = self._folder / name
        if any(folder.glob("*")) and not any(folder.glob(f"{_RESULT}*")):
            raise HandrailError(f"{folder} is in the way, and holds no job's result.")
        with suppress(OSError, ValueError):
            saved = json.loads((folder / _RESULT).read_bytes())
            if (result := _RESULTS.validate_python(saved)).status in UNSETTLED:
                return None
            if saved.get("fingerprint") == fingerprint:
                return result
            if saved.get("fingerprint") == untrusted:  # it stands, unless trust would change it
                return None if any("trust" in note for note in result.notes) else result
            raise HandrailError(
                f"{folder} is the result of another task, source or options. "
                "Give --out a new folder, or remove that one to run its job again."
            )
        return None

    def save(self, report: Report, fingerprint: str) -> JobResult:
        """Write a job's files. Its result is named last, so a job that has one is whole."""
        folder, events = self._folder / report.result.name, report.events
        result = replace(
            report.result, patch=f"{report.result.name}/{_PATCH}" if report.patch else None
        )
        files = {
            _PATCH: report.patch,
            "events.jsonl": "".join(f"{to_json(event)}\n" for event in events).encode(),
            "trajectory.json": _as_json(trajectory(events, result.usage)) if events else b"",
            "verify.log": report.verify_output.encode(),
        }
        shutil.rmtree(folder, ignore_errors=True)  # what an unsettled attempt left
        folder.mkdir(parents=True)
        partial = folder / f"{_RESULT}.tmp"
        partial.write_bytes(
            _as_json({"version": VERSION, "fingerprint": fingerprint, **asdict(result)})
        )
        for name, data in [*report.files.items(), *(each for each in files.items() if each[1])]:
            create(folder / name, File(data))
        os.replace(partial, folder / _RESULT)
        return result

    def close(self) -> None:
        self._file.close()


def _as_json(value: object) -> bytes:
    return f"{json.dumps(value, indent=2)}\n".encode()
