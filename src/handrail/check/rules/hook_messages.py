"""Rules for what a hook tells the model: reasons and context that never reach it."""

import re
from collections.abc import Iterator

from handrail.check.findings import Finding, error, note, warning
from handrail.check.rules.hook_analysis import HookAnalysis, foreign_refusal, is_denial
from handrail.check.scripts.facts import Reply

_CONTEXT_KEYS = ("hookSpecificOutput.additionalContext", "additional_context", "systemMessage")
_LIKE_CONTEXT = re.compile(r"(?i)context|message|prompt|instruction|feedback")
_ONLY_PRINTS = re.compile(r"(echo|cat|git (status|log|diff)) [^{|>;&]*(?<!\.json)")
_WRITES_STDERR = re.compile(r">&2|stderr|console\.(error|warn)")
_SAYS_ON_STDERR = re.compile(r"(echo|printf|print\().*(>&2|stderr)|stderr\.write|console\.error")
_ADVISES = re.compile(r"warn|remind|remember|caution|should|please")
_TOLD = 'the model is told only "Blocked by hook", or whatever is on stderr'


def check_messages(analysis: HookAnalysis) -> Iterator[Finding]:
    hook, facts = analysis.hook, analysis.facts
    if hook.dialect != "openhands":
        return
    for reply in facts.replies:
        yield from _check_context(analysis, reply)
        yield from _check_advice(analysis, reply)
    if hook.event in ("PreToolUse", "Stop") and not hook.background:
        for reply in facts.replies:
            yield from _check_reason(analysis, reply)
        yield from _check_plain_reason(analysis)
    is_plain = _ONLY_PRINTS.fullmatch(hook.command) or (facts.plain_output and not facts.replies)
    if hook.event in ("SessionStart", "UserPromptSubmit") and is_plain:
        message = "Plain text on stdout never reaches the model."
        fix = 'To add it to the prompt, print {"additionalContext": "…"}.'
        yield note("context-dropped", analysis.place, message, fix)


def _why_unread(analysis: HookAnalysis, reply: Reply) -> tuple[str, str] | None:
    """Return why OpenHands cannot parse a reply, and the fix."""
    if reply.defect:
        return f"This reply {reply.defect}", "Build it with `jq -n --arg`, and print it on stdout."
    if other := analysis.output_beside(reply):
        cause = f"A reply counts only if it is all of stdout, which it shares with `{other.text}`"
        return cause, "Send all other output to stderr, with `>&2`."
    return None


def _check_advice(analysis: HookAnalysis, reply: Reply) -> Iterator[Finding]:
    """Report a `reason` that comes without a denial."""
    fields, next_exit = reply.fields, analysis.exit_after(reply.place)
    if is_denial(reply) or (next_exit and next_exit.status == 2):
        return
    advises = _ADVISES.search(fields.get("reason", "")) and fields.get("decision") == "allow"
    if advises or (fields.keys() == {"reason"} and not analysis.may_deny):
        message = "A `reason` is delivered only with a denial, so the model never sees this."
        yield warning("reason-lost", reply.place, message, "Deny, or put the advice in AGENTS.md.")


def _check_reason(analysis: HookAnalysis, reply: Reply) -> Iterator[Finding]:
    fields, at = reply.fields, reply.place
    exits = [one for one in analysis.facts.exits if one.status == 2]
    next_exit = analysis.exit_after(at)
    if not (is_denial(reply) or (next_exit in exits)):
        return
    on_stop = analysis.hook.event == "Stop" and "additionalContext" in fields
    has_reason = "reason" in fields or on_stop
    if next_exit and _SAYS_ON_STDERR.search(next_exit.branch or ""):
        return
    if not has_reason:
        other = next((key for key in fields if re.search(r"(?i)reason|message|feedback", key)), "")
        if other and not any("reason" in one.fields for one in analysis.facts.replies):
            message = f"OpenHands does not read `{other}`, so {_TOLD}."
            yield warning("reason-lost", at, message, "Name it `reason`, at the top level.")
    elif exits and reply.defect != "goes to stderr" and (unread := _why_unread(analysis, reply)):
        yield warning("reason-lost", at, f"{unread[0]}, so {_TOLD}.", unread[1])
    elif on_stop and "reason" in fields:
        message = "On Stop, `additionalContext` replaces `reason`, so the model sees only that."
        yield note("reason-lost", at, message, "Say it all in one of the two.")


def _check_plain_reason(analysis: HookAnalysis) -> Iterator[Finding]:
    """Report an exit 2 that is explained on stdout, which is discarded."""
    facts = analysis.facts
    for one in facts.exits:
        around = one.branch or "\n".join(facts.code)
        if one.status != 2 or _WRITES_STDERR.search(around) or facts.replies:
            continue
        before = (each for each in facts.output if each.place.path == one.place.path)
        if said := [each for each in before if each.text in around and each.place <= one.place]:
            message = f"What `{said[-1].text}` prints on stdout is discarded, so {_TOLD}."
            report = note if said[-1].text.startswith("make") else warning  # it names its target
            yield report("reason-lost", said[-1].place, message, "Send it to stderr, with `>&2`.")


def _check_context(analysis: HookAnalysis, reply: Reply) -> Iterator[Finding]:
    event, at, fields = analysis.hook.event, reply.place, reply.fields
    has_right_key = any("additionalContext" in one.fields for one in analysis.facts.replies)
    wrong_key = next((key for key in _CONTEXT_KEYS if key in fields), None)
    if reply.always and len(fields) == 1:  # then it is the hook's whole answer
        wrong_key = wrong_key or next(filter(_LIKE_CONTEXT.search, fields), None)
    if wrong_key and not has_right_key and not is_denial(reply) and not foreign_refusal(reply):
        message = f"OpenHands does not read `{wrong_key}`, so nobody sees this text."
        fix = "Use a top-level `additionalContext`, on UserPromptSubmit or SessionStart."
        yield warning("context-dropped", at, message, fix)
    if any(key.endswith("updatedInput") for key in fields):
        message = "A hook cannot change a call's input in OpenHands, so the call runs as it was."
        yield warning("reply-ignored", at, message, "Deny the call, and say what to run instead.")
    if "additionalContext" not in fields:
        return
    if dropped := _why_dropped(analysis, reply):
        yield warning(
            "context-dropped", at, f"{dropped[0]}, so the model never sees it.", dropped[1]
        )
    if event == "UserPromptSubmit" and is_denial(reply) and analysis.runtime.context_cancels_deny:
        message = "`additionalContext` cancels the denial beside it, so the prompt goes through."
        yield error("context-cancels-denial", at, message, "Give only `decision` and `reason`.")


def _why_dropped(analysis: HookAnalysis, reply: Reply) -> tuple[str, str] | None:
    """Return why a reply's `additionalContext` is not delivered, and the fix."""
    event, events = analysis.hook.event, analysis.events(reply.place)
    delivering = {"UserPromptSubmit"}
    if analysis.runtime.session_start_context:
        delivering.add("SessionStart")
    if events.isdisjoint({*delivering, "Stop"}):
        fix = "Put it in `reason`." if is_denial(reply) else "Give it on UserPromptSubmit."
        return f"`additionalContext` is discarded on {event}", fix
    if analysis.hook.background:
        return "The output of an async hook is discarded, this context with it", 'Remove "async".'
    if event in delivering:
        return _why_unread(analysis, reply)
    if event != "Stop" or is_denial(reply) or foreign_refusal(reply):
        return None
    next_exit = analysis.exit_after(reply.place)
    allows = reply.fields.get("decision") == "allow" or (next_exit and next_exit.status == 0)
    if (allows and events.isdisjoint(delivering)) or not analysis.may_deny:
        cause = "On Stop, `additionalContext` is delivered only with a denial"
        return cause, 'Add "decision": "deny" to send the agent back to work.'
    return None
