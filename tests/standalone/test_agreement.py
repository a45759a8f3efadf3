"""The scripts keep their own tool names, patch patterns and shell splitting. These tests run them
and Handrail's shared code on the same cases."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.shell.parser import Script
from handrail.shell.programs import PROJECT_RUNNERS, WRAPPERS
from handrail.standalone import claude_hook, cursor_hook, tool_rules
from handrail.toolcalls import classify, names

PAYLOADS = sorted((Path(__file__).parents[1] / "cases/payloads").glob("pre_tool_use.*.json"))
GUARD_TEMPLATE = Path(claude_hook.__file__).with_name("templates") / "guard.py"
CLAUDE_KINDS = {
    "Bash": "command",
    **dict.fromkeys(("Read", "LS", "Glob", "Grep"), "read"),
    **dict.fromkeys(("Write", "Edit"), "write"),
}
PATCH_HEADERS = ["Add File", "Update File", "Delete File", "Update File: a\n*** Move to"]


def call(tool, **arguments):
    return {
        "event_type": "PreToolUse",
        "working_dir": "/p",
        "tool_name": tool,
        "tool_input": arguments,
    }


def patch_call(header, path):
    return call(names.APPLY_PATCH, patch=f"*** Begin Patch\n*** {header}: {path}\n*** End Patch")


def classified_paths(payload):
    paths = (os.path.join(payload["working_dir"], path) for _, path in classify(payload).files)
    return set(map(os.path.normpath, paths))


def adapter_paths(payload):
    return {sent["tool_input"]["file_path"] for sent in claude_hook.payloads(payload, "*")}


def parsed_commands(line):
    script, commands = Script(line), []
    pending = [script.root]
    while pending:
        node = pending.pop()
        pending += reversed(node.named_children)
        if node.type == "command":
            words = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            commands.append(" ".join(shlex.split(script.text(word))[0] for word in words))
    return commands


def test_the_adapters_tool_names_are_the_shared_ones():
    for key, (claude_name, _) in claude_hook.TOOLS.items():
        tool = key.split()[0]
        assert tool in (*names.BUILT_IN_TOOLS, *names.OPTIONAL_TOOLS)
        assert claude_name in names.CLAUDE_TOOLS
        if tool in names.BUILT_IN_TOOLS:
            assert names.CLAUDE_TOOLS[claude_name] == tool
    for one, other in (*tool_rules.TOOL_ALIASES.items(), *cursor_hook.TOOLS.items()):
        if "Shell" not in (one, other):  # Cursor's name for Bash
            assert names.CLAUDE_TOOLS[one] == names.CLAUDE_TOOLS[other]


@pytest.mark.parametrize("path", PAYLOADS, ids=lambda path: path.stem)
def test_the_adapter_and_the_classifier_agree_on_captured_calls(path):
    payload = json.loads(path.read_text())
    classified, sent = classify(payload), claude_hook.payloads(payload, "*")
    tools = {each["tool_name"] for each in sent}
    kinds = {"mcp" if "mcp__" in tool else CLAUDE_KINDS.get(tool, "other") for tool in tools}
    assert kinds == {classified.kind}
    if classified.kind == "command":
        assert sent[0]["tool_input"]["command"] == classified.command
    if tools <= {"Read", "Write", "Edit"}:
        assert adapter_paths(payload) == classified_paths(payload)


@pytest.mark.parametrize("header", PATCH_HEADERS)
@pytest.mark.parametrize("path", ["b.py", "a b/é: c.py", " padded.py \r", "/etc/x", "../up"])
def test_the_adapter_finds_the_same_files_in_a_patch(header, path):
    payload = patch_call(header, path)
    assert os.path.normpath(os.path.join("/p", path.strip())) in adapter_paths(payload)
    assert adapter_paths(payload) == classified_paths(payload)


@pytest.mark.parametrize("header", PATCH_HEADERS)
@pytest.mark.parametrize("path", [".env", " .env \r", "a.txt"])
def test_the_guard_template_finds_the_same_files_in_a_patch(project, header, path):
    payload = patch_call(header, path)
    command = [sys.executable, "-I", "-S", GUARD_TEMPLATE]
    done = subprocess.run(command, input=json.dumps(payload), cwd=project, text=True)
    assert done.returncode == (2 if "/p/.env" in classified_paths(payload) else 0)


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "a; b && c || d | e & f",
        "(cd a && make)\nls",
        "echo 'a; b' \"c | d\" e\\ f",
        "ls # it's; rm x",
        "git \\\n  push",
        "a | b | c\nd",
    ],
)
def test_rules_split_a_line_as_the_parser_does(line):
    assert tool_rules.commands(line) == parsed_commands(line)


@pytest.mark.parametrize(
    "line",
    [
        "if git push; then :; fi",
        "for x in a; do git push; done",
        "while ! git push; do :; done",
        "{ A=1 git 'push'; }",
        'echo "$(git push)"',
        "echo `git push`",
        "diff <(git push) a",
        "git push 2>&1 >log",
        "cat <<EOF > a\nit's\nEOF\ngit push",
    ],
)
def test_a_deny_rule_sees_the_nested_command_that_the_parser_sees(line):
    assert "git push" in parsed_commands(line)
    assert "git push" in tool_rules.candidates(line)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_deny_rule_sees_through_every_wrapper(wrapper):
    options, operands = WRAPPERS[wrapper]
    words = [wrapper, *(f"{option} x" for option in options.split()), *["5"] * operands]
    assert "git push" in tool_rules.candidates(" ".join([*words, "git push"]))


@pytest.mark.parametrize("runner", PROJECT_RUNNERS)
def test_a_deny_rule_sees_through_every_project_runner(runner):
    assert "git push" in tool_rules.candidates(f"{runner} {PROJECT_RUNNERS[runner][0]} git push")
