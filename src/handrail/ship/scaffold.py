"""`handrail init` and `handrail new`: create starter files that work as they are."""

import sys
from collections.abc import Sequence
from pathlib import Path

from handrail import standalone
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.skills.instructions import INSTRUCTION_FILES
from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.edits import File, Plan
from handrail.errors import HandrailError
from handrail.guard import PROJECT_POLICY, policy_files, user_policy
from handrail.ship import report, verify
from handrail.ship.bundle import Json, package_name, raise_if_any
from handrail.ship.hook_commands import PROJECT_ADAPTERS
from handrail.ship.markdown import MarkdownFile
from handrail.ship.parts import HOOKS, Part, Parts, Target, Tree, hook_part, json_file, text_file
from handrail.ship.reading.discovery import DIALECT_NAMES
from handrail.ship.reading.skills import plain_globs
from handrail.ship.report import Outcome
from handrail.toolcalls.names import FILE_EDITOR, TERMINAL

KINDS = ("skill", "rule", "microagent", "agent", "command", "hook", "plugin")
# The events of each hook template, with their timeouts.
TEMPLATES = {
    "context": {"UserPromptSubmit": 10},
    "guard": {"PreToolUse": 10},
    "gate": {"SessionStart": 60, "UserPromptSubmit": 10, "Stop": 600},
}
_POLICY = "version: 1\npreset: standard\n"
_INSTRUCTIONS = """\
# Working in this project

The agent reads this file at the start of every session, so keep it short.

- What the project is, in a sentence.
- How to build it and run its tests.
- Conventions that the code does not make obvious.
"""


def init(root: Path, plan: Plan | None = None) -> Outcome:
    """Add an AGENTS.md, a policy and a guard hook to `plan`, leaving whatever already exists."""
    tree = Tree(Target(root), plan)
    notes: list[str] = []
    if not tree.get(Part("AGENTS.md")):
        tree.set(Part("AGENTS.md"), text_file(_INSTRUCTIONS))
    if not set(policy_files(str(root))) - {user_policy()}:
        tree.set(Part(PROJECT_POLICY), text_file(_POLICY))
    guard = _hook_parts("guard", "guard")
    if not (root / HOOKS).exists() and not any(map(tree.get, guard)):
        notes += report.hidden_hooks_note(root)
        _create(tree, guard)
    if "handrail-hook" not in tree.text(HOOKS):
        notes.append("OpenHands obeys the policy once you have run `handrail hooks install`.")
    for dialect, title in DIALECT_NAMES.items():
        if (root / f".{dialect}").is_dir():
            notes.append(f"`handrail convert --from {dialect}` brings over the {title} set-up.")
    notes.append("Next: fill in AGENTS.md, then try `handrail check` and `handrail test`.")
    return Outcome(tree.plan, notes=notes)


def new(
    root: Path,
    kind: str,
    name: str,
    *,
    description: str | None = None,
    paths: Sequence[str] = (),
    triggers: Sequence[str] = (),
    template: str | None = None,
    evals: bool = False,
) -> Outcome:
    name, tree = package_name(name), Tree(Target(root))
    notes: list[str] = []
    owners = {"paths": "rule", "trigger": "microagent", "template": "hook", "evals": "skill"}
    for option, given in zip(owners, (paths, triggers, template, evals), strict=True):
        if given and kind != owners[option]:
            raise HandrailError(f"--{option} is only for a {owners[option]}")
    description = (description or "").strip()
    if len(description) > MAX_DESCRIPTION:
        raise HandrailError(f"--description is past the limit of {MAX_DESCRIPTION:,} characters")
    if kind == "hook":
        parts = _hook_parts(name, template or (name if name in TEMPLATES else "guard"))
        notes += report.hidden_hooks_note(root)
    elif evals and tree.get(Part(f".agents/skills/{name}/SKILL.md")):
        parts = {}  # an existing skill gets only the cases
    elif kind == "plugin":
        parts = _plugin_parts(name, description)
        notes = ["Handrail and the OpenHands SDK load it from here; the OpenHands CLI does not."]
    else:
        extra = {"paths": plain_globs(paths), "triggers": list(triggers)}
        path, document = _markdown_template(kind, name, description)
        if path.removeprefix("skills/") in INSTRUCTION_FILES:
            raise HandrailError(f"OpenHands takes {name}.md for instructions: choose another name")
        document.fields |= {key: value for key, value in extra.items() if value}
        for other in (f".agents/skills/{name}.md", f".agents/skills/{name}/SKILL.md"):
            if kind != "agent" and tree.get(Part(other)):
                raise HandrailError(f"{other} already exists")
        parts = {Part(f".agents/{path}"): document.file()}
        trial = verify.load_parts(parts)
        errors = trial.errors(trial.cli) | trial.errors(trial.sdk)
        raise_if_any(f"OpenHands would not load this {kind}", list(errors.values()))
    if evals:
        parts[Part(f".agents/skills/{name}/evals/evals.json")] = _cases(name)
        notes.append(f"Fill in the cases, then: handrail eval .agents/skills/{name} --out DIR")
    _create(tree, parts)
    return Outcome(tree.plan, notes=notes)


def _create(tree: Tree, parts: Parts) -> None:
    for part, file in parts.items():
        if tree.get(part):
            raise HandrailError(f"{part} already exists")
        tree.set(part, file)


def _markdown_template(kind: str, name: str, description: str) -> tuple[str, MarkdownFile]:
    topic = name.replace("-", " ")
    folder, flat = f"skills/{name}/SKILL.md", f"skills/{name}.md"
    templates: dict[str, tuple[str, str, Json, str]] = {
        "skill": (
            folder,
            f"How this project handles {topic}. Use when a task involves {topic}.",
            {},
            "List the steps in order. Long material goes in references/, programs in scripts/.",
        ),
        "rule": (flat, "", {}, "- State each rule, and its reason."),
        "microagent": (
            flat,
            f"What to know about {topic}.",
            {"triggers": list(dict.fromkeys((name, topic)))},
            "This is added to a message that mentions one of the triggers.",
        ),
        "command": (
            folder,
            f"Runs the {topic} routine.",
            {"triggers": [f"/{name}"]},
            f"Say what to do when the user types /{name}, using the words that follow it.",
        ),
        "agent": (
            f"agents/{name}.md",
            f"Delegate {topic} work to this agent.",
            {"tools": [TERMINAL, FILE_EDITOR]},
            "Say what this agent does, what it must leave alone, and what it reports back.",
        ),
    }
    path, default_description, fields, body = templates[kind]
    fields = {"name": name, "description": description or default_description, **fields}
    fields = {key: value for key, value in fields.items() if value}
    return path, MarkdownFile(fields, f"# {topic.capitalize()}\n\n{body}")


def _cases(name: str) -> File:
    topic = name.replace("-", " ")
    checked = {
        "id": 1,
        "prompt": f"Write down how this project handles {topic}, in NOTES.md.",
        "expected_output": "NOTES.md lists the steps.",
        "files": [],
        "verify": "test -s NOTES.md",
    }
    judged = {
        "id": 2,
        "prompt": f"I am new here. What should I know about {topic}?",
        "expected_output": "An answer that is specific to this project.",
        "assertions": ["The answer lists the steps in order"],
    }
    return json_file({"skill_name": name, "evals": [checked, judged]})


def _plugin_parts(name: str, description: str) -> Parts:
    summary = description or f"The {name} plugin."
    path, skill = _markdown_template("skill", name, description)
    files = {
        MANIFESTS[0]: json_file({"name": name, "version": "0.1.0", "description": summary}),
        "README.md": text_file(f"# {name}\n\n{summary}\n"),
        path: skill.file(),
    }
    return {Part(f".agents/plugins/{name}/{path}"): file for path, file in files.items()}


def _hook_parts(name: str, template: str) -> Parts:
    # A `json.py` or `random.py` would shadow Python's own module, and break every hook beside it.
    stem = f"{name}-hook" if name in sys.stdlib_module_names else name
    script = f"{PROJECT_ADAPTERS}/{stem}.py"
    source = Path(standalone.__file__).with_name("templates") / template
    parts = {
        Part(script): File(source.with_suffix(".py").read_bytes(), 0o755),
        Part(f".handrail/tests/{name}.yaml"): File(source.with_suffix(".yaml").read_bytes()),
    }
    for event, timeout in TEMPLATES[template].items():
        entry = {"type": "command", "command": f"python3 {script}", "timeout": timeout}
        parts |= hook_part(HOOKS, event, {"matcher": "*", "hooks": [entry]})
    return parts
