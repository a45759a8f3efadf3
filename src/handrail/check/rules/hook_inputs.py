"""Rules for hook code that reads what is never sent: variables, fields, tool names, stdin."""

import re
from collections.abc import Iterator

from handrail.check.findings import Finding, Replacement, error, warning
from handrail.check.rules import payload_fields as known
from handrail.check.rules.hook_analysis import HookAnalysis
from handrail.check.rules.hook_matchers import TOOLS
from handrail.check.scripts.facts import UNKNOWN, Mention, Read
from handrail.config.hooks.matchers import matches
from handrail.config.values import PLUGIN_ROOTS, TOOL_EVENTS
from handrail.text import closest
from handrail.toolcalls.names import CLI_TOOLS, openhands_name

_SET_SUFFIXES = ("EVENT_TYPE", "PROJECT_DIR", "SESSION_ID", "TOOL_NAME")
_NEVER_SET = re.compile(
    r"(CLAUDE|CURSOR|GEMINI|OPENHANDS)_(PROJECT_\w+|PLUGIN_\w+|SESSION_ID|TOOL_\w+|FILE\w*"
    r"|ENV_FILE|HOOK_\w+|USER_PROMPT|PROMPT|COMMAND|WORKING_DIR|WORKSPACE\w*|TRANSCRIPT\w*|NOTIFICATION)"
    r"|PLUGIN_(ROOT|DATA)|TOOL_(INPUT|OUTPUT)\w*"
)
_GUESSED_ROOT = re.compile(r"(PROJECT|WORKSPACE|REPO)_(DIR|ROOT)")
_CURRENT_FOLDER = re.compile(r"""getcwd|cwd ?\(|PWD|pwd|["']\.["']""")


def check_inputs(analysis: HookAnalysis) -> Iterator[Finding]:
    facts = analysis.facts
    for variable in _first_mentions(facts.variables):
        yield from _check_variable(analysis, variable)
    for place in facts.stdin_heredocs:
        message = (
            "The heredoc takes the place of stdin, so the program in it never sees the payload."
        )
        fix = "Pass the program with -c, or move it to a file of its own."
        yield error("stdin-swallowed", place, message, fix)
    for place in facts.repeated_stdin_reads:
        message = "An earlier command has read stdin to its end, so this one gets nothing."
        fix = 'Read it once with `input=$(cat)`, then use `printf %s "$input" | …`.'
        yield error("stdin-read-twice", place, message, fix)
    if analysis.hook.dialect == "openhands":
        seen = set()
        for read in facts.reads:
            finding = _check_read(analysis, read)
            if finding and (finding.path, finding.message) not in seen:
                seen.add((finding.path, finding.message))
                yield finding
        yield from _check_tool_names(analysis)


def _first_mentions(mentions: list[Mention]) -> list[Mention]:
    return list({(one.place.path, one.text): one for one in reversed(mentions)}.values())


def _check_variable(analysis: HookAnalysis, variable: Mention) -> Iterator[Finding]:
    name, at = variable.text, variable.place
    if at == analysis.place and _GUESSED_ROOT.fullmatch(name):
        message = f"OpenHands does not set `{name}`, so it is empty unless the user has set it."
        yield warning("variable-unset", at, message, "Use `OPENHANDS_PROJECT_DIR`.")
    if not _NEVER_SET.fullmatch(name) or name.removeprefix("OPENHANDS_") in _SET_SUFFIXES:
        return
    is_given = name in PLUGIN_ROOTS and analysis.location.plugin
    if analysis.hook.dialect == "claude" or (is_given and analysis.runtime.plugin_root_variables):
        return
    assigned = rf"""(?<![\w{{$]){name}["'\]]* ?=(?!=)|\{{{name}:?=|setdefault\(.{name}"""
    if any(re.search(assigned, code) for code in analysis.facts.code):
        return
    suffix, replacement = name.partition("_")[2], None
    if suffix in _SET_SUFFIXES:
        fix = f"Use `OPENHANDS_{suffix}`."
        if at == analysis.place and analysis.location.plugin is None:
            corrected = re.sub(rf"\b{name}\b", f"OPENHANDS_{suffix}", analysis.hook.command)
            replacement = Replacement(key="command", old=analysis.hook.command, new=corrected)
    elif "PLUGIN" in name:
        fix = "Put the code in the command itself, or install it as a program on PATH."
    else:
        fix = "Read the JSON payload on stdin instead."
    message = f"OpenHands does not set `{name}`, so it is empty here."
    if at == analysis.place and re.search(rf"{name}}}?\"?/", analysis.hook.command):
        message = f"OpenHands does not set `{name}`, so the path built on it leads nowhere."
        yield error("variable-unset", at, message, fix, "inert", replacement)
    else:
        yield warning("variable-unset", at, message, fix, replacement=replacement)


def _check_read(analysis: HookAnalysis, read: Read) -> Finding | None:
    top, *inner = read.field
    if top == UNKNOWN:  # picked out of the text by a pattern, at any depth
        correct = known.RENAMED.get(inner[0]) or known.RENAMED_INPUT.get(inner[0])
        return _never_sent(analysis, read, inner[0], correct) if correct else None
    if top not in known.EVENTS_WITH:
        nested = f"tool_input.{top}" if top in ("command", "path") else None
        correct = known.RENAMED.get(top) or nested or closest(top, known.EVENTS_WITH)
        return _never_sent(analysis, read, top, correct)
    events = analysis.events(read.place)
    if events.isdisjoint(known.EVENTS_WITH[top] or events) and not analysis.facts.mentions("event"):
        message = f"`{top}` is null on {analysis.hook.event}, so this reads nothing."
        fix = f"It is filled only on {' and '.join(known.EVENTS_WITH[top])}."
        return warning("payload-field", read.place, message, fix)
    if not inner or top not in ("tool_input", "tool_response"):
        return None
    is_input = top == "tool_input"
    fields = known.INPUTS if is_input else known.RESPONSES
    correct = (known.RENAMED_INPUT if is_input else known.RENAMED_RESPONSE).get(inner[0])
    matchers = [hook.matcher for hook in analysis.hooks_running(read.place)]
    tools = [tool for tool in TOOLS if any(matches(matcher, tool) for matcher in matchers)]
    path = f"{top}.{inner[0]}"
    if not tools:  # the matcher is for MCP tools, or has a finding of its own
        is_known = any(inner[0] in names.split() for names in fields.values())
        if is_input and not (correct or is_known or inner[0] in known.COMMON):
            return _never_sent(analysis, read, path, f"{top}.data.{inner[0]}")
        return _never_sent(analysis, read, path, f"{top}.{correct}") if correct else None
    # A wide matcher is written for the default tools, whatever else it takes in.
    usual = [tool for tool in tools if tool in CLI_TOOLS] if correct else []
    if any(tool not in fields for tool in tools) and not usual:
        return None
    sent = {*known.COMMON, *(name for tool in usual or tools for name in fields[tool].split())}
    if inner[0] in sent:
        return None
    correct = correct or closest(inner[0], sent)
    return _never_sent(analysis, read, path, f"{top}.{correct}" if correct else None)


def _never_sent(
    analysis: HookAnalysis, read: Read, name: str, correct: str | None
) -> Finding | None:
    """Report a field that is never sent, unless multi-agent code reads the `correct` one too."""
    others = [one.field for one in analysis.facts.reads if one.field != read.field]
    if correct and any(set(correct.split(".")) <= set(field) for field in others):
        return None
    if name == "cwd" and any(_CURRENT_FOLDER.search(code) for code in analysis.facts.code):
        return None  # the usual fallback is correct, as a hook runs in the project
    message = f"OpenHands never sends `{name}`, so this reads nothing."
    fix = f"Read `{correct}`." if correct else known.NO_EQUIVALENT.get(name, known.ALL_FIELDS)
    return warning("payload-field", read.place, message, fix)


def _check_tool_names(analysis: HookAnalysis) -> Iterator[Finding]:
    facts = analysis.facts
    reads_name = any(read.field[-1] == "tool_name" for read in facts.reads)
    if analysis.hook.event not in TOOL_EVENTS or not (reads_name or facts.mentions("_TOOL_NAME")):
        return
    tested = {word for one in facts.compared for word in re.findall(r"\w+", one.text)}
    for one in facts.compared:
        names = one.text.strip("^()$").split("|")
        meant = openhands_name(names[0])
        is_foreign = meant != names[0] and names[0] != "bash"
        if is_foreign and meant in CLI_TOOLS and meant not in tested:
            tested.add(meant)
            message = f"`tool_name` is never `{names[0]}` in OpenHands, so this test is never true."
            yield warning("script-tool-name", one.place, message, f"Compare with `{meant}`.")
