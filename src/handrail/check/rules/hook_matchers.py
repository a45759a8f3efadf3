"""Rules for hook matchers that match no tool."""

import re
import warnings
from collections.abc import Iterator
from fnmatch import fnmatchcase

from handrail.check.findings import Finding, Place, Replacement, error, note, warning
from handrail.config.hooks.matchers import matches
from handrail.config.runtimes import RUNTIMES
from handrail.config.values import TOOL_EVENTS, HookEvent, Verdict
from handrail.text import closest
from handrail.toolcalls.names import CLAUDE_TOOLS, CLI_TOOLS, FILE_EDITOR, TERMINAL, openhands_name

TOOLS = tuple(dict.fromkeys(tool for runtime in RUNTIMES.values() for tool in runtime.tools))

# What other agents call their tools. An MCP server could use these names too.
_LIKELY = {
    **dict.fromkeys(("shell", "run_command", "run_shell_command", "execute_command"), TERMINAL),
    **dict.fromkeys(("write", "read", "editor", "str_replace_based_edit_tool"), FILE_EDITOR),
    **dict.fromkeys(("all", "any"), ".*"),
}
_PERMISSION_RULE = r"(\w+)\(.*\)"  # such as `Bash(git *)`
_NO_EQUIVALENT = (
    "No name means the same: `file_editor` both views and writes, and `apply_patch` writes too. "
    "Put the hook in .claude/settings.json and run `handrail convert --from claude`, which adapts "
    "it. Or match both tools, and test `tool_input.command`."
)


def check_matcher(event: HookEvent, matcher: str, at: Place, has_mcp: bool) -> Iterator[Finding]:
    if matcher in ("*", ""):
        return
    if event not in TOOL_EVENTS:
        means_always = matches(matcher, "startup")  # Claude Code's name for a new session
        replacement = Replacement(key="matcher", old=matcher, new="*") if means_always else None
        message = f"{event} has no tool to match `{matcher}` against, so these hooks never run."
        fix = 'Use "matcher": "*".'
        yield error("matcher-without-tool", at, message, fix, "inert", replacement)
    elif finding := _check_tools(matcher, at, has_mcp):
        yield finding


def _check_tools(matcher: str, at: Place, has_mcp: bool) -> Finding | None:
    names = _alternatives(matcher)
    unmatched = [name for name in names if not _selects_a_tool(name)]
    matches_nothing = not _selects_a_tool(matcher)
    outcome = "these hooks never run" + ("" if matches_nothing else " for it")
    for meaning, is_certain in ((_certain_meaning, True), (_likely_meaning, False)):
        meant = {name: tool for name in unmatched if (tool := meaning(name))}
        meant = {name: tool for name, tool in meant.items() if not _covers(matcher, tool)}
        if not meant:
            continue
        better = "|".join(dict.fromkeys(meant.get(name, name) for name in names))
        message = f"No OpenHands tool matches `{'|'.join(meant)}`, so {outcome}."
        fix = f"Did you mean `{better}`?"
        if any(re.fullmatch(_PERMISSION_RULE, name) for name in meant):
            message += " A matcher sees only the tool's name: the hook must test `tool_input`."
        if not is_certain:
            return warning("matcher-never-matches", at, message, fix)
        verdict: Verdict = "inert" if matches_nothing else "degraded"
        if any(CLAUDE_TOOLS.get(name.removesuffix(".*")) == FILE_EDITOR for name in meant):
            return error("matcher-never-matches", at, message, _NO_EQUIVALENT, verdict)
        replacement = Replacement(key="matcher", old=matcher, new=better)
        return error("matcher-never-matches", at, message, fix, verdict, replacement)
    if not matches_nothing:
        return None
    if len(names) > len(unmatched):
        better = "|".join(names)
        message = f"`{matcher}` is read as one name, which no tool has, so {outcome}."
        fix = f"Did you mean `{better}`?"
        replacement = Replacement(key="matcher", old=matcher, new=better)
        return error("matcher-never-matches", at, message, fix, "inert", replacement)
    if problem := _regex_error(matcher):
        message = f"`{matcher}` is not a valid regular expression ({problem}), so {outcome}."
        return error("matcher-never-matches", at, message, "Correct the expression.", "inert")
    if has_mcp:
        return None
    return note(
        "matcher-needs-mcp",
        at,
        f"No built-in tool matches `{matcher}`, so these hooks run only for an MCP tool that does.",
        "The usual tools are terminal, file_editor, task_tracker and task.",
    )


def _alternatives(matcher: str) -> list[str]:
    """Split `a|b`, `^(a|b)$`, `/a|b/` or `a, b` into names. Anything harder stays whole."""
    bare = re.sub(r"^/(.+)/$", r"\1", matcher.strip())
    bare = re.sub(r"^\^?\((?:\?:)?([^()]*)\)\$?$", r"\1", bare)
    if re.search(r"[()\[\]{}]", bare):
        return [bare]
    return [name.strip("^$") for name in re.split(r"[|,\s]+", bare) if name.strip("^$")]


def _selects_a_tool(matcher: str) -> bool:
    return any(matches(matcher, tool) for tool in TOOLS)


def _covers(matcher: str, meaning: str) -> bool:
    """Return whether the matcher also has the right spelling, as one for several agents does."""
    samples = (re.sub(r"\((.*)\)\?", part, meaning).replace(".*", "x") for part in (r"\1", ""))
    return any(matches(matcher, sample) for sample in samples)


def _certain_meaning(name: str) -> str | None:
    plain = name.removesuffix(".*")
    snake = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", plain.removesuffix("Tool")).lower()
    for candidate in (openhands_name(plain), snake):
        if candidate in TOOLS:
            return candidate
    as_glob = name.replace(".*", "*")
    if "*" in name and any(fnmatchcase(tool, as_glob) for tool in TOOLS):
        return re.sub(r"\*+", ".*", as_glob)
    return None


def _likely_meaning(name: str) -> str | None:
    if claude := re.fullmatch(r"mcp__([\w.*-]+?)(?:__([\w.*-]+))?", name):
        # With one server its tools keep their names; with several they gain `server_`.
        return f"({claude[1]}_)?{claude[2]}" if claude[2] not in (None, ".*") else f"{claude[1]}_.*"
    if openhands_name(name) == "browser_tool_set":
        return "browser_.*"
    if re.fullmatch(r"[\w-]+\*|\*[\w-]+\*?", name):
        return name.replace("*", ".*")
    if call := re.fullmatch(_PERMISSION_RULE, name):
        return _certain_meaning(call[1]) or (call[1] if call[1] in TOOLS else None)
    if _regex_error(name):
        return None
    if foreign := next((tool for tool in ("Bash", "Edit", "Write") if matches(name, tool)), None):
        return openhands_name(foreign)
    prefixed = (tool for tool in TOOLS if len(name) > 3 and tool.startswith(name))
    return _LIKELY.get(name.lower()) or closest(name, CLI_TOOLS, cutoff=0.8) or next(prefixed, None)


def _regex_error(matcher: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(matcher)
    except (re.error, OverflowError, RecursionError) as problem:
        return str(problem)
    return None
