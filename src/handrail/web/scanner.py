"""Scan the log for the Overview page, in a child process.

The first scan of a long log takes minutes, and in a thread it would hold up every page.
"""

import json
import os
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from handrail.audit.progress import digest
from handrail.audit.scan.rule_files import SUFFIX, user_folder
from handrail.errors import HandrailError
from handrail.record import text_at
from handrail.record.reading import stamp_of
from handrail.text import one_line

MAX_RULES = 6


@dataclass
class _Scan:
    stamp: str = ""  # of the log and the rules, when the latest scan began
    process: subprocess.Popen[bytes] | None = None
    summary: dict[str, Any] | None = None  # of the last that ended


class Scanner:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._scans: dict[str, _Scan] = defaultdict(_Scan)  # by log

    def refresh(self, log: str, log_stamp: str) -> tuple[dict[str, Any] | None, bool]:
        """Scan if the log or the rules changed. Return the last summary, and if it is current."""
        stamp = log_stamp + rules_stamp()
        with self._lock:
            scan = self._scans[log]
            if scan.process and scan.process.poll() is not None:
                stdout, _ = scan.process.communicate()
                scan.summary = json.loads(stdout) if stdout else {"problem": "The scan failed."}
                scan.process = None
            if not scan.process and stamp != scan.stamp:
                scan.stamp = stamp
                # -P, or the project's own files could shadow modules.
                command = [sys.executable, "-P", "-m", __name__, log]
                scan.process = subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0)
            return scan.summary, not scan.process

    def close(self) -> None:
        with self._lock:
            for process in filter(None, (scan.process for scan in self._scans.values())):
                process.kill()
                process.communicate()


def rules_stamp() -> str:
    """Return a string that changes whenever one of the user's rules is added, edited or removed."""
    return digest([stamp_of(str(path)) for path in sorted(user_folder().rglob(f"*{SUFFIX}"))])


def _summary(log: str) -> dict[str, Any]:
    """Scan `log`, and return a summary small enough for a pipe to hold until it is read."""
    try:
        from handrail.audit.scan.scanner import scan  # raises without the `rules` extra

        findings, *_, failures = scan(log)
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
            "event": text_at(each.events[-1], "event", "id")[:100],
        }
        for each in list(latest.values())[:MAX_RULES]
    ]
    return {"count": len(findings), "worst": worst, "not_run": len(failures)}


if __name__ == "__main__":
    os.nice(5)
    print(json.dumps(_summary(sys.argv[1])))
