"""Scan the log for the Overview page, in a child process.

The first scan of a long log takes minutes, and in a thread it would hold up every page.
"""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from typing import Any

from handrail.errors import HandrailError
from handrail.record import text_at
from handrail.text import one_line

MAX_RULES = 6


class Scanner:
    def __init__(self, log: str) -> None:
        self.summary: dict[str, Any] | None = None  # of the last scan that ended
        self._log = log
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._stamp: str | None = None

    def refresh(self, stamp: str) -> bool:
        """Start a scan unless one began at this `stamp`. Return whether `summary` is current."""
        with self._lock:
            if self._process and self._process.poll() is not None:
                stdout, _ = self._process.communicate()
                self.summary = json.loads(stdout) if stdout else {"problem": "The scan failed."}
                self._process = None
            if not self._process and stamp != self._stamp:
                self._stamp = stamp
                # -P, or the project's own files could shadow modules.
                command = [sys.executable, "-P", "-m", __name__, self._log]
                self._process = subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0)
            return not self._process

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.communicate()


def _summary(log: str) -> dict[str, Any]:
    """Scan `log`, and return a summary small enough for a pipe to hold until it is read."""
    try:
        from handrail.audit.scan.scanner import scan  # raises without the `rules` extra

        findings = scan(log).findings
    except (HandrailError, OSError) as error:
        return {"problem": str(error)[:1000]}
    counts = Counter(each.rule_id for each in findings)
    latest = {each.rule_id: each for each in findings}  # the most severe rule stays first
    worst = [
        {
            "count": counts[each.rule_id],
            "severity": each.severity,
            "title": one_line(each.title, 100),
            "reason": one_line(each.reason, 200),
            "session": each.session_id[:100],
            "time": text_at(each.events[-1], "timestamp")[:40],
        }
        for each in list(latest.values())[:MAX_RULES]
    ]
    return {"count": len(findings), "worst": worst}


if __name__ == "__main__":
    os.nice(5)
    print(json.dumps(_summary(sys.argv[1])))
