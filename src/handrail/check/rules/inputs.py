"""Hook code that waits for what never comes: variables, payload fields, tool names, stdin."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from handrail.check.findings import Finding, Swap, error, warning
from handrail.check.rules import payload_fields as known
from handrail.check.rules.matchers import TOOLS
from handrail.check.rules.subject import Subject
from handrail.check.scripts.facts import UNKNOWN, Mention, Read
from handrail.config.hooks.matchers import matches
from handrail.config.values import PLUGIN_ROOTS, TOOL_EVENTS
from handrail.toolcalls.names import CLI_TOOLS, openhands_name

_SET = ("EVENT_TYPE", "PROJECT_DIR", "SESSION_ID", "TOOL_NAME")
_NEVER_SET = re.compile(
    r"(CLAUDE|CURSOR|GEMINI|OPENHANDS)_(PROJECT_\w+|PLUGIN_\w+|SESSION_ID|TOOL_\w+|FILE\w*"
    r"|ENV_FILE|HOOK_\w+|USER_PROMPT|PROMPT|COMMAND|WORKING_DIR|WORKSPACE\w*|TRANSCRIPT\w*|NOTIFICATION)"
    r"|PLUGIN_(ROOT|DATA)|TOOL_(INPUT|OUTPUT)\w*"
)
_GUESSED_ROOT = re.compile(r"(PROJECT|WORKSPACE|REPO)_(DIR|ROOT)")
_CURRENT_FOLDER = re.compile(r"""getcwd|cwd ?\(|PWD|pwd|["']\.["']""")


def check_inputs(subject: Subject) -> Iterator[Finding]:
    facts = subject.facts
    for variable in _first_of_each(facts.variables):
        yield from _check_variable(subject, variable)
    for place in facts.swallowed:
        yield error(
            "stdin-swallowed",
            place,
            "The heredoc takes the place of stdin, so the program in it never sees the payload.",
            "Pass the program with -c, or move it to a file of its own.",
        )
    for place in facts.starved:
        yield error(
            "stdin-read-twice",
            place,
            "An earlier command has read stdin to its end, so this one gets nothing.",
            'Read it once with `input=$(cat)`, then use `printf %s "$input" | …`.',
        )
    if subject.hook.dialect == "openhands":
        seen = set()
        for read in facts.reads:
            finding = _check_read(subject, read)
            if finding and (finding.path, finding.message) not in seen:
                seen.add((finding.path, finding.message))
                yield finding
        yield from _check_tool_names(subject)


def _first_of_each(mentions: list[Mention]) -> list[Mention]:
    return list({(one.place.path, one.text): one for one in reversed(mentions)}.values())


def _check_variable(subject: Subject, variable: Mention) -> Iterator[Finding]:
    name, at = variable.text, variable.place
    if at == subject.place and _GUESSED_ROOT.fullmatch(name):
        message = f"OpenHands does not set `{name}`, so it is empty unless the user has set it."
        yield warning("variable-unset", at, message, "Use `OPENHANDS_PROJECT_DIR`.")
    if not _NEVER_SET.fullmatch(name) or name in (f"OPENHANDS_{suffix}" for suffix in _SET):
        return
    is_given = name in PLUGIN_ROOTS and subject.setting.plugin
    if subject.hook.dialect == "claude" or (is_given and subject.runtime.plugin_root_variables):
        return
    assigned = rf"""(?<![\w{{$]){name}["'\]]* ?=(?!=)|\{{{name}:?=|setdefault\(.{name}"""
    if any(re.search(assigned, code) for code in subject.facts.code):
        return
    suffix, swap = name.partition("_")[2], None
    if suffix in _SET:
        fix = f"Use `OPENHANDS_{suffix}`."
        if at == subject.place and subject.setting.plugin is None:
            command = subject.hook.command
            swap = Swap("command", command, re.sub(rf"\b{name}\b", f"OPENHANDS_{suffix}", command))
    elif "PLUGIN" in name:
        fix = "Put the code in the command itself, or install it as a program on PATH."
    else:
        fix = "Read the JSON payload on stdin instead."
    message = f"OpenHands does not set `{name}`, so it is empty here."
    if at == subject.place and re.search(rf"{name}}}?\"?/", subject.hook.command):
        message = f"OpenHands does not set `{name}`, so the path built on it leads nowhere."
        yield error("variable-unset", at, message, fix, "inert", swap)
    else:
        yield warning("variable-unset", at, message, fix, swap)


def _check_read(subject: Subject, read: Read) -> Finding | None:
    top, *inner = read.field
    if top == UNKNOWN:  # picked out of the text by a pattern, at any depth
        right = known.RENAMED.get(inner[0]) or known.RENAMED_INPUT.get(inner[0])
        return _never_sent(subject, read, inner[0], right) if right else None
    if top not in known.EVENTS_WITH:
        nested = f"tool_input.{top}" if top in ("command", "path") else None
        right = known.RENAMED.get(top) or nested or _closest(top, known.EVENTS_WITH)
        return _never_sent(subject, read, top, right)
    events = subject.events(read.place)
    if events.isdisjoint(known.EVENTS_WITH[top] or events) and not subject.facts.mentions("event"):
        return warning(
            "payload-field",
            read.place,
            f"`{top}` is null on {subject.hook.event}, so this reads nothing.",
            f"It is filled only on {' and '.join(known.EVENTS_WITH[top])}.",
        )
    if not inner or top not in ("tool_input", "tool_response"):
        return None
    is_input = top == "tool_input"
    fields = known.INPUTS if is_input else known.RESPONSES
    right = (known.RENAMED_INPUT if is_input else known.RENAMED_RESPONSE).get(inner[0])
    matchers = [hook.matcher for hook in subject.sharing(read.place)]
    tools = [tool for tool in TOOLS if any(matches(matcher, tool) for matcher in matchers)]
    if not tools:  # the matcher is for MCP tools, or has a finding of its own
        is_known = any(inner[0] in names.split() for names in fields.values())
        if is_input and not (right or is_known or inner[0] in known.COMMON):
            return _never_sent(subject, read, f"{top}.{inner[0]}", f"{top}.data.{inner[0]}")
        return _never_sent(subject, read, f"{top}.{inner[0]}", f"{top}.{right}") if right else None
    # A wide matcher is written for the default tools, whatever else it takes in.
    usual = [tool for tool in tools if tool in CLI_TOOLS] if right else []
    if any(tool not in fields for tool in tools) and not usual:
        return None
    sent = {*known.COMMON, *(name for tool in usual or tools for name in fields[tool].split())}
    if inner[0] in sent:
        return None
    right = right or _closest(inner[0], sent)
    return _never_sent(subject, read, f"{top}.{inner[0]}", right and f"{top}.{right}")


def _closest(name: str, names: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(name, sorted(names), n=1, cutoff=0.75)), None)


def _never_sent(subject: Subject, read: Read, name: str, right: str | None) -> Finding | None:
    """Silent if the code reads the right field too: it is then written for several agents."""
    others = [one.field for one in subject.facts.reads if one.field != read.field]
    if right and any(set(right.split(".")) <= set(field) for field in others):
        return None
    if name == "cwd" and any(_CURRENT_FOLDER.search(code) for code in subject.facts.code):
        return None  # the usual fallback is right, as a hook runs in the project
    message = f"OpenHands never sends `{name}`, so this reads nothing."
    fix = f"Read `{right}`." if right else known.NO_EQUIVALENT.get(name, known.ALL_FIELDS)
    return warning("payload-field", read.place, message, fix)


def _check_tool_names(subject: Subject) -> Iterator[Finding]:
    facts = subject.facts
    reads_name = any(read.field[-1] == "tool_name" for read in facts.reads)
    if subject.hook.event not in TOOL_EVENTS or not (reads_name or facts.mentions("_TOOL_NAME")):
        return
    tested = {word for one in facts.compared for word in re.findall(r"\w+", one.text)}
    for one in facts.compared:
        names = one.text.strip("^()$").split("|")
        meant = openhands_name(names[0])
        is_foreign = meant != names[0] and names[0] != "bash"
        if is_foreign and meant in CLI_TOOLS and meant not in tested:
            tested.add(meant)
            yield warning(
                "script-tool-name",
                one.place,
                f"`tool_name` is never `{names[0]}` in OpenHands, so this test is never true.",
                f"Compare with `{meant}`.",
            )
