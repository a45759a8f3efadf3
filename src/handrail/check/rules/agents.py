"""Rules for agent definitions that load but cannot work: unknown tools and models."""

import os
import re
from collections.abc import Iterator

from handrail import places
from handrail.check.findings import Finding, error, warning
from handrail.check.lines import line_with, lines_of
from handrail.config.hooks.table import snake_case
from handrail.config.runtimes import CLI, SDK, Runtime
from handrail.config.values import AgentDefinition
from handrail.text import closest
from handrail.toolcalls.names import GLOB, GREP, TERMINAL, openhands_name

_MODEL_ALIASES = ("sonnet", "opus", "haiku")
_READ_ONLY_TOOLS = ("read", "notebookread", "ls", "glob", "grep")
_FAILS = "so the agent fails when it is spawned"


def check_agent(agent: AgentDefinition, runtime: Runtime) -> Iterator[Finding]:
    yield from _check_tools(agent, runtime)
    if agent.model and not runtime.agents_inherit and not _is_profile(agent.model):
        is_alias = agent.model in _MODEL_ALIASES or "/" in agent.model
        lack = "is no saved profile" if is_alias else "is no profile saved on this machine"
        cause = f"`model` names a saved LLM profile, and `{agent.model}` {lack}"
        fix = "Use `model: inherit`, or save a profile of that name wherever the agent runs."
        at = line_with(agent.origin, "model", agent.model)
        yield warning("agent-unknown-model", at, f"{cause}, {_FAILS}.", fix)


def check_agent_fields(agent: AgentDefinition, text: str) -> Iterator[Finding]:
    head = text.partition("\n---")[0] if text.startswith("---") else ""
    if not agent.tools and (field := re.search(r"(?m)^(triggers|paths|inputs):", head)):
        message = f"With `{field[1]}` this is a skill, but here it is a sub-agent, and never fires."
        at = line_with(agent.origin, field[0])
        yield warning("wrong-folder", at, message, "Move it to .agents/skills.")


def _is_profile(model: str) -> bool:
    name = model.removesuffix(".json") + ".json"
    return os.path.isfile(os.path.join(places.openhands_dir(), "profiles", name))


def intended_tool(name: str, runtime: Runtime) -> str | None:
    """Return the tool that a name such as `Bash(git *)` or `TerminalTool` certainly means."""
    bare = name.partition("(")[0].strip()
    if bare in runtime.agent_tools:
        return bare
    snake = snake_case(bare.removesuffix("Tool"))
    # OpenHands has these two, but does not register them unless a program asks.
    options = (TERMINAL if snake in (GLOB, GREP) else openhands_name(bare), snake)
    return next((option for option in options if option in runtime.agent_tools), None)


def equivalent_tools(names: list[str]) -> list[str]:
    """Return OpenHands' tool for each name, or none if the agent would gain or lose a power."""
    intended = [tool for name in names if "(" not in name and (tool := intended_tool(name, CLI))]
    if len(intended) < len(names):
        return []  # a tool, or the limit in `Bash(git log:*)`, would be lost
    pairs = zip(names, intended, strict=True)
    writers = {tool for name, tool in pairs if name.lower() not in _READ_ONLY_TOOLS}
    if TERMINAL in writers:  # it reads files too, so no editor need stand in for `Read`
        return [tool if tool in writers else TERMINAL for tool in intended]
    return [] if set(intended) - writers else intended


def _check_tools(agent: AgentDefinition, runtime: Runtime) -> Iterator[Finding]:
    if (tools := agent.tools) is None:
        return
    if not (tools or agent.mcp_servers):
        yield from _check_without_tools(agent)
    twice = next((tool for tool in runtime.agent_tools if tools.count(tool) > 1), None)
    if twice and not runtime.agents_inherit:
        at, message = line_with(agent.origin, "tools:"), f"`{twice}` is named twice, {_FAILS}."
        yield error("agent-unknown-tool", at, message, "Name it once.", "inert")
    unknown = [tool for tool in tools if tool not in runtime.agent_tools]
    if not unknown:
        return
    names = [name.strip() for tool in tools for name in tool.split(",") if name.strip()]
    guessed = [intended_tool(name, CLI) or closest(name, CLI.agent_tools, 0.8) for name in names]
    is_joined = "," in unknown[0]
    cause = "is read as the name of one tool" if is_joined else "is not a registered tool"
    same = equivalent_tools(names)
    suggestion = ", ".join(dict.fromkeys(same or filter(None, guessed))) or "terminal, file_editor"
    message = f"`{unknown[0]}` {cause}, {_FAILS}."
    at, fix = line_with(agent.origin, "tools:"), f"Write `tools: [{suggestion}]`."
    if not same and any("(" in name or name.lower() in _READ_ONLY_TOOLS for name in names):
        fix += " That allows more than this list does: limit it with a hook in the agent's `hooks`."
    # A program that embeds the SDK can register tools of its own, but not under these names.
    if is_joined or any(intended_tool(tool, SDK) not in (None, tool) for tool in unknown):
        yield error("agent-unknown-tool", at, message, fix, "inert")
    else:
        yield warning("agent-unknown-tool", at, message, fix)


def _check_without_tools(agent: AgentDefinition) -> Iterator[Finding]:
    lines = lines_of(agent.origin.path)
    # Either `tools: []` is meant, or the frontmatter was not read, which has its own finding.
    if any(re.match(r"tools: *\[ *\]", line) for line in lines) or "\ntools:" in agent.prompt:
        return
    message = "Agents do not inherit tools, so this one can neither read a file nor run a command."
    fix = "List them, as in `tools: [terminal, file_editor]`."
    if not lines[0].startswith("---"):
        message = (
            "Every Markdown file in this folder is offered as an agent; this one has no tools."
        )
        fix = "If it is no agent, move it. Otherwise give it a `description` and `tools`."
    yield warning("agent-without-tools", agent.origin, message, fix)
