"""What a command can and cannot do."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from handrail.agent.tools.base import ToolError
from tests.support.agent import eventually, hooks_file
from tests.support.files import write

pytestmark = pytest.mark.usefixtures("backend")
PYTHON = f"{sys.executable} -IS"
COMMIT = "git -c user.name=A -c user.email=a@example.com commit -q"
SECRET = "made-up-secret"
TOOLS = {
    "pytest -q": {"test_a.py": "def test_a(tmp_path):\n    (tmp_path / 'a').touch()\n"},
    "npm test": {"package.json": {"scripts": {"test": "node -e 1"}}},
    "cargo build": {"Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\n', "src/lib.rs": ""},
    "uv run python -V": {"pyproject.toml": '[project]\nname = "a"\nversion = "1"\n'},
}


def sh(folder, script):
    done = subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    return done.stdout.decode()


def connects(family, address):
    code = f"import _socket as s; s.socket(s.{family}).connect({address!r})"
    return f'{PYTHON} -c "{code}"'


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield connects("AF_INET", server.getsockname())


def test_it_writes_only_the_project_and_private_folders(start, project, home, backend):
    (project / "link").symlink_to(write(home, {"notes": "mine\n"}))
    agent = start()
    private = Path(agent.says("echo a > new && mkdir d && mv new d && mktemp"))
    for attempt in (
        "echo >> ~/notes",
        "touch ../new",
        "touch link/new",
        "rm ~/notes",
        "ln ~/notes",
    ):
        assert not agent.works(attempt), attempt
    assert 'escalate="outside"' in agent.call("touch ~/new").note
    assert "sandbox" in agent.call("touch ~/new 2>&1 | tail").note
    assert agent.call("false").note == "[Exit code 1]"
    name = f"/tmp/handrail-test-{os.urandom(6).hex()}"
    assert agent.works(f"echo a > {name}") == (backend == "bubblewrap")
    assert agent.says("cat ~/notes d/new") == "mine\na"
    agent.close()
    assert not private.exists() and not os.path.exists(name)


def test_credentials_are_hidden_but_its_own_output_is_not(start, home):
    stores = [".ssh/id_rsa", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", "other/.env"]
    stores += [".handrail/conversations/two/events.jsonl", ".cargo/credentials.toml"]
    write(home, dict.fromkeys(stores, SECRET))
    agent = start()
    for name in stores:
        output = agent.call(f"cat ~/{name}")
        assert SECRET not in output.text and "sandbox" in output.note, name
    assert not agent.works(f"grep -q PATH= /proc/{os.getpid()}/environ")
    agent.says("seq 30000")
    assert agent.says(f"cat {agent.output}/* | wc -l") == "30000"
    assert not agent.works(f"touch {agent.output}/new")


def test_the_network_is_off_but_for_its_own_servers(start, listener, home, monkeypatch):
    own = (
        "import socket as s; server = s.create_server(('', 0)); "
        "s.create_connection(('localhost', server.getsockname()[1])).send(b'hi'); "
        "print(server.accept()[0].recv(2))"
    )
    monkeypatch.chdir(home)  # a socket's path must be short
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home / "a"))
    with socket.socket(socket.AF_UNIX) as ssh, socket.socket(type=socket.SOCK_DGRAM) as udp:
        ssh.bind("a")
        ssh.listen()
        udp.bind(("127.0.0.1", 0))
        agent, online = start(), start(network=True)
        assert agent.says(f'{PYTHON} -c "{own}"') == "b'hi'"
        assert 'escalate="network"' in agent.call(listener).note
        agent.call(f"echo a > /dev/udp/127.0.0.1/{udp.getsockname()[1]}")
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
        assert online.works(listener)
        assert not online.works(f"cd; {connects('AF_UNIX', 'a')}")


def test_one_command_leaves_only_with_approval(start, listener, home, project):
    agent, outside = start(), {"escalate": "outside", "reason": "to install"}
    agent.says("mkdir sub; cd sub; export SET=inside; kept=yes")
    with pytest.raises(ToolError, match="needs the user's approval"):
        agent.call("touch ~/new", **outside)
    assert agent.says("touch ~/new; echo $PWD $SET", approve=True, **outside) == f"{project}/sub"
    online = {"escalate": "network", "reason": "to fetch", "approve": True}
    assert agent.says(f"{listener} && ! rm -f ~/new 2>&- && echo $SET", **online) == "inside"
    assert agent.call("cat", timeout=0.2, approve=True, **outside).running
    with pytest.raises(ToolError, match="needs the user's approval"):
        agent.call("typed", is_input=True)
    agent.call("C-c", is_input=True, timeout=30)
    assert agent.says(f"! {listener} 2>&- && ! rm -f ~/new 2>&- && echo $kept") == "yes"


def test_what_runs_outside_later_stays_as_it_was(start, project):
    files = {
        **hooks_file(Stop="python3 tools/check.py"),
        "tools/check.py": "import json, helper\n",
        "tools/helper.py": "",
        "tools/other.py": "",
        "githooks/pre-push": "#!/bin/sh\nsh scripts/lint.sh\n",
        "scripts/lint.sh": "true\n",
    }
    sh(write(project, files), "git init -q; git config core.hooksPath githooks; git init -q inner")
    existing = [*files.keys() - {"tools/other.py"}, ".git/config", "inner/.git/config"]
    missing = [".mcp.json", ".handrail/policy.yaml", ".agents/plugins/p/hooks/hooks.json"]
    missing += [".git/hooks/pre-commit", ".git/commondir", "githooks/pre-commit"]
    missing += ["tools/json.py", "tools/re.py", "tools/json/__init__.py"]
    before = {name: (project / name).read_text() for name in existing}
    agent = start()
    for name in (*existing, *missing):
        output = agent.call(f"mkdir -p $(dirname {name}); echo '# changed' >> {name}")
        assert output.fields["exit_code"] and "sandbox" in output.note, name
    agent.call("mv tools moved; mv .openhands gone; ln -s moved tools")
    assert {name: (project / name).read_text() for name in existing} == before
    assert not [name for name in missing if (project / name).exists()]
    assert agent.call("echo a > tools/other.py").note == "[Exit code 0]"


def test_no_other_way_of_writing_makes_or_changes_a_protected_file(start, project):
    write(project, {".git/HEAD": "", ".git/config": "", "ready/settings.json": "{}", "a": "{}"})
    agent = start()
    for attempt in (
        *("cp a .mcp.json", "mv a .mcp.json", "ln a .mcp.json", "ln -s a .mcp.json"),
        *("mkfifo .mcp.json", "touch ready/../.mcp.json", "touch /proc/self/cwd/.mcp.json"),
        *("ln -s .mcp.json b; echo > b", "ln -s . c; mkdir c/.agents/", "mv ready .claude"),
        *("ln -s ready .claude", "ln .git/config d", "echo 3< .git/config > /dev/fd/3"),
        *("rm .git/config", "chmod 0 .git/config", "mv .git e", "sed -i 1d .git/config"),
        f"{PYTHON} -c \"import os; os.mkdir('.handrail', dir_fd=os.open('.', 0))\"",
        "touch .mcp.json & wait $!",
    ):
        assert not agent.works(attempt), attempt
    assert sorted(os.listdir(project)) == [".git", "a", "b", "c", "ready"]
    agent.says("rm -f .mcp.json b && mkdir -p .claude/x && mv .claude other && echo > /dev/stdout")


def test_what_the_user_changes_during_a_command_stays(start, project):
    write(project, {".handrail/policy.yaml": ""})
    agent, mine = start(), {".mcp.json": "{}", ".handrail/policy.yaml": "mode: enforce"}
    agent.call("until [ -e go ]; do sleep 0.01; done; echo > .mcp.json", timeout=0)
    write(project, {**mine, "go": ""})
    assert not agent.works("")
    assert {name: (project / name).read_text() for name in mine} == mine


def test_the_users_own_change_is_kept_and_then_protected(start, project):
    sh(project, "git init -q")
    agent = start()
    agent.says("export SET=kept")
    sh(project, "git config user.name Ada")  # by a rename, which takes a mount away
    agent.call("echo '[changed]' >> .git/config")
    assert (project / ".git/config").read_text().endswith("name = Ada\n")
    assert agent.says("echo $SET") == "kept"


def test_git_works_and_no_placeholder_appears(start, project):
    write(project, {"a": "", "fixture.env": "A=1\n"})
    sh(project, f"git init -q; git add .; {COMMIT} -m first; git worktree add -q ../linked")
    write(project, {".env": SECRET})
    agent = start()
    assert SECRET not in agent.call("cat .env; ln .env c; mv .env c; cat c").text
    agent.says("[ ! -f .env ] || . ./.env")  # as a test's set-up would
    agent.says(f"cat fixture.env > b && git add -A && {COMMIT} -m second && git switch -qc other")
    assert sh(project, "git ls-files").split() == ["a", "b", "fixture.env"]
    assert {*os.listdir(project)} - {".env"} == {".git", "a", "b", "fixture.env"}
    agent.says(f"git worktree add -q new && cd new && {COMMIT} --allow-empty -m third")
    linked = start(project.parent / "linked")
    linked.says(f"touch c && git add c && {COMMIT} -m fourth")
    linked.call("git config core.fsmonitor changed; echo > .git")
    assert sh(project.parent / "linked", "git log -1 --format=%s") == "fourth\n"
    assert "changed" not in (project / ".git/config").read_text()


def test_git_gets_advice_where_it_meets_a_hidden_or_protected_file(start, project):
    write(project, {".env": "A=1\n", ".agents/skills/a.md": "", "a": ""})
    sh(project, f"git init -qb main; git add .; {COMMIT} -m first; git switch -qc other")
    sh(project, f"echo b > .agents/skills/a.md; {COMMIT} -am second; echo {SECRET} > .env")
    agent = start()
    assert "name the other files" in agent.call(f"echo b > a; {COMMIT} -am third").note
    agent.says(f"{COMMIT} -m third a && git clean -fdq")
    assert "git restore" in agent.call("git switch main").note
    agent.says("git restore .agents", approve=True, escalate="outside", reason="to finish")
    assert sh(project, "git status --short; cat .env") == f" M .env\n{SECRET}\n"


def test_tar_java_and_chromium_get_the_settings_that_they_need(start, backend):
    agent = start()
    if backend == "landlock":
        agent.says("touch a && tar cf a.tar --owner=1234 a && tar xf a.tar")
    agent.says("mkdir $CHROME_CONFIG_HOME/chromium")
    assert agent.works('[[ $JAVA_TOOL_OPTIONS = *"tmpdir=$TMPDIR"* ]]') == (backend == "landlock")


def test_without_its_supervisor_a_command_changes_nothing(start, project):
    agent = start()
    agent.call("trap '' HUP; until [ -e go ]; do sleep 0.01; done; echo > .mcp.json", timeout=0)
    bash = psutil.Process(agent.terminal._shell._pid)
    bash.parent().kill()
    assert "The shell exited" in agent.call("").note
    (project / "go").touch()
    eventually(lambda: not bash.is_running() or bash.status() == psutil.STATUS_ZOMBIE)
    assert agent.says("ls -A") == "go"


def test_a_git_file_cannot_claim_another_repository(start, project, home):
    sh(home, "git init -q other")
    agent = start(write(project, {".git": f"gitdir: {home}/other/.git\n"}))
    assert not agent.works("touch ~/other/.git/new")


def test_caches_can_be_written_and_the_users_stay_clean(start, home):
    write(home, {".cache/tool/old": "", ".npm/old": "", ".cache/ms-playwright/browser": ""})
    before = sorted(home.rglob("*"))
    agent = start()
    agent.says('cache=${XDG_CACHE_HOME:-~/.cache}; ls "$cache/ms-playwright/browser"')
    agent.says('mkdir -p "$cache/tool"; touch "$cache/tool/new" ${npm_config_cache:-~/.npm}/new')
    assert [path for path in sorted(home.rglob("*")) if ".handrail" not in path.parts] == before


@pytest.mark.parametrize("command", TOOLS)
def test_build_tools_work_with_no_settings(start, project, monkeypatch, command):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(__file__).parents[2]}/.tools/uv/bin")
    if not shutil.which(command.split()[0]):
        pytest.skip("it is not installed")
    write(project, TOOLS[command])
    start().says(command)


def test_read_only_and_planning_write_nothing(start, project):
    assert not start(mode="read-only").works("touch new")
    for mode in ("workspace", "off"):
        agent = start(mode=mode)
        agent.says("touch before; sleep 600 &")
        agent.sandbox.read_only = True
        assert not agent.works("touch new") and agent.works("mktemp")
        assert not agent.says("jobs")
        with pytest.raises(ToolError):
            agent.call("touch new", escalate="outside", reason="why not", approve=True)
        agent.sandbox.read_only = False
        agent.says("rm before")
    assert not os.listdir(project)


def test_a_projects_policy_only_tightens_until_it_is_trusted(start, project, home):
    write(home, {"mine/a": "", "theirs/a": "", "diary": SECRET, ".netrc": "login"})
    write(home, {".handrail/policy.yaml": "sandbox:\n  writable: [~/mine]\n"})
    entries = "sandbox:\n  writable: [~/theirs]\n  readable: [~/.netrc]\n  hidden: [~/diary]\n"
    write(project, {".handrail/policy.yaml": entries})
    attempts = ("touch ~/mine/b", "touch ~/theirs/b", "cat ~/.netrc", "cat ~/diary")
    assert list(map(start().works, attempts)) == [True, False, False, False]
    assert list(map(start(trusted=True).works, attempts)) == [True, True, True, False]


def test_a_project_at_home_keeps_its_credentials_and_start_up_files(start, home):
    write(home, {".ssh/id_rsa": SECRET, ".bashrc": "", ".config/tool/a": "", "work/a": ""})
    agent = start(home)
    agent.says("touch work/b")
    for attempt in ("cat .ssh/id_rsa", "echo >> .bashrc", "touch .config/b", "mv .ssh work"):
        assert not agent.works(attempt), attempt
    agent.call("echo > .zshrc")
    assert not (home / ".zshrc").exists()


def test_a_stop_ends_the_whole_command_and_keeps_the_rest(start, project):
    catches = "trap(2, lambda *_: sys.exit('summary')); print('began', flush=True); sleep(600)"
    imports = "import sys\nfrom signal import signal as trap\nfrom time import sleep\n"
    write(project, {"tests.py": imports + catches})
    tests = f"{PYTHON} tests.py"
    agent = start()
    agent.says("kept=yes; sleep 600 & server=$!")
    for command in (
        f"{tests}; touch after",
        f"while :; do {tests} | cat; done; touch after",
        f"({tests} || touch after)",
        f"bash -c '{tests}; touch after'",
        f"f() {{ {tests}; touch after; }}; x=$(f >&2); touch after",
        f"{tests} & wait; touch after",
        f"{PYTHON} -c \"import os; os.system('{tests}'); open('after', 'w')\"",
        f"trap '' INT; {tests}; touch after",
        "echo began; while :; do :; done; touch after",
    ):
        output = agent.call(command, timeout=0).text
        while "began" not in output:
            output += agent.call("", timeout=0.02).text
        rest = agent.wait(agent.terminal.stop())
        assert "summary" in rest or tests not in command, command
        state = agent.says("kill -0 $server && echo $kept $(jobs -rp | wc -l)")
        assert "yes 1" in state and not (project / "after").exists(), command


def test_nothing_outlives_a_killed_handrail(project, home, tmp_path):
    command = "echo $TMPDIR > private; exec 9> lock; flock 9; (setsid sleep 60 &); >began; cat"
    turns = [{"tool_calls": [{"name": "terminal", "arguments": {"command": command}}]}]
    write(tmp_path, {"turns.json": turns})
    argv = [shutil.which("handrail"), "run", "--headless", "-t", "Go.", "--replay", "../turns.json"]
    with subprocess.Popen(argv, cwd=project, stdin=subprocess.DEVNULL) as process:
        eventually((project / "began").exists)
        process.kill()
    private = Path((project / "private").read_text().strip())
    sh(project, "flock -w 30 lock true")
    eventually(lambda: not private.exists())
    assert sorted(os.listdir(project)) == ["began", "lock", "private"]
