"""Rules for hook replies and exit statuses that do not have the intended effect."""

import re
from collections.abc import Iterator

from handrail.check.findings import Finding, Place, error, warning
from handrail.check.rules.hook_analysis import (
    WHEN_ALLOWED,
    HookAnalysis,
    foreign_refusal,
    is_denial,
)
from handrail.check.scripts.facts import Exit, Reply
from handrail.check.scripts.programs import CHECKERS
from handrail.config.values import Verdict

_HOW_TO_DENY = 'Print {"decision": "deny", "reason": "…"}, or exit with 2.'
_REFUSAL_WORDS = re.compile(r"block|den(y|ied)|refus|forbid|not allowed|reject|dangerous", re.I)
_SETUP_FAILURE = re.compile(
    r"^(cd|source|\.|mkdir|except)\s|\bcatch\b|command -v|\b(which|hash) |not (found|installed|set)"
    r"|is required|usage|pars(e|ing)\b|invalid json|no input",
    re.IGNORECASE,
)
_TESTS_EXISTENCE = re.compile(r"\s-[zfxde] ")  # which on Stop is a reason to refuse
_ONLY_IF = r"(?i)(?!.*(\bor\b|\|\||\bnot\b|!|false)).*({})"
_EXITS_ON_FAILURE = re.compile(r"\bset +(-\w*e|-o errexit)")


def check_replies(analysis: HookAnalysis) -> Iterator[Finding]:
    if analysis.hook.dialect != "openhands":
        return
    if analysis.hook.event not in WHEN_ALLOWED:
        yield from _check_ignored_denials(analysis)
    elif analysis.hook.background:
        if analysis.denies:
            message = f"Nothing waits for an async hook, so when it denies, {analysis.outcome()}."
            yield error("async-guard", analysis.place, message, 'Remove "async".', "inert")
    else:
        yield from _check_denials(analysis)
        yield from _check_endless_stop(analysis)


def _check_denials(analysis: HookAnalysis) -> Iterator[Finding]:
    facts, outcome = analysis.facts, analysis.outcome()
    exits_with_2 = any(one.status in (2, None) for one in facts.exits)
    denials = [one for one in facts.replies if is_denial(one) and not one.defect]
    can_deny = exits_with_2 or facts.incomplete or (analysis.may_deny and not facts.plain_output)
    verdict: Verdict = "degraded" if can_deny else "inert"
    found = []
    for reply in facts.replies:
        is_defective = is_denial(reply) and reply.defect
        if is_defective and not (exits_with_2 or _is_duplicate(reply, analysis)):
            message = f"This denial {reply.defect}, so {outcome}."
            fix = "Print it on stdout as JSON, or exit with 2."
            found.append(error("reply-ignored", reply.place, message, fix, verdict))
        elif (refusal := foreign_refusal(reply)) and not analysis.denies:
            message = f"OpenHands does not understand `{refusal}`, so {outcome}."
            report = warning if analysis.may_deny else error
            found.append(report("reply-ignored", reply.place, message, _HOW_TO_DENY, verdict))
    yield from found
    if not exits_with_2 and (
        other := next(filter(None, map(analysis.output_beside, denials)), None)
    ):
        message = (
            f"A reply counts only if it is all of stdout. With this text beside it, {outcome}."
        )
        report = warning if can_deny else error
        yield report("reply-ignored", other.place, message, "Print messages on stderr.", verdict)
    if facts.discarded_denials and not analysis.denies:
        message = f"A script or subshell exits with 2, but that is thrown away, so {outcome}."
        fix = "Let it be the last command, with nothing after it."
        yield _never_denies(analysis, facts.discarded_denials[0], message, fix)
    if found or analysis.may_deny:
        return
    if refusal_exit := next((one for one in facts.exits if _is_refusal(one, analysis)), None):
        written = (
            "`exit`, whose status is 0" if refusal_exit.bare else f"exit {refusal_exit.status}"
        )
        message = f"Only exit status 2 denies. After this {written}, {outcome}."
        yield _never_denies(analysis, refusal_exit.place, message, "Exit with 2.")
    elif analysis.hook.event == "Stop":
        for command in facts.last_commands:
            checker = CHECKERS.match(command.text)
            if checker and not re.search("--fix|format|^make|^black", command.text):
                message = f"Only exit status 2 denies. When `{command.text}` fails, {outcome}."
                fix = "Add `>&2 || exit 2` after the command."
                yield warning("exit-does-not-deny", command.place, message, fix)


def _never_denies(analysis: HookAnalysis, at: Place, message: str, fix: str) -> Finding:
    """Report a guard that cannot deny, unless the status of other code may do it after all."""
    facts = analysis.facts
    by_make = any(one.line.startswith("make") and one.failure == "ends" for one in facts.commands)
    if facts.incomplete or by_make:
        return warning("exit-does-not-deny", at, message, fix)
    return error("exit-does-not-deny", at, message, fix, "inert")


def _is_duplicate(reply: Reply, analysis: HookAnalysis) -> bool:
    """Return whether a neighbouring line gives the same denial correctly."""
    path, line = reply.place
    valid = (one.place for one in analysis.facts.replies if is_denial(one) and not one.defect)
    return any(place.path == path and abs(place.line - line) <= 1 for place in valid)


def _is_refusal(exit_: Exit, analysis: HookAnalysis) -> bool:
    """Return whether an exit refuses the call, rather than reports that the hook cannot work."""
    if exit_.raised is not None:  # most exceptions are bugs, so only its message counts
        return bool(exit_.status and _REFUSAL_WORDS.search(exit_.raised))
    around = exit_.branch or ""
    if exit_.bare:
        return bool(_REFUSAL_WORDS.search(around)) and not _SETUP_FAILURE.search(around)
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
        names = re.findall(r"(?m)^\W*(\w+) ?=.*stop_hook_active", "\n".join(facts.code))
        only_if_active = _ONLY_IF.format("|".join(["active", *(rf"\b{one}\b" for one in names)]))
        if not (waits and all(re.match(only_if_active, branch) for branch in ways_out)):
            return
        cause = "This Stop hook denies until `stop_hook_active` is true, which it never is"
    message, fix = f"{cause}, so the agent can never stop.", "Deny only while work is left."
    # Under `set -e`, a command that fails on the way there lets the agent stop.
    report = warning if any(map(_EXITS_ON_FAILURE.search, facts.code)) else error
    yield report("stop-never-passes", places[0], message, fix)


def _check_ignored_denials(analysis: HookAnalysis) -> Iterator[Finding]:
    facts, event = analysis.facts, analysis.hook.event
    places = [one.place for one in facts.exits if one.status == 2]
    places += [one.place for one in facts.replies if is_denial(one) or foreign_refusal(one)]
    if not places or facts.mentions("PreToolUse"):
        return
    if analysis.events(place := min(places)).isdisjoint(WHEN_ALLOWED):
        message = f"A denial on {event} has no effect, and the model never hears of it."
        fix = "Deny on PreToolUse, or check the result on Stop."
        yield warning("event-cannot-deny", place, message, fix)
