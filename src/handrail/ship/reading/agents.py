"""Read sub-agents, converting their tools, model, skills and hooks for OpenHands."""

import re

from handrail.config.runtimes import CLI, SDK
from handrail.config.scalars import as_int
from handrail.config.values import TOOL_EVENTS
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Item, slug
from handrail.ship.folder import Undecodable
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.hooks import read_hook_table, rule_hook
from handrail.ship.reading.skills import read_markdown_files
from handrail.toolcalls.names import CLAUDE_TOOLS, FILE_EDITOR, TASK_TRACKER, TERMINAL

# Every OpenHands has these. An agent that names a tool which is not switched on cannot start.
_ALWAYS_ENABLED = (TERMINAL, FILE_EDITOR, TASK_TRACKER)
_DEFAULT_CLAUDE_TOOLS = ["Bash", "Read", "Edit", "Write", "TodoWrite"]
_CLAUDE_WRITE_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_SEARCH_RULES = ["Bash(grep:*)", "Bash(ls:*)"]
_CLAUDE_MODELS = ("sonnet", "opus", "haiku")
_READ_BY_OPENHANDS = (
    *("name", "description", "tools", "model", "skills", "color", "permission_mode", "condenser"),
    *("max_iteration_per_run", "max_budget_per_run", "mcp_config", "mcp_servers"),
)


def read_agents(bundle: Bundle, top: str) -> None:
    """Read the agents below `top`. Read skills and hooks first, since agents refer to them."""
    read_markdown_files(bundle, top, "agent", _read_agent)


def _read_agent(bundle: Bundle, item: Item, document: MarkdownFile, stem: str) -> None:
    described = document.text("name") or document.text("description")
    if not described and (bundle.dialect or "/" in stem):
        item.kind = "file"
        item.skip("it has neither a name nor a description, so it is no agent")
        return
    given = document.text("name") or stem.rpartition("/")[2]
    reserved = bool(bundle.dialect) and given in CLI.reserved_agents
    name = bundle.assign_name(item, f"{given}-agent" if reserved else given)
    stem = stem.replace("/", "-")
    while any(agent.stem == stem for _, agent in bundle.contents(Agent)):
        stem += "-agent"
    if name != (document.fields.get("name") or stem):
        document.fields["name"] = name
    if reserved:
        item.changes.append(f"named {name}, as the OpenHands CLI has a {given} of its own")
    item.changes += document.repairs
    hooks = _convert_tools(bundle, item, document) + _take_own_hooks(bundle, item, document)
    _convert_model(bundle, item, document)
    _convert_skills(bundle, item, document)
    if bundle.dialect:
        guards = [hook for _, hook in bundle.contents(Hook) if hook.event in TOOL_EVENTS]
        hooks = guards + hooks
        if guards:
            item.changes.append("given the tool hooks, which sub-agents do not inherit")
        _convert_other_fields(item, document)
    if item.undecodable and (hooks or not document.is_unchanged()):
        raise Undecodable(item.undecodable)
    item.content = Agent(document, stem, hooks)


def _convert_tools(bundle: Bundle, item: Item, document: MarkdownFile) -> list[Hook]:
    """Set the OpenHands tools. Return hooks that limit them to what the originals could do."""
    listed = document.fields.get("tools")
    if isinstance(listed, dict):
        given = [str(name).capitalize() for name, allowed in listed.items() if allowed is True]
    else:
        given = _tool_list(document, "tools")
    foreign = bundle.dialect or any(tool.partition("(")[0] in CLAUDE_TOOLS for tool in given)
    if not foreign and (listed == given or listed == []):
        return []
    if listed is None or given == ["*"]:
        given = _DEFAULT_CLAUDE_TOOLS
    disallowed = _tool_list(document, "disallowedTools")
    if document.text("readonly") == "true" or document.text("permissionMode") == "plan":
        disallowed += _CLAUDE_WRITE_TOOLS
    given = [tool for tool in given if tool not in disallowed]
    names = {tool.partition("(")[0] for tool in given}
    shell = [tool for tool in given if tool.startswith("Bash(")]
    if names & {"Grep", "Glob"}:
        shell += _SEARCH_RULES
    tools = [tool for tool in _ALWAYS_ENABLED if tool in map(CLAUDE_TOOLS.get, names)]
    if shell:
        tools.append(TERMINAL)
    tools += [tool for tool in given if tool in SDK.agent_tools or (listed and not foreign)]
    document.fields["tools"] = tools = list(dict.fromkeys(tools))
    item.changes.append(f"tools are {', '.join(tools) or 'none'}")
    lost = names - {*tools, "Grep", "Glob"}
    if lost := {name for name in lost if CLAUDE_TOOLS.get(name) not in _ALWAYS_ENABLED}:
        item.changes.append(f"does without {', '.join(sorted(lost))}")

    denied = [rule for rule in disallowed if "(" in rule]
    if FILE_EDITOR in tools and names.isdisjoint((*_CLAUDE_WRITE_TOOLS, FILE_EDITOR)):
        denied.append("Edit")
        item.changes.append("a hook keeps file_editor to reading")
    elif FILE_EDITOR in tools:
        denied += [tool for tool in ("Read", "Write") if tool in disallowed]
    hooks = [rule_hook(bundle, "deny", denied)] if denied else []
    if shell and not {"Bash", TERMINAL} & set(given):
        hooks.append(rule_hook(bundle, "only", shell))
        item.changes.append(f"a hook keeps terminal to {', '.join(shell)}")
    return [hook for hook in hooks if hook]


def _tool_list(document: MarkdownFile, key: str) -> list[str]:
    return re.findall(r"[^\s,()]+(?:\([^()]*\))?", ",".join(document.names(key)))


def _take_own_hooks(bundle: Bundle, item: Item, document: MarkdownFile) -> list[Hook]:
    if not document.fields.get("hooks"):
        return []
    hooks = []
    for each in read_hook_table(bundle, item.source, document.fields.pop("hooks")):
        if isinstance(each.content, Hook):
            hooks.append(each.content)
            bundle.items.remove(each)  # it is the agent's, not the whole set-up's
            item.changes += (
                f"{each.source.partition('#')[2]}: {change}" for change in each.changes
            )
            item.failed |= each.failed
    return hooks


def _convert_model(bundle: Bundle, item: Item, document: MarkdownFile) -> None:
    model = document.text("model")
    if model not in ("", "inherit") and (bundle.dialect or model in _CLAUDE_MODELS):
        document.fields["model"] = "inherit"
        item.changes.append(f"uses its parent's model, as OpenHands has no profile named {model}")
    elif not model:
        document.fields.pop("model", None)


def _convert_skills(bundle: Bundle, item: Item, document: MarkdownFile) -> None:
    """Keep only the skills that OpenHands can find, since it drops an agent that names another."""
    skills = {each.name: (each, files) for each, files in bundle.contents(Files) if each.name}
    kept = []
    for given in document.names("skills"):
        name = given if given in skills else slug(given.rpartition(":")[2])
        if name in skills and bundle.for_plugin:  # OpenHands never looks among a plugin's skills
            skill, files = skills[name]
            if skill.undecodable:
                raise Undecodable(skill.undecodable)
            document.body += f"\n\n{files.document.body}"
            item.changes.append(f"the skill {given} is in its prompt")
        elif name in skills:
            kept.append(name)
        else:
            item.changes.append(f"does without the skill {given}, which is not in this set-up")
    if kept != document.names("skills"):
        document.fields["skills"] = kept


def _convert_other_fields(item: Item, document: MarkdownFile) -> None:
    if turns := as_int(document.fields.get("maxTurns")):
        del document.fields["maxTurns"]
        document.fields["max_iteration_per_run"] = turns
    for key in ("disallowedTools", "readonly"):
        document.fields.pop(key, None)
    item.note_unread(key for key in document.fields if key not in _READ_BY_OPENHANDS)
    document.fields = {
        key: value for key, value in document.fields.items() if key in _READ_BY_OPENHANDS
    }
