"""Rules for hook replies and exit statuses that do not have the intended effect."""

import re
from collections.abc import Iterator

from handrail.check.findings import Finding, error, note, warning
from handrail.check.rules.hook_analysis import WHEN_ALLOWED, HookAnalysis, is_denial
from handrail.check.scripts.facts import UNKNOWN, Exit, Reply

_HOW_TO_DENY = 'Print {"decision": "deny", "reason": "…"}, or exit with 2.'
_REFUSALS = {"deny", "denied", "block", "blocked", "reject", "ask", "ask_user", "forbid"}
_VERDICT_KEYS = {"decision", "permissionDecision", "permission", "behavior"}
_LOOSE_KEYS = {"action", "verdict"}  # which logs and tables of rules have too
_REFUSING_FLAGS = {
    **dict.fromkeys(("block", "blocked", "deny", "cancel"), "true"),
    **dict.fromkeys(("allow", "allowed", "approved"), "false"),
}
_CONTEXT_KEYS = ("hookSpecificOutput.additionalContext", "additional_context", "systemMessage")
_REFUSAL_WORDS = re.compile(r"block|den(y|ied)|refus|forbid|not allowed|reject|dangerous", re.I)
_SETUP_FAILURE = re.compile(
    r"^(cd|source|\.|mkdir|except)\s|\bcatch\b|command -v|\b(which|hash) |not (found|installed|set)"
    r"|is required|usage|pars(e|ing)\b|invalid json|no input",
    re.IGNORECASE,
)
_TESTS_EXISTENCE = re.compile(r"\s-[zfxde] ")  # which on Stop is a reason to refuse
_ONLY_IF_ACTIVE = re.compile(r"(?!.*(\bor\b|\|\||\bnot\b|!|false)).*active", re.IGNORECASE)
_EXITS_ON_FAILURE = re.compile(r"\bset +(-\w*e|-o errexit)")
_ONLY_PRINTS = re.compile(r"(echo|cat|git (status|log|diff)) [^{|>;&]*(?<!\.json)")
# These report a failure with a status other than 2.
_CHECKERS = re.compile(
    r"(python3? -m )?(pytest|ruff|mypy|flake8|eslint|pre-commit)\b|(cargo|go) (test|clippy|vet)"
    r"|(npm|pnpm|yarn) (run )?(test|lint)"
)


def check_replies(analysis: HookAnalysis) -> Iterator[Finding]:
    if analysis.hook.dialect != "openhands":
        return
    if analysis.hook.event not in WHEN_ALLOWED:
        yield from _check_ignored_denials(analysis)
    elif analysis.hook.background:
        if analysis.denies:
            message = f"Nothing waits for an async hook, so when it denies, {analysis.outcome()}."
            yield error("async-guard", analysis.place, message, 'Remove "async".')
    else:
        yield from _check_denials(analysis)
        yield from _check_endless_stop(analysis)
    for reply in analysis.facts.replies:
        yield from _check_context(analysis, reply)
    takes_context = analysis.hook.event in ("SessionStart", "UserPromptSubmit")
    if takes_context and _ONLY_PRINTS.fullmatch(analysis.hook.command):
        message = "Plain text on stdout never reaches the model."
        fix = 'To add it to the prompt, print {"additionalContext": "…"}.'
        yield note("context-dropped", analysis.place, message, fix)


def _check_denials(analysis: HookAnalysis) -> Iterator[Finding]:
    facts, outcome = analysis.facts, analysis.outcome()
    exits_with_2 = any(one.status in (2, None) for one in facts.exits)
    found = []
    for reply in facts.replies:
        is_defective = is_denial(reply) and reply.defect
        if is_defective and not (exits_with_2 or _is_duplicate(reply, analysis)):
            message = f"This denial {reply.defect}, so {outcome}."
            fix = "Print it on stdout as JSON, or exit with 2."
            found.append(error("reply-ignored", reply.place, message, fix))
        elif (refusal := _foreign_refusal(reply)) and not analysis.denies:
            message = f"OpenHands does not understand `{refusal}`, so {outcome}."
            report = warning if analysis.may_deny else error
            found.append(report("reply-ignored", reply.place, message, _HOW_TO_DENY))
    yield from found
    if facts.plain_output and analysis.denies and not exits_with_2:
        yield warning(
            "reply-ignored",
            facts.plain_output[0].place,
            f"A reply counts only if it is all of stdout. With this text beside it, {outcome}.",
            "Print messages on stderr.",
        )
    if facts.discarded_denials and not analysis.denies:
        message = f"The script denies with exit 2, but its status is thrown away, so {outcome}."
        fix = "Let the script be the last command, with nothing after it."
        yield warning("exit-does-not-deny", facts.discarded_denials[0], message, fix)
    if found or analysis.may_deny:
        return
    if refusal_exit := next((one for one in facts.exits if _is_refusal(one, analysis)), None):
        message = f"Only exit status 2 denies. After this exit {refusal_exit.status}, {outcome}."
        yield warning("exit-does-not-deny", refusal_exit.place, message, "Exit with 2.")
    elif analysis.hook.event == "Stop":
        for command in facts.last_commands:
            checker = _CHECKERS.match(command.text)
            if checker and not re.search("--fix|format", command.text):
                message = f"Only exit status 2 denies. When `{checker[0]}` fails, {outcome}."
                fix = "Add `>&2 || exit 2` after the command."
                yield warning("exit-does-not-deny", command.place, message, fix)


def _is_duplicate(reply: Reply, analysis: HookAnalysis) -> bool:
    """Return whether a neighbouring line gives the same denial correctly."""
    path, line = reply.place
    valid = (one.place for one in analysis.facts.replies if is_denial(one) and not one.defect)
    return any(place.path == path and abs(place.line - line) <= 1 for place in valid)


def _foreign_refusal(reply: Reply) -> str | None:
    """Return the field by which a reply denies in another agent's protocol, if it does."""
    is_bare = reply.fields.keys() <= {*_LOOSE_KEYS, "reason", "message"}
    for key, value in reply.fields.items():
        name = key.rpartition(".")[2]
        if name == "permissionDecision" and value == UNKNOWN:
            return key
        is_loose_verdict = is_bare and name in _LOOSE_KEYS and value in ("block", "deny")
        is_verdict = name in _VERDICT_KEYS or is_loose_verdict
        if (is_verdict and value in _REFUSALS) or _REFUSING_FLAGS.get(key) == value:
            return None if is_denial(reply) else f"{key}: {value}"
    return None


def _is_refusal(exit_: Exit, analysis: HookAnalysis) -> bool:
    """Return whether an exit refuses the call, rather than reports that the hook cannot work."""
    if exit_.raised is not None:  # most exceptions are bugs, so only its message counts
        return bool(exit_.status and _REFUSAL_WORDS.search(exit_.raised))
    around = exit_.branch or ""
    lacks_something = analysis.hook.event != "Stop" and _TESTS_EXISTENCE.search(around)
    is_failure = lacks_something or _SETUP_FAILURE.search(around)
    return bool(exit_.status and (_REFUSAL_WORDS.search(around) or not is_failure))


def _check_endless_stop(analysis: HookAnalysis) -> Iterator[Finding]:
    facts = analysis.facts
    places = [one.place for one in facts.exits if one.status == 2 and one.branch is None]
    places += [one.place for one in facts.replies if one.always and is_denial(one)]
    if analysis.hook.event != "Stop" or facts.incomplete or not places:
        return
    passing = [one for one in facts.exits if one.status != 2]
    ways_out = [
        one.branch or "" for one in passing if one.branch is not None or one.place < places[0]
    ]
    cause = "This Stop hook denies on every run"
    if ways_out:
        waits = any(read.field == ("stop_hook_active",) for read in facts.reads)
        if not (waits and all(_ONLY_IF_ACTIVE.match(branch) for branch in ways_out)):
            return
        cause = "This Stop hook denies until `stop_hook_active` is true, which it never is"
    message, fix = f"{cause}, so the agent can never stop.", "Deny only while work is left."
    # Under `set -e`, a command that fails on the way there lets the agent stop.
    report = warning if any(map(_EXITS_ON_FAILURE.search, facts.code)) else error
    yield report("stop-never-passes", places[0], message, fix)


def _check_ignored_denials(analysis: HookAnalysis) -> Iterator[Finding]:
    facts, event = analysis.facts, analysis.hook.event
    places = [one.place for one in facts.exits if one.status == 2]
    places += [one.place for one in facts.replies if is_denial(one) or _foreign_refusal(one)]
    if not places or facts.mentions("PreToolUse"):
        return
    if analysis.events(place := min(places)).isdisjoint(WHEN_ALLOWED):
        message = f"A denial on {event} has no effect, and the model never hears of it."
        fix = "Deny on PreToolUse, or check the result on Stop."
        yield warning("event-cannot-deny", place, message, fix)


def _check_context(analysis: HookAnalysis, reply: Reply) -> Iterator[Finding]:
    event, at, fields = analysis.hook.event, reply.place, reply.fields
    context_events = {"UserPromptSubmit", "Stop"}
    if analysis.runtime.session_start_context:
        context_events.add("SessionStart")
    has_right_key = any("additionalContext" in one.fields for one in analysis.facts.replies)
    wrong_key = next((key for key in _CONTEXT_KEYS if key in fields), None)
    if wrong_key and not has_right_key and not is_denial(reply) and not _foreign_refusal(reply):
        message = f"OpenHands does not read `{wrong_key}`, so nobody sees this text."
        fix = "Use a top-level `additionalContext`, on UserPromptSubmit or SessionStart."
        yield warning("context-dropped", at, message, fix)
    if any(key.endswith("updatedInput") for key in fields):
        message = "A hook cannot change a call's input in OpenHands, so the call runs as it was."
        yield warning("reply-ignored", at, message, "Deny the call, and say what to run instead.")
    if "additionalContext" not in fields:
        return
    if analysis.events(at).isdisjoint(context_events):
        message = f"`additionalContext` is discarded on {event}, so the model never sees it."
        fix = "Put it in `reason`." if is_denial(reply) else "Give it on UserPromptSubmit."
        yield warning("context-dropped", at, message, fix)
    if event == "UserPromptSubmit" and is_denial(reply) and analysis.runtime.context_cancels_deny:
        message = "`additionalContext` cancels the denial beside it, so the prompt goes through."
        yield error("context-cancels-denial", at, message, "Give only `decision` and `reason`.")
