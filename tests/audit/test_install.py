import json
import re
import resource
import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handrail.audit.install import hooks_file
from handrail.audit.install.hooks_file import Command, parse_command
from handrail.audit.install.status import check_status
from handrail.config.hooks.table import EVENTS
from handrail.edits import apply
from handrail.errors import HandrailError
from tests.support.files import write
from tests.support.recording import actions, command, hook, logged

FILE = ".openhands/hooks.json"
THEIRS = {"matcher": "terminal", "note": 1, "hooks": [{"command": "./lint.sh", "timout": 5}]}


def install(project, level="project", skipped=(), **options):
    apply(hooks_file.plan_install(level, project, Command("", **options), skipped))


def uninstall(project):
    apply(hooks_file.plan_uninstall("project", project))


def read(project):
    return json.loads((project / FILE).read_text())


def run(project, event, **keywords):
    """Run an installed hook as OpenHands does, and return its answer."""
    line = read(project)[event][0]["hooks"][0]["command"]
    sent = json.dumps(command("ls")).encode()
    shell = ["/bin/sh", "-c", line]
    done = subprocess.run(
        shell, cwd=project, input=sent, capture_output=True, check=True, **keywords
    )
    return json.loads(done.stdout)


def test_all_six_events_are_registered_fit_to_commit(handrail, project):
    result = handrail("hooks", "install", "--harness", "Open-Hands")
    assert "needs a new one" in result.stdout
    assert "--skip-event SessionEnd" in result.stdout
    hooks = {event: group["hooks"][0] for event, [group] in read(project).items()}
    assert list(hooks) == list(EVENTS)
    assert [each["timeout"] for each in hooks.values()] == [10, 30, 10, 10, 45, 45]
    assert not any("async" in each for each in hooks.values())
    assert not re.search(r"""[ ='"]/\w""", (project / FILE).read_text())  # no absolute path
    assert logged() == []
    assert run(project, "pre_tool_use") == {}
    assert actions(logged()) == ["tool.invoked"]
    assert handrail("hooks", "status").returncode == 0
    assert handrail("hooks", "uninstall").returncode == 0
    assert list(project.iterdir()) == []


def test_a_model_name_is_not_a_harness_and_a_dry_run_writes_nothing(handrail, project):
    assert handrail("hooks", "install", "--harness", "openhands-lm").returncode == 2
    assert '+  "stop"' in handrail("hooks", "install", "--dry-run").stdout
    assert list(project.iterdir()) == []


def test_without_handrail_it_allows_unless_required(project):
    install(project)
    assert run(project, "pre_tool_use", env={"PATH": "/nowhere"}) == {}
    install(project, required=True)
    assert run(project, "pre_tool_use", env={"PATH": "/nowhere"})["decision"] == "deny"
    assert run(project, "stop", env={"PATH": "/nowhere"}) == {}
    assert run(project, "pre_tool_use") == {}


def test_a_log_path_stays_text_and_portable(handrail, project, home):
    log = home / "it's $(touch x) é" / "a.jsonl"
    handrail("hooks", "install", "--log", log)
    assert str(home) not in (project / FILE).read_text()
    run(project, "pre_tool_use")
    assert len(logged(log=log)) == 1
    found = check_status(None, project)
    assert (found.log_path, "--log" in found.notes[0]) == (str(log), True)


def test_it_merges_inside_the_wrapper_under_each_spelling(project):
    document = {"$schema": "x", "hooks": {"PreToolUse": [THEIRS], "sessionEnd": []}}
    write(project, {FILE: json.dumps(document, indent="\t")})
    install(project, log="old.jsonl")
    install(project)
    merged = read(project)
    assert list(merged) == ["$schema", "hooks"]
    assert [len(groups) for groups in merged["hooks"].values()] == [2, 1, 1, 1, 1, 1]
    assert merged["hooks"]["PreToolUse"][0] == THEIRS
    assert (project / FILE).read_text() == json.dumps(merged, indent="\t")
    assert "old.jsonl" not in (project / FILE).read_text()
    assert not hooks_file.plan_install("project", project, Command(""))


def test_uninstalling_removes_only_ours(project):
    ours = {"command": str(Command("stop"))}
    lookalikes = [
        {"name": "handrail-recorder", "command": "echo handrail-hook --platform openhands stop"},
        {"command": "handrail-hook --platform openhands stop; ./notify.sh"},
    ]
    write(project, {FILE: {"stop": [{"hooks": [ours, *lookalikes]}, {"hooks": []}]}})
    uninstall(project)
    assert read(project) == {"stop": [{"hooks": lookalikes}, {"hooks": []}]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"stop": [],}', "JSON"),
        ('{"PreCompact": []}', "PreCompact"),
        ('{"Stop": [], "stop": []}', "same event"),
        ('{"stop": {}}', "list"),
        ('{"stop": [{"hooks": [{"command": "x", "timeout": 1.5}]}]}', "timeout"),
        ("\ufeff{}", "byte"),
        (" \n", "empty"),
    ],
)
def test_a_file_that_openhands_rejects_is_refused_untouched(project, content, cause):
    write(project, {FILE: content})
    with pytest.raises(HandrailError, match=cause):
        install(project)
    assert (project / FILE).read_text() == content
    assert check_status(None, project).state == "inert"


hooks = st.fixed_dictionaries(
    {"command": st.sampled_from(["./a.sh", "échò", "handrail-hook --help"])},
    optional={"timeout": st.integers(1, 99), "async": st.booleans(), "extra": st.floats(0, 1)},
)
groups = st.fixed_dictionaries(
    {},
    optional={"matcher": st.sampled_from(["*", "terminal"]), "hooks": st.lists(hooks, max_size=2)},
)


@st.composite
def documents(draw):
    table = {}
    for snake in draw(st.lists(st.sampled_from(list(EVENTS)), unique=True)):
        pascal = EVENTS[snake]
        key = draw(st.sampled_from([snake, pascal, pascal[0].lower() + pascal[1:]]))
        table[key] = draw(st.lists(groups, max_size=2))
    return draw(st.sampled_from([table, {"hooks": table}, {"a": None, "hooks": table, "stop": 1}]))


@given(documents(), st.sampled_from([None, 2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
@example({}, 2, "\n")
@example({"hooks": {}}, 2, "\n")
@example({"Stop": []}, 4, "\n")
def test_install_then_uninstall_leaves_any_valid_file_as_it_was(project, document, indent, newline):
    text = json.dumps(document, indent=indent, ensure_ascii=False) + "\n"
    original = text.replace("\n", newline).encode()
    write(project, {FILE: original})
    install(project, required=True)
    install(project)
    assert (project / FILE).read_text().count("--platform openhands") == 6
    uninstall(project)
    assert (project / FILE).read_bytes() == original


@pytest.mark.parametrize("plugin", ["", "user", "project"])
@given(st.text("a é\n\t'\"\\$;|&<>#()-", min_size=1), st.booleans())
def test_every_command_that_we_write_is_recognised(plugin, log, required):
    written = Command("pre-tool", "/opt/my tools/handrail-hook", log, required, plugin)
    assert parse_command(str(written)) == written


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda groups: groups.clear(), "PreToolUse"),
        (lambda groups: groups[0].update(matcher="terminal"), "matcher"),
        (lambda groups: groups[0]["hooks"][0].update({"async": True}), "async"),
    ],
)
def test_status_tells_a_partial_install(project, damage, said):
    install(project)
    document = read(project)
    damage(document["pre_tool_use"])
    write(project, {FILE: document})
    found = check_status(None, project)
    assert (found.state, found.installed) == ("partial", False)
    assert said in str([found.message, found.problems])


def test_session_end_may_be_skipped(handrail, project):
    result = handrail("hooks", "install", "--skip-event", "session-end")
    assert "session_end" not in read(project)
    assert "traceback" not in result.stdout
    assert check_status(None, project).installed


def test_status_tells_a_shadowed_install(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OH_PERSISTENCE_DIR", str(tmp_path / "oh"))
    install(project, "user")
    assert (tmp_path / "oh/hooks.json").exists()
    assert check_status(None, project).state == "working"
    write(project, {FILE: {}})
    assert check_status(None, project).state == "shadowed"


def test_status_tells_an_inert_install(project, monkeypatch):
    install(project)
    write(project, {"bin/handrail-hook": "#!/bin/sh\nexit 2\n"})
    monkeypatch.setenv("PATH", "/nowhere")
    assert "cannot find" in check_status(None, project).message
    monkeypatch.setenv("PATH", str(project / "bin"))
    assert check_status(None, project).state == "inert"
    assert run(project, "pre_tool_use") == {}


def test_status_runs_no_program_that_a_project_names(project):
    write(project, {"bin/handrail-hook": "#!/bin/sh\ntouch ran\n"})
    install(project, program=str(project / "bin/handrail-hook"))
    assert check_status(None, project).state == "inert"
    assert not (project / "ran").exists()


def test_status_shows_trouble_and_broken_settings(handrail, project, home):
    install(project)
    hook(b"garbage", subcommand="stop")
    Path(home, ".handrail/logs/runtime.jsonl").mkdir(parents=True)
    assert hook(command("ls")) == {}
    write(project, {".handrail/policy.yaml": "preset: nonsense\n"})
    found = json.loads(handrail("hooks", "status", "--format", "json").stdout)
    assert [incident["kind"] for incident in found["trouble"]] == ["input", "log"]
    assert "cannot be written" in found["message"]
    assert "policy.yaml" in found["problems"][0]
    assert "trouble" not in handrail("hooks", "status", "--clear").stdout.replace(str(project), "")


def test_status_tells_a_log_whose_lock_is_unusable(project, home):
    install(project)
    Path(home, ".handrail/logs/runtime.jsonl.lock").mkdir(parents=True)
    found = check_status(None, project)
    assert (found.state, "runtime.jsonl.lock" in found.message) == ("inert", True)


def test_a_failed_install_does_not_say_installed(project):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    arguments = ["env", "PYTHONDONTWRITEBYTECODE=1", "handrail", "hooks", "install"]
    done = subprocess.run(arguments, cwd=project, capture_output=True, preexec_fn=fill_disk)
    assert (done.returncode, done.stdout) == (2, b"")


def test_inventory_reports_both_scopes(handrail, project, home):
    skill = "---\nname: deploy\ndescription: Ship it.\n---\nSteps.\n"
    server = {"command": "tickets", "args": ["--token", "hunter2x"], "env": {"A": "hunter2x"}}
    write(project, {".agents/skills/deploy/SKILL.md": skill})
    write(home, {".agents/skills/deploy/SKILL.md": skill, FILE: {"stop": [THEIRS]}})
    write(home, {".openhands/mcp.json": {"mcpServers": {"tickets": server}}})
    install(project)
    hook(command("ls"))
    output = handrail("inventory", "--format", "json").stdout
    report = json.loads(output)
    assert report["harnesses"][0]["telemetry_status"] == "enabled"
    assert report["last_event_observed"] == logged()[0]["timestamp"]
    for kind, others in {"hooks": {("plugin", 3)}, "skills": set()}.items():
        scopes = {(row["scope"], len(row["loaded_by"])) for row in report[kind]}
        assert scopes == {("project", 5), ("user", 0), *others}
    assert report["mcp_servers"][0]["loaded_by"] == ["handrail", "openhands-cli"]
    assert "hunter2x" not in output
    assert "tickets --token [REDACTED]" in handrail("inventory").stdout
