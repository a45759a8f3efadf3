"""No call leaves the content of a secret file in the log."""

import json
import subprocess
from pathlib import Path

import pytest

from handrail.record import events, tool_events
from handrail.record.log import log_path
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import command, logged, payload

VALUE = "plainvalue"  # has no label and no shape that redaction would know
WITHHELD = {"retention": "metadata", "included": False}


@pytest.fixture
def project(tmp_path, home):
    root = tmp_path / "project"
    for name in (".env", ".netrc", ".pgpass", "conf/.env", "conf/prod.env", "my conf/secrets.yaml"):
        write(root, {name: f"FIRST={VALUE}\nSECOND={VALUE}\n"})
    write(home, {".aws/credentials": VALUE})
    write(home, {".ssh/deploy": VALUE})
    write(root, {".env.example": "FIRST=\n"})
    write(root, {"src/app.js": "// FIRST, credentials\nprocess.env.FIRST\n"})
    (root / "link").symlink_to(".env")
    return root


def record(sent):
    Recorder("c7", "/srv/demo", harness="openhands").record(sent)
    return logged()[-1]


def run(text, project):
    """Run a command, and return its output and the event for its result."""
    done = subprocess.run(["bash", "-c", text], cwd=project, capture_output=True, text=True)
    sent = command(text, done.stdout + done.stderr, working_dir=str(project))
    sent["tool_response"] |= {"exit_code": done.returncode, "is_error": done.returncode != 0}
    return done.stdout + done.stderr, record(sent)


@pytest.mark.parametrize(
    "text",
    [
        *("cat .env", "head -1 .netrc", "tail -n1 ./.pgpass", "grep FIRST .env", "cat link"),
        *("set -a; source .env; env", ". .env && echo $FIRST", "cat<.env", "tee <.env"),
        *('echo "$(<.env)"', "echo `cat .env`", "cat .env missing", "cat '.env' | sort"),
        *("cd conf && cat .env", "cd conf; cat *", "cat .env*", "cat conf/*", "cat .en?"),
        *("cat .{env,netrc}", "cat ~/.aws/credentials", "cd ~/.ssh && cat deploy", "cat my*/*"),
        *("F=.env; cat $F", "for f in .env; do cat $f; done", "ls .env | xargs cat"),
        *("cp .env copy; cat copy", "dd if=.env", "sh -c 'cat .env'", "grep -rh FIRST ."),
        *("find conf -type f -exec cat {} +", "cat 'my conf/secrets.yaml'", "cat .env 2>&1"),
        "awk 'BEGIN { getline line < \".env\"; print line }'",
        "cat > notes <<EOF\nhello\nEOF\ncat .env",
        "git init -q && git add .env && git show :.env",
        "git init -q && git add -N .env && git diff -- .env",
    ],
)
def test_the_output_of_a_command_that_reads_a_secret_file_is_withheld(text, project):
    output, event = run(text, project)
    assert VALUE in output
    assert VALUE not in Path(log_path()).read_text()
    assert (event["content"], event["command"]["command"]) == (WITHHELD, text)


@pytest.mark.parametrize(
    "text",
    [
        *("grep -r FIRST .", "grep -rn -A1 FIRST", "grep -rn --color=always FIRST ."),
        "git init -q && git add -A && git diff --cached",
        "git init -q && git add -A && git diff --cached --color",
        "git init -q && git add -A && git grep FIRST $(git write-tree)",
    ],
)
def test_a_search_or_a_diff_keeps_the_lines_of_other_files(text, project):
    output, event = run(text, project)
    assert VALUE in output
    assert VALUE not in Path(log_path()).read_text()
    assert ", credentials" in event["command"]["output"]


@pytest.mark.parametrize(
    "text",
    [
        *("ls -la .env", "ls -a . conf", "cat .env.example", "test -f .env && echo there"),
        *("cp .env.example .env && echo done", "echo .env >> .gitignore; cat .gitignore"),
        *("grep -rn process.env src", "grep -r credentials src", "cat src/*", "wc -l .env"),
        "grep -r --exclude=.env FIRST src",
        "cat > README <<EOF\nFill in .env first.\nEOF\necho done",
    ],
)
def test_other_output_is_kept(text, project):
    output, event = run(text, project)
    assert event["command"]["output"] == output


def test_a_command_that_is_left_running_is_withheld_until_it_ends():
    def output(text, exit_code, **arguments):
        sent = command(text, VALUE)
        sent["tool_input"] |= arguments
        sent["tool_response"]["exit_code"] = exit_code
        return record(sent)["command"].get("output")

    assert [output("make", -1), output("", 0)] == [VALUE, VALUE]
    assert output("sleep 60; cat .env", -1) is None
    assert [output("", -1), output("y", -1, is_input=True), output("", 0)] == [None] * 3
    assert output("make", 0) == VALUE


@pytest.mark.parametrize("text", ["cat .env", ""])
def test_a_call_that_is_read_from_a_transcript_is_withheld_too(text):
    sent = command(text, VALUE)
    del sent["session_id"]  # so nothing says which command an empty one waits for
    assert VALUE not in json.dumps(tool_events.completed(sent))


def test_the_grep_tool_keeps_the_lines_of_other_files():
    sent = payload("post_tool_use.grep")
    found = f"conf/.env\n  1: A={VALUE}\n  2: B={VALUE}\napp.py\n  1: A = 1"
    sent["tool_response"]["content"] = [{"type": "text", "text": found}]
    result = record(sent)["gen_ai"]["tool"]["call"]["result"]
    assert result == "conf/.env\n[REDACTED]\n[REDACTED]\napp.py\n  1: A = 1"


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "prod.env"},
        {"paths": ["a.txt", "/srv/demo/.netrc"]},
        {"target": {"uri": "file:///srv/demo/.env"}},
        {"command": "cat .env"},
        {"path": ".env", "content": f"A={VALUE}"},
    ],
)
@pytest.mark.parametrize("name", ["mcp", "mcp_failed"])
def test_an_mcp_call_on_a_secret_file_leaves_no_content(name, arguments):
    before, after = payload("pre_tool_use.mcp"), payload(f"post_tool_use.{name}")
    before["tool_input"]["data"] = after["tool_input"]["data"] = arguments
    after["tool_response"]["content"] = [{"type": "text", "text": VALUE}]
    record(before)
    assert record(after)["content"] == WITHHELD
    assert VALUE not in Path(log_path()).read_text()


def test_a_reason_that_quotes_part_of_a_command_keeps_no_secret():
    reason = "Handrail guard, rule credentials: `echo {}` would change the credentials in .env."
    denial = events.denied(command(f"echo {VALUE} > .env"), {"reason": reason.format(VALUE)})
    Recorder("c7", "/srv/demo").write(denial)
    assert logged()[0]["message"] == reason.format("[REDACTED]")
    assert VALUE not in Path(log_path()).read_text()
