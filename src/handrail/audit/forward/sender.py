"""Send the log in batches, with retries. The checkpoint only passes what the receiver accepted."""

import fcntl
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from urllib.parse import urlsplit

from handrail.audit.forward.client import Destination, Receipt, Refused, TooLarge, Unavailable, post
from handrail.audit.forward.splunk import Splunk
from handrail.audit.progress import load_progress, progress_file, save_progress
from handrail.errors import HandrailError
from handrail.places import make_state_dir
from handrail.record import Json, fast_json, text_at
from handrail.record.reading import Checkpoint, file_sizes, parse_event, read_lines
from handrail.text import count

BATCH_EVENTS = 500
BATCH_BYTES = 512 * 1024
POLL_SECONDS = 1
_FIRST_BACKOFF, _MAX_BACKOFF, _MAX_RETRY_AFTER = 0.25, 30, 3600
Batch = Sequence[tuple[Json, Checkpoint, int]]  # Each event, where its line ends, and its length.


@dataclass
class Outcome:
    sent: int = 0
    rejected: int = 0
    gap: bool = False  # Retention deleted the file that we were reading.
    error: str | None = None

    @property
    def complete(self) -> bool:
        return not (self.rejected or self.gap or self.error)


def choose_destination(
    *, otlp: str | None, splunk: str | None, headers: Sequence[str]
) -> Destination:
    """Return the destination that the options or the environment name. There is no default."""
    if otlp and splunk:
        raise HandrailError("Give --otlp or --splunk. To feed both, run the command for each.")
    if splunk:
        return Splunk(splunk, headers)
    url = otlp or os.environ.get("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
    if not url and (base := os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").rstrip("/")):
        url = f"{base}/v1/logs"
    if not url:
        raise HandrailError("Say where to send the log: --otlp URL or --splunk URL")
    from handrail.audit.forward.otlp import Otlp  # It needs an extra.

    return Otlp(url, headers)


class Sender:
    """Sends one log to one destination, retrying each batch for up to `retry_for` seconds."""

    def __init__(
        self, log: str, destination: Destination, retry_for: float, warn: Callable[[str], None]
    ) -> None:
        self._log, self._destination = log, destination
        self._retry_for, self._warn = retry_for, warn
        self._progress = progress_file("forward", os.path.realpath(log), destination.url)
        self._outcome = Outcome()
        self.address = urlsplit(destination.url)._replace(query="").geturl()  # It may hold a key.

    def pending(self) -> int:
        return sum(map(len, self._batches()))

    def run(self, *, follow: bool = False) -> Outcome:
        with self._lock():
            try:
                while True:
                    for batch in self._batches():
                        self._deliver(batch)
                    if not follow:
                        break
                    time.sleep(POLL_SECONDS)
            except (Refused, Unavailable) as failure:
                self._outcome.error = f"{self.address}: {failure}"
            except KeyboardInterrupt:
                self._outcome.error = None if follow else "interrupted"
        return self._outcome

    def _batches(self) -> Iterator[Batch]:
        batch: list[tuple[Json, Checkpoint, int]] = []
        size = 0
        for line, checkpoint in read_lines(self._log, self._checkpoint(), self._report_gap):
            if (event := parse_event(line)) is None:
                continue
            if batch and (len(batch) == BATCH_EVENTS or size + len(line) > BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append((_with_id(event, line), checkpoint, len(line)))
            size += len(line)
        if batch:
            yield batch

    def _checkpoint(self) -> Checkpoint | None:
        """Return where to go on: just past the last event sent, even if an edit has moved it."""
        progress = load_progress(self._progress)
        match progress.get("checkpoint"), progress.get("last"):
            case [str(file), int(offset)], [str(event_id), int(length)] if 0 <= length <= offset:
                lines = read_lines(self._log, Checkpoint(file, offset - length))
                for line, end in chain(islice(lines, 1), read_lines(self._log)):
                    if _id_of(line) == event_id:
                        return end
            case [str(file), int(offset)], _ if offset > 0:
                pass
            case _:
                return None
        # The event is gone, or was not noted. Its place still holds if a line ends there.
        for line, end in islice(read_lines(self._log, Checkpoint(file, offset - 1)), 1):
            if line == b"\n" and end == (file, offset):
                return end
        if sizes := file_sizes(self._log):
            self._report_gap()
        return Checkpoint(file, 0) if file in sizes else None

    def _report_gap(self) -> None:
        self._outcome.gap = True
        self._warn("The log has rotated past the checkpoint: events may be missing.")

    def _deliver(self, batch: Batch) -> None:
        try:
            receipt = self._post(self._destination.encode([event for event, *_ in batch]))
        except TooLarge:
            if len(batch) == 1:
                raise
            self._deliver(batch[: len(batch) // 2])
            self._deliver(batch[len(batch) // 2 :])
            return
        if receipt.rejected:
            rejected = count(receipt.rejected, "event")
            self._warn(f"The receiver rejected {rejected}: {receipt.message}")
        elif receipt.message:
            self._warn(f"The receiver warns: {receipt.message}")
        self._outcome.sent += len(batch) - receipt.rejected
        self._outcome.rejected += receipt.rejected
        event, end, length = batch[-1]
        last = [text_at(event, "event", "id"), length]
        try:
            save_progress(self._progress, {"checkpoint": end, "last": last})
        except OSError as error:
            raise Refused(f"the checkpoint cannot be saved: {error.strerror}") from None

    def _post(self, body: bytes) -> Receipt:
        deadline, backoff = time.monotonic() + self._retry_for, _FIRST_BACKOFF
        while True:
            try:
                return post(self._destination, body)
            except Unavailable as failure:
                # The jitter keeps a fleet from returning all at once.
                wait = max(min(failure.wait, _MAX_RETRY_AFTER), backoff * random.uniform(0.5, 1))
                if time.monotonic() + wait > deadline:
                    raise
                self._warn(f"{self.address}: {failure}. Trying again in {wait:.1f} s.")
                time.sleep(wait)
                backoff = min(backoff * 2, _MAX_BACKOFF)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        make_state_dir("forward")
        with self._progress.with_suffix(".lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise HandrailError(f"This log is already being sent to {self.address}") from None
            yield


def _id_of(line: bytes) -> str:
    return text_at(_with_id(parse_event(line) or {}, line), "event", "id")


def _with_id(event: Json, line: bytes) -> Json:
    """Give another writer's event an id from its content, since receivers drop repeats by id."""
    if text_at(event, "event", "id"):
        return event
    head = event["event"] if isinstance(event.get("event"), dict) else {}
    event_id = fast_json.event_id(line.decode(errors="replace").strip())
    return {**event, "event": {**head, "id": event_id}}
