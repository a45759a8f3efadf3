"""Sub-agents, given the tools, model and guards with which OpenHands can spawn them."""

import re

from handrail.config.runtimes import CLI, SDK
from handrail.config.values import TOOL_EVENTS
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Item, slug
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.hooks import read_table, rule_hook
from handrail.ship.reading.prompts import read_pages
from handrail.toolcalls.names import CLAUDE_TOOLS

# Every OpenHands has these. An agent that names a tool which is not switched on cannot start.
_ALWAYS_THERE = ("terminal", "file_editor", "task_tracker")
_EVERYTHING = ["Bash", "Read", "Edit", "Write", "TodoWrite"]
_WRITERS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_SEARCHES = ["Bash(grep:*)", "Bash(ls:*)"]
_CLAUDE_MODELS = ("sonnet", "opus", "haiku")
_NO_COUNTERPART = ("permissionMode", "mcpServers", "memory", "isolation", "background", "effort")


def read_agents(bundle: Bundle, top: str) -> None:
    """Skills and hooks must have been read first: agents refer to them."""
    read_pages(bundle, top, "agent", _agent)


def _agent(bundle: Bundle, item: Item, page: MarkdownFile, stem: str) -> None:
    described = page.text("name") or page.text("description")
    if not described and (bundle.dialect or "/" in stem):
        item.kind = "file"
        item.skip("it has neither a name nor a description, so it is no agent")
        return
    given = page.text("name") or stem.rpartition("/")[2]
    reserved = bundle.dialect and given in CLI.reserved_agents
    name = bundle.claim(item, f"{given}-agent" if reserved else given)
    stem = stem.replace("/", "-")
    while any(agent.stem == stem for _, agent in bundle.contents(Agent)):
        stem += "-agent"
    if name != (page.fields.get("name") or stem):
        page.fields["name"] = name
    if reserved:
        item.changes.append(f"named {name}, as the OpenHands CLI has a {given} of its own")
    item.changes += page.repairs
    hooks = _tools(bundle, item, page) + _own_hooks(bundle, item, page)
    _model(bundle, item, page)
    _skills(bundle, item, page)
    if bundle.dialect:
        guards = [hook for _, hook in bundle.contents(Hook) if hook.event in TOOL_EVENTS]
        hooks = guards + hooks
        if guards:
            item.changes.append("given the tool hooks, which sub-agents do not inherit")
        _rest(item, page)
    item.content = Agent(page, stem, hooks)


def _tools(bundle: Bundle, item: Item, page: MarkdownFile) -> list[Hook]:
    """Set OpenHands' tools, and return hooks that take back what those add to the originals."""
    listed = page.fields.get("tools")
    if isinstance(listed, dict):
        given = [str(name).capitalize() for name, allowed in listed.items() if allowed is True]
    else:
        given = _tool_list(page, "tools")
    foreign = bundle.dialect or any(tool.partition("(")[0] in CLAUDE_TOOLS for tool in given)
    if not foreign and (listed == given or listed == []):
        return []
    if listed is None or given == ["*"]:
        given = _EVERYTHING
    barred = _tool_list(page, "disallowedTools")
    if page.text("readonly") == "true" or page.text("permissionMode") == "plan":
        barred += _WRITERS
    given = [tool for tool in given if tool not in barred]
    names = {tool.partition("(")[0] for tool in given}
    shell = [tool for tool in given if tool.startswith("Bash(")]
    shell += _SEARCHES if names & {"Grep", "Glob"} else []
    tools = [tool for tool in _ALWAYS_THERE if tool in map(CLAUDE_TOOLS.get, names)]
    tools += ["terminal"] if shell else []
    tools += [tool for tool in given if tool in SDK.agent_tools or (listed and not foreign)]
    page.fields["tools"] = tools = list(dict.fromkeys(tools))
    item.changes.append(f"tools are {', '.join(tools) or 'none'}")
    lost = names - {*tools, "Grep", "Glob"}
    if lost := {name for name in lost if CLAUDE_TOOLS.get(name) not in _ALWAYS_THERE}:
        item.changes.append(f"does without {', '.join(sorted(lost))}")

    denied = [rule for rule in barred if "(" in rule]
    if "file_editor" in tools and names.isdisjoint((*_WRITERS, "file_editor")):
        denied.append("Edit")
        item.changes.append("a hook keeps file_editor to reading")
    elif "file_editor" in tools:
        denied += [tool for tool in ("Read", "Write") if tool in barred]
    hooks = [rule_hook(bundle, "deny", denied)] if denied else []
    if shell and not {"Bash", "terminal"} & set(given):
        hooks.append(rule_hook(bundle, "only", shell))
        item.changes.append(f"a hook keeps terminal to {', '.join(shell)}")
    return [hook for hook in hooks if hook]


def _tool_list(page: MarkdownFile, key: str) -> list[str]:
    return re.findall(r"[^\s,()]+(?:\([^()]*\))?", ",".join(page.names(key)))


def _own_hooks(bundle: Bundle, item: Item, page: MarkdownFile) -> list[Hook]:
    if not page.fields.get("hooks"):
        return []
    hooks = []
    for each in read_table(bundle, item.source, page.fields["hooks"]):
        if isinstance(each.content, Hook):
            hooks.append(each.content)
            bundle.items.remove(each)  # it is the agent's, not the whole set-up's
    del page.fields["hooks"]
    return hooks


def _model(bundle: Bundle, item: Item, page: MarkdownFile) -> None:
    model = page.text("model")
    if model not in ("", "inherit") and (bundle.dialect or model in _CLAUDE_MODELS):
        page.fields["model"] = "inherit"
        item.changes.append(f"uses its parent's model, as OpenHands has no profile named {model}")
    elif not model:
        page.fields.pop("model", None)


def _skills(bundle: Bundle, item: Item, page: MarkdownFile) -> None:
    """An agent that names a skill which OpenHands cannot find is dropped."""
    skills = {each.name: (each.name, files) for each, files in bundle.contents(Files) if each.name}
    kept = []
    for given in page.names("skills"):
        skill = skills.get(given) or skills.get(slug(given.rpartition(":")[2]))
        if skill and bundle.for_plugin:  # it looks among the project's and user's, never a plugin's
            page.body += f"\n\n{skill[1].document.body}"
            item.changes.append(f"the skill {given} is in its prompt")
        elif skill:
            kept.append(skill[0])
        else:
            item.changes.append(f"does without the skill {given}, which is not in this set-up")
    if kept != page.names("skills"):
        page.fields["skills"] = kept


def _rest(item: Item, page: MarkdownFile) -> None:
    if isinstance(turns := page.fields.pop("maxTurns", None), int):
        page.fields["max_iteration_per_run"] = turns
    for key in ("disallowedTools", "readonly"):
        page.fields.pop(key, None)
    if lost := [f"`{key}`" for key in _NO_COUNTERPART if page.fields.pop(key, None)]:
        item.changes.append(f"does without {', '.join(lost)}")
