"""Asks the policy provider, an external program, whether a call may run, in Beacon's protocol."""

import os
import time
from collections.abc import Mapping

from handrail.credentials.environment import child_environment
from handrail.process.blocking import run_program
from handrail.record import Json, events, fast_json, merged, text_at, tool_events
from handrail.record.recorder import report_error, timestamp

_REQUEST_SECONDS = 2
_CALL_SECONDS = 6  # a patch is one request for each file, and the hook has ten seconds in all
_EFFECTS = {"allow": "allows the call", "ask": "asks the user", "deny": "denies the call"}


class ProviderError(Exception):
    """The provider gave no usable answer."""


def ask_provider(
    executable: str, payload: Json, envelope: Json, environment: Mapping[str, str], on_failure: str
) -> tuple[Json | None, list[Json]]:
    """Return the event for the provider's denial, if it denies, and one for each failure.

    `on_failure` is the decision that a failure stands for: "allow", as in Beacon, "ask" or "deny".
    """
    executable, environment = os.path.expanduser(executable), child_environment(environment)
    deadline = time.monotonic() + _CALL_SECONDS
    denial = None
    failures = []
    for call in tool_events.intended(payload):
        if time.monotonic() > deadline:
            failures.append(f"not asked about every file within {_CALL_SECONDS} seconds")
            break
        event = merged({"timestamp": timestamp(time.time_ns())}, envelope, call)
        platform = envelope["harness"]["name"]
        request = {"version": "1", "phase": "pre-tool", "platform": platform, "event": event}
        try:
            answer = _send(executable, request, environment)
        except ProviderError as error:
            failures.append(str(error))
            continue
        if answer["decision"] == "deny":
            denial = _denial(payload, answer)
            break
    causes = dict.fromkeys(failures)
    effect = _EFFECTS[on_failure]
    for cause in causes:
        report_error("provider", f"The policy provider failed, which {effect}: {cause}")
    if failures and on_failure == "deny" and not denial:
        reason = f"Handrail is required here, and its policy provider failed: {failures[0]}"
        denial = _denial(payload, {"reason": reason})
    decision = {"policy": {"decision": on_failure}}
    return denial, [merged(events.provider_failed(payload, cause), decision) for cause in causes]


def _denial(payload: Json, answer: Json) -> Json:
    reason = text_at(answer, "reason").strip() or "Tool call denied by policy provider"
    policy = {"name": "provider", "enforcement": "enforce", "decision": "deny", "reason": reason}
    severity = answer["severity"] if answer.get("severity") in tool_events.SEVERITIES else "high"
    return events.denied(payload, {**policy, "id": text_at(answer, "rule_id")}, severity)


def _send(executable: str, request: Json, environment: Mapping[str, str]) -> Json:
    stdin = fast_json.dumps(request).encode()
    try:
        exit_code, output = run_program(
            executable, stdin=stdin, timeout=_REQUEST_SECONDS, environment=environment
        )
        if exit_code is None:
            raise ProviderError(f"{executable} did not answer within {_REQUEST_SECONDS} seconds")
        if exit_code != 0:
            raise ProviderError(f"{executable} exited with status {exit_code}")
        answer = fast_json.loads(output)
    except OSError as error:
        raise ProviderError(f"{executable} could not be started: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ProviderError(f"{executable} did not answer in JSON") from error
    if not isinstance(answer, dict) or answer.get("decision") not in ("allow", "deny"):
        raise ProviderError(f'{executable} gave no "decision" of "allow" or "deny"')
    return answer
