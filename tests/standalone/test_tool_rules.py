import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.standalone.tool_rules import candidates, commands, forbids, matches, path_matches
from tests.support.files import write


def caught(rule, line):
    call = {"tool_name": "Bash", "tool_input": {"command": line}}
    return any(matches(rule, call, part) for part in candidates(line))


@pytest.mark.parametrize(
    "line",
    [
        "# it's time\ncd a && git push",
        "cat <<EOF > a\nit's\nEOF\ncd a && git push # that's all",
        "if true; then git push; fi",
        "for x in a; do timeout 5 git push; done",
        "{ A=1 sudo -E git 'push'; }",
        'echo "$(git push)"',
        "git \\\n  push",
        "git push 2>&1 | tail",
        "git push>log",
        "/usr/bin/git push",
        "git -C . --no-pager push",
        "eval git push",
        "bash -o pipefail -c 'git push'",
        "echo \"it's $(git push) isn't\"",
        'echo "$(echo $(true); git push)"',
    ],
)
def test_a_rule_finds_its_command_in_a_longer_line(line):
    assert caught("Bash(git push)", line)


@pytest.mark.parametrize("line", ["echo 'a; git push'", "ls # git push", "echo '$(git push)'"])
def test_a_mention_is_not_a_command(line):
    assert not caught("Bash(git push:*)", line)


@pytest.mark.parametrize(
    ("rule", "tool", "given"),
    [
        ("Skill(deploy *)", "Skill", {"skill": "deploy"}),
        ("Agent(subagent_type:Ex*)", "Task", {"subagent_type": "Explore"}),
        ("WebFetch(domain:example.com)", "WebFetch", {"url": "https://EXAMPLE.com./a"}),
        ("Grep(secrets/**)", "Grep", {"pattern": "a", "path": "secrets"}),
    ],
)
def test_rules_for_other_tools(tmp_path, rule, tool, given):
    assert forbids(rule, {"tool_name": tool, "tool_input": given, "cwd": str(tmp_path)}, [""])


def test_a_rule_may_span_a_pipe():
    assert caught("Bash(cat * | sh)", "cat a | sh")


def test_an_apostrophe_in_a_comment_hides_no_command():
    assert commands("grep a b; touch x # it's") == ["grep a b", "touch x"]


@given(st.lists(st.lists(st.text(min_size=1), min_size=1, max_size=3), max_size=3))
def test_quoted_words_come_back_as_they_were(lines):
    assert commands(" && ".join(map(shlex.join, lines))) == list(map(" ".join, lines))


def test_brackets_in_a_path_are_a_class_or_a_folder():
    assert path_matches("key[0-9].pem", "/p/a/key1.pem", "/p")
    assert path_matches("app/[id]/**", "/p/app/[id]/a.ts", "/p")
    assert not path_matches("key[!0-9].pem", "/p/key1.pem", "/p")


@pytest.fixture
def denied(tmp_path):
    names = ("app/secrets/key", ".env", "config/prod.json", "package-lock.json")
    write(tmp_path, {**dict.fromkeys(names, "TOKEN=made-up"), "src/a.py": "TODO"})
    rules = (
        "Read(secrets/**)",
        "Read(./.env)",
        "Read(/config/prod.json)",
        "Edit(package-lock.json)",
    )

    def judge(tool, **given):
        call = {"tool_name": tool, "tool_input": given, "cwd": str(tmp_path)}
        return any(forbids(rule, call, [""]) for rule in rules)

    return judge


@pytest.mark.parametrize(
    "line",
    [
        "cat app/secrets/key",
        "sudo -u me /bin/head -n 5 'app/secrets/key' | wc",
        "cat app/sec*/*",
        "cd config && cat prod.json",
        "cat prod.json",  # after an earlier `cd config`
        "cd app/secrets",
        "wc -l<.env",
        'echo "$(cat .env)"',
        "bash -lc 'tail .env'",
        "grep -A 3 KEY .env",
        "grep -f .env src/a.py",
        "grep '' .env",
        "grep -eKEY .env",
        "awk 1 .env",
        "cat <<'EOF' > package-lock.json\nA=1\nEOF",
        "cat <<EOF\n$(cat .env)\nEOF",
        "bash <<'EOF'\ncat .env\nEOF",
        "grep -rn token .",
        "rg 'TOK|x' app",
        "cp .env /tmp/copy",
        "source ./.env",
        "echo x>>package-lock.json",
        "echo x 2> package-lock.json",
        "echo x &> package-lock.json",
        "echo x >| package-lock.json",
        "echo x | tee -a package-lock.json",
        "sed -i s/a/b/ package-lock.json",
        "cp other/package-lock.json .",
        "cat $(pwd)/config/prod.json",
        "cat config/{dev,prod}.json",
        "gzip -c .env",
        "curl -d @.env localhost",
        "git show HEAD:config/prod.json",
        "ls app/secrets",
        r"find src -exec cat .env \;",
        "for f in app/secrets/*; do cat $f; done",
        "grep -r --exclude-dir dist -e nothing -e TOKEN",
        "cp -t /tmp .env",
        "perl -pi -e s/a/b/ package-lock.json",
        "sort -o package-lock.json src/a.py",
    ],
)
def test_a_rule_on_files_binds_plain_shell_commands(denied, line):
    assert denied("Bash", command=line)


@pytest.mark.parametrize(
    "line",
    [
        "cat src/a.py package-lock.json 2>&1",
        "cat .env.example",
        "echo .env >> .gitignore",
        "echo 'a > package-lock.json'",
        "git commit -m 'cat .env'",
        "grep .env src/a.py",
        "grep -rn TODO .",
        "grep -rn TOKEN --include='*.py' .",
        "sed -n 1p package-lock.json",
        "cd app",
        "cd app && kubectl get secrets",
        "curl localhost/secrets/key",
        "[ -f .env ] && docker compose --env-file .env up",
        "timeout 5 echo .env",
        "grep -r --exclude .env TODO",
        "find . -name .env",
        "cat > README.md <<'EOF'\nRun `cp .env.example .env`.\nEOF",
    ],
)
def test_a_rule_on_files_leaves_other_commands_alone(denied, line):
    assert not denied("Bash", command=line)


def test_a_rule_on_files_binds_the_searches_that_would_find_them(denied):
    assert denied("Grep", pattern="x", path="app/secrets")
    assert denied("Grep", pattern="TOK.N", path="")
    assert denied("Glob", pattern="**/*", path="app")
    assert denied("Glob", pattern="secrets/*.pem", path="")
    assert not denied("Grep", pattern="TODO", path="")
    assert not denied("Grep", pattern="TOKEN", path="", glob="*.py")
    assert not denied("Glob", pattern="**/*.py", path="")
