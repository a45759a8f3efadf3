"""Asking an external executable whether a call may run, in Beacon's protocol."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress

from handrail.credentials.model_keys import child_environment
from handrail.record import Json, events, fast_json, merged, text_at, tools
from handrail.record.envelope import timestamp

_SECONDS_A_QUESTION = 2
_SECONDS_A_CALL = 6  # a patch is one question for each file, and the hook has ten seconds in all


class ProviderError(Exception):
    """The provider gave no usable answer."""


def consult(
    executable: str, payload: Json, envelope: Json, environment: Mapping[str, str]
) -> tuple[Json | None, list[str]]:
    """The event of the provider's denial, if it denies, and the ways in which it failed."""
    deadline = time.monotonic() + _SECONDS_A_CALL
    failures = []
    for call in tools.intended(payload):
        if time.monotonic() > deadline:
            failures.append(f"not asked about every file within {_SECONDS_A_CALL} seconds")
            break
        event = merged({"timestamp": timestamp(time.time_ns())}, envelope, call)
        platform = envelope["harness"]["name"]
        request = {"version": "1", "phase": "pre-tool", "platform": platform, "event": event}
        try:
            answer = _ask(executable, fast_json.dumps(request).encode(), environment)
        except ProviderError as error:
            failures.append(str(error))
            continue
        if answer["decision"] == "deny":
            return _denial(payload, answer), failures
    return None, list(dict.fromkeys(failures))


def _denial(payload: Json, answer: Json) -> Json:
    reason = text_at(answer, "reason").strip() or "Tool call denied by policy provider"
    policy = {"name": "provider", "enforcement": "enforce", "decision": "deny", "reason": reason}
    severity = answer["severity"] if answer.get("severity") in tools.SEVERITIES else "high"
    return events.denied(payload, {**policy, "id": text_at(answer, "rule_id")}, severity)


def _ask(executable: str, request: bytes, environment: Mapping[str, str]) -> Json:
    try:
        answer = fast_json.loads(_run(executable, request, environment))
    except OSError as error:
        raise ProviderError(f"{executable} could not be started: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ProviderError(f"{executable} did not answer in JSON") from error
    if not isinstance(answer, dict) or answer.get("decision") not in ("allow", "deny"):
        raise ProviderError(f'{executable} gave no "decision" of "allow" or "deny"')
    return answer


def _run(executable: str, request: bytes, environment: Mapping[str, str]) -> bytes:
    with subprocess.Popen(
        [executable],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=child_environment(environment),
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(request, _SECONDS_A_QUESTION)
        except subprocess.TimeoutExpired as late:
            answered = process.poll() is not None  # and a child of its own still holds the pipe
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            if not answered:
                cause = f"{executable} did not answer within {_SECONDS_A_QUESTION} seconds"
                raise ProviderError(cause) from late
            output = late.stdout or b""
    if process.returncode:
        raise ProviderError(f"{executable} exited with status {process.returncode}")
    return output
