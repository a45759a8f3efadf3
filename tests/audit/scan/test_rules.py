"""The rule format, its conditions, and `handrail rules`."""

import json

import pytest

from handrail.audit.scan.commands import read_command_line
from handrail.audit.scan.conditions import Condition, Fields
from handrail.audit.scan.lint import lint
from handrail.audit.scan.rule_files import load_rules, user_folder
from tests.support.extras import run_without

RESULT_TEXT = "e.gen_ai.tool.call.result_text"
PARSED = "e.command.parsed_commands"
STEPS = [{"id": "a", "match": "true"}, {"id": "b", "match": "true"}]


def test_the_built_in_rules_pass_their_tests_of_both_kinds():
    result = lint()
    assert result.problems == []
    assert len(result.rules) >= 20
    assert all({test.should_match for test in rule.tests} == {True, False} for rule in result.rules)


@pytest.mark.parametrize(
    ("condition", "event", "holds"),
    [
        ('e.file.path == "" && e.command.exit_code == 0 && !e.approval.required', {}, True),
        ('e.file.path.contains("a")', {"file": "a"}, False),
        ("e.command.exit_code == 0", {"command": {"exit_code": "x"}}, True),
        ("e.gen_ai.usage.cost_usd > 1.5", {"gen_ai": {"usage": {"cost_usd": 2}}}, True),
        ("has(e.command.exit_code)", {"command": {"exit_code": 0}}, True),
        ("has(e.file)", {"command": {}}, False),
        ("1 / e.command.exit_code == 1", {}, False),
        (r'e.message.matches("b\\d$")', {"message": "a\0\ud800b1"}, True),
        ('matches(e.message, "^a")', {"message": "ab"}, True),
        (
            'e.message == ".matches(has(e.x))" // .matches("(")',
            {"message": ".matches(has(e.x))"},
            True,
        ),
        ('e.message.lowerAscii() in ["a"]', {"message": "A"}, True),
        ('e.message.matches("(a+)+$")', {"message": "a" * 4000 + "!"}, False),
        (
            '"x" in e.gen_ai.response.finish_reasons',
            {"gen_ai": {"response": {"finish_reasons": ["x"]}}},
            True,
        ),
        (
            'e.gen_ai.tool.call.arguments.contains("Zoë")',
            {"gen_ai": {"tool": {"call": {"arguments": {"name": "Zoë"}}}}},
            True,
        ),
    ],
)
def test_conditions(condition, event, holds):
    assert Condition(condition).holds(Fields(event)) is holds


def correlation(**changes):
    fields = {"scope": "session", "window": "1m", "steps": STEPS, **changes}
    return {"match": None, "correlation": fields}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"match": 'e.fil.path == "a"'}, "did you mean `e.file.path`"),
        ({"match": "has(e.fil)"}, "`e.fil` is not a field"),
        ({"match": "e.file.path"}, "true or false"),
        ({"match": "e.file.path =="}, "Syntax error"),
        ({"match": 'false && e.file.path.matches("(?=a)")'}, "RE2 rejects"),
        ({"match": "false"}, "`t` should match"),
        ({"match": None}, "exactly one of"),
        ({"id": "../up"}, "lowercase"),
        ({"version": "1"}, "whole number"),
        ({"severity": "urgent"}, "info, low"),
        ({"title": None}, "`title` is missing"),
        ({"status": "stable"}, "both a `match` and a `no_match`"),
        ({"tests": None}, "at least one"),
        ({"spec": "1.3"}, "`spec` must be"),
        (correlation(order="any"), "needs `spec: threat-rules/v1.1`"),
        ({"match": f"size({PARSED}) > 0"}, "needs `spec: threat-rules/v1.2`"),
        ({"spec": "threat-rules/v1.2", "match": f"{PARSED}.all(c, c.nme)"}, "did you mean `name`"),
        ({"tset": 1}, "unknown key `tset`"),
        (correlation(window=120), "a duration"),
        (correlation(steps=STEPS[:1]), "2 or more"),
        (correlation(scope="host"), "session"),
    ],
)
def test_a_mistake_is_named(rule, changes, cause):
    (problem,) = lint([rule(**changes)]).problems
    assert cause in problem.message


def test_two_rules_cannot_share_an_id(rule, project):
    (project / "other.rule.yaml").write_bytes(rule().read_text().encode("utf-16"))
    (problem,) = lint([project]).problems
    assert "has the id `mine` too" in problem.message


def test_a_rule_is_added_only_if_it_passes(handrail, rule):
    def listed():
        return [file.name for file in user_folder().glob("*")]

    failing = rule(match="false")
    linted = handrail("rules", "lint", failing.name)
    assert (linted.returncode, linted.stdout.split(": ")[0]) == (1, "mine.rule.yaml:11")
    assert handrail("rules", "add", failing).returncode == 2
    assert handrail("rules", "add", rule(), "--dry-run").returncode == 0
    assert listed() == []
    handrail("rules", "add", rule())
    report = json.loads(handrail("rules", "list", "--format", "json").stdout)
    assert "mine" in [entry["id"] for entry in report["rules"]]
    handrail("rules", "remove", "mine")
    assert listed() == []


def test_a_missing_extra_says_what_to_install():
    result = run_without("cel_expr_python", "scan")
    assert result.returncode == 2
    assert "pip install '.[rules]'" in result.stderr
    assert "reverse-shell" in run_without("cel_expr_python", "rules", "list").stdout


def event(command, second=0):
    time = f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z"
    return {"timestamp": time, "command": {"command": command}}


def cases(**verdicts):
    return [
        {"name": "t", "verdict": verdict, "events": events}
        for verdict, lists in verdicts.items()
        for events in lists
    ]


def test_a_newer_rule_is_set_aside_and_the_rest_load(handrail, rule, project):
    newer = {"id": "newer", "spec": "threat-rules/v1.9", "novelty": 1}
    rule(**newer).rename(project / "newer.rule.yaml")
    reads = "e.command.parsed_commands.exists(c, c.file_reads.size() > 0)"
    rule(id="reads", spec="threat-rules/v1.3", match=reads).rename(project / "reads.rule.yaml")
    rule(spec="threat-rules/v1")
    warnings = []

    assert [each.id for each in load_rules([project], warnings.append)] == ["mine"]

    assert "newer.rule.yaml:1: set aside: it needs threat-rules/v1.9" in str(warnings[0])
    assert "`file_reads`" in warnings[1].message
    rule(id="deep", match="(" * 40 + "true" + ")" * 40).rename(project / "deep.rule.yaml")
    rule()
    for command in (["scan", "--rules"], ["rules", "add"]):
        done = handrail(*command, str(project))
        assert (done.returncode, done.stderr.count("set aside")) == (0, 3)
        assert "3 rules set aside" in done.stdout or "3 warnings" in done.stdout
    assert [file.name for file in user_folder().iterdir()] == ["mine.rule.yaml"]


def test_a_rule_whose_commands_we_read_differently_costs_only_itself(handrail, rule, project):
    path = project / "other.rule.yaml"
    rule(id="other", spec="threat-rules/v1.3", match=f"size({PARSED}) == 2").rename(path)
    assert handrail("rules", "add", str(path)).returncode != 0
    rule()
    assert "set aside: the test `t`" in handrail("rules", "add", str(project)).stderr
    assert [file.name for file in user_folder().iterdir()] == ["mine.rule.yaml"]


def test_steps_in_any_order_need_distinct_events_in_one_window(rule):
    steps = [{"id": x, "match": f'e.command.command.contains("{x}")'} for x in "ab"]
    tests = cases(
        match=[
            [event("b"), event("a", 60)],
            [event("ab"), event("a", 1)],
            [event("b"), event("a", 100), event("b", 130)],
        ],
        no_match=[[event("ab")], [event("b"), event("a", 61)], [event("a"), event("a", 1)]],
    )
    path = rule(spec="threat-rules/v1.1", tests=tests, **correlation(steps=steps, order="any"))
    assert lint([path]).problems == []


def library(**bodies):
    test = {"name": "t", "match": "true", "verdict": "match", "events": [{}]}
    definitions = [
        {"name": name, "params": params.split(), "description": "d", "body": body, "tests": [test]}
        for name, (params, body) in bodies.items()
    ]
    return {"library": "shared", "version": 1, "definitions": definitions}


PREDICATES = library(
    runs=("e name", "e.command.parsed_commands.exists(c, c.name == name) // name"),
    some_word=("c w cond", "c.argv.exists(w, cond)"),
    has_flag=("c flag", 'some_word(c, w, w == "-" + flag && w != "flag")'),
    loops=("e", "loops(e)"),
)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ('runs(e, "rm") && !runs(e, "sudo")', None),
        ('["rm"].exists(c, runs(e, c))', None),  # not the body's `c`
        ('e.command.parsed_commands.exists(w, has_flag(w, true ? "rf" : "x"))', None),
        ('e.command.parsed_commands.exists(c, some_word(c, x, x.startsWith("-r")))', None),
        ("runs(e)", "`runs(e, name)`"),
        ("loops(e)", "calls itself"),
        ('e.command.parsed_commands.exists(c, some_word(c, "w", true))', "pass a name"),
    ],
)
def test_predicates_are_written_out(rule, project, condition, cause):
    (project / "shared.predicates.yaml").write_text(json.dumps(PREDICATES))
    tests = cases(match=[[event("sudo rm -rf x")]], no_match=[[event("echo 'rm -rf x'")]])
    rule(spec="threat-rules/v1.3", match=condition, tests=tests)

    problems = [problem.message for problem in lint([project]).problems]

    assert len(problems) == bool(cause)
    assert not cause or cause in problems[0]


def test_predicates_are_installed_with_their_rules(handrail, rule, project):
    (project / "any-name.predicates.yaml").write_text(json.dumps(PREDICATES))
    rule(spec="threat-rules/v1.3", match='runs(e, "deploy")')

    assert handrail("rules", "add", str(project)).returncode == 0

    assert lint().problems == []
    (project / "any-name.predicates.yaml").write_text(json.dumps(PREDICATES | {"library": "b"}))
    assert "defines `runs` too" in handrail("rules", "add", str(project)).stderr


def store(kind, tier, examples, **more):
    return {"id": "s", "title": "S", "kind": kind, "tier": tier, "examples": examples, **more}


CATALOG = {
    "catalog": "vaults",
    "version": 1,
    "predicates": {each: f"vault_{each}" for each in ("path", "command", "mention", "redacted")},
    "kinds": [{"id": "files", "title": "Files"}, {"id": "tools", "title": "Tools"}],
    "stores": [
        store("files", "definite", ["C:\\u\\.Safe\\k1"], match=[".safe/k*"], exclude=["*.pub"]),
        store("files", "likely", ["a/b/c/key.db"], match=["a/**/key{.db,}", "box/**", "vault"]),
        store(
            "tools",
            "definite",
            ["sudo lock2 -v show all -ap"],
            commands=[{"name": "lock{,2}", "words": ["show", "a*"], "flags": ["p", "--plain"]}],
            counterexamples=["lock show all -P", "lock all show -p", "echo lock show all -p"],
        ),
    ],
}


@pytest.mark.parametrize(
    ("condition", "hits", "misses"),
    [
        ("vault_path({})", ["a/key", "/box/x/y", "vault"], ["my.safe/k", ".safe/k.pub", "box"]),
        ("vault_path({}, 'definite')", ["~/.safe/key"], ["vault"]),
        ('vault_path({}, "likely", "tools", "files")', ["vault"], ["vault.md"]),
        ("vault_mention({})", ["see ~/.safe/k1.", "'./vault' now"], ["a vault", "./vault/x"]),
        ("vault_redacted({})", ["[REDACTED] show all --plain)"], ["[REDACTED] show all; ls -p"]),
    ],
)
def test_a_catalogs_predicates_know_its_stores(rule, project, condition, hits, misses):
    (project / "any.catalog.yaml").write_text(json.dumps(CATALOG))
    tests = cases(match=[[event(x)] for x in hits], no_match=[[event(x)] for x in misses])
    rule(spec="threat-rules/v1.3", match=condition.format("e.command.command"), tests=tests)
    found = lint([project])
    assert (found.problems, len(found.rules)) == ([], 1)


def test_a_catalogs_wrong_example_and_an_unknown_kind_are_problems(rule, project):
    stores = [store("files", "likely", ["other"], match=["vault"])]
    (project / "any.catalog.yaml").write_text(json.dumps(CATALOG | {"stores": stores}))
    rule(spec="threat-rules/v1.3", match='vault_path(e.file.path, "likely", "keys")')
    example, kind = (problem.message for problem in lint([project]).problems)
    assert "`other` should match" in example and "kinds (files, tools)" in kind


def socket(op, host="h"):
    return {"path": f"/dev/tcp/{host}/1", "op": op}


@pytest.mark.parametrize(
    ("line", "field", "values"),
    [
        ("A=1 sudo -u x env B=2 timeout 5 /bin/rm x; ~/bin/a; $b", "name", ["rm", "a", ""]),
        ("command -v nc; uv run pytest; export A=1; B=2", "name", ["", "pytest", "export", ""]),
        ("""r\\m 'a b' "c"d {e,f} $g * ~""", "argv", [["rm", "a b", "cd", "e", "f", "", "", ""]]),
        ("rm >log -rf 'x'", "argv_raw", [["rm", "-rf", "'x'"]]),
        ("env; mise exec -- gofmt", "name", ["", "gofmt"]),
        ("sudo gh auth token", "args", ["auth\ntoken"]),
        ("A=1 B=$c make", "env", [["A=1", "B="]]),
        ("a && { b; c; } | d > f", "stage", [0, 0, 0, 1]),
        ("curl u | tee f | sh; ls", "later_stages", [[1, 2], [2], [], []]),
        ("cat <<E | sh\nx\nE", "earlier_stages", [[], [0]]),
        ("a $(b) > >(c); sh -ec 'd'", "nested", [False, True, True, False, True]),
        ("sudo bash <<'E'\nid\nE\ncat <<E\nrm\nE", "name", ["bash", "id", "cat"]),
        ("ssh -p 1 h 'a; b'; xargs -n 1 c", "name", ["ssh", "a", "b", "xargs", "c"]),
        ("find -exec a {} \\; ; docker exec -it x b", "name", ["find", "a", "docker", "b"]),
        ('sh -c "$x"; sh -c id', "runs_read", [False, True, False]),
        ('cd r && for d in a; do rm "$d"', "name", ["cd"]),
        ("tee -a ~/a b 2>&1 >/dev/null", "file_effects", [[{"path": "b", "op": "append"}]]),
        ('a >> "$HOME/b"', "file_writes", [[{"path": "$HOME/b", "op": "append"}]]),
        ("sed -i.bak s/a/b/ c", "file_effects", [[{"path": "c", "op": "edit"}]]),
        ("cp -r a/b c/", "file_effects", [[{"path": "c/b", "op": "write"}]]),
        ("curl -sLo f http://x/y", "file_effects", [[{"path": "f", "op": "write"}]]),
        ("cd -P /a/x/..; cd b && c; cd; d", "cwd", ["", "/a/", "/a/b/", "/a/b/", ""]),
        ("(cd /a; b); cd /c | d; cd /e & f; cd g; h", "cwd", ["", "/a/", *[""] * 6]),
        ("cd /a; sh -c b; ssh h c", "cwd", ["", "/a/", "/a/", "/a/", ""]),
        ("cd /a; for x in y; do b; cd /c; done; d", "cwd", [""] * 4),
        ('a >& "/dev/tcp/$h/1" 0>&1', "socket_redirects", [[socket("write", "$h")]]),
        ("echo /dev/tcp/h/1 <<< /dev/tcp/h/1", "socket_redirects", [[]]),
        (
            "exec 3<>/dev/tcp/h/1; a <&3; exec 3>&-; b >&3",
            "socket_redirects",
            [[socket("readwrite")], [socket("read")], [], []],
        ),
        ("a 'x'; b | c >/dev/null", "span", ["a 'x'", "b", "b | c >/dev/null"]),
        ("a > f; b; sh -c 'c'", "span", ["a > f", "a > f\nb", *["a > f\nsh -c 'c'"] * 2]),
        ("x=1; a $HOME; b $x; c", "span", ["x=1", "a $HOME", "x=1; a $HOME; b $x", "c"]),
        ("a; while b; do c; done", "span", ["a", *["while b; do c; done"] * 2]),
        ("a <<E\nb\nE\nc", "span", ["a <<E\nb\nE", "c"]),
        ("a;" * 300, "name", []),
        ("a " + "{a,b}" * 40, "name", []),
    ],
)
def test_parsed_commands(line, field, values):
    assert [each[field] for each in read_command_line(line).commands] == values


BLOCKS = [{"type": "text", "text": "one"}, {"type": "image", "data": "AAAA", "mimeType": "x"}]


@pytest.mark.parametrize(
    ("result", "more", "text"),
    [
        ({"b": BLOCKS, "a": "first", "n": 1}, {"mcp": {"server": "s"}}, "first\none"),
        ("é" * 3000, {"tool": {"name": "WebFetch"}}, "é" * 2048),
        ("password=made-up-value", {"event": {"action": "file.read"}}, "password=[REDACTED]"),
        ("a", {"event": {"action": "file.modified"}}, ""),
        ("a", {"event": {"action": "file.read"}, "content": {"included": False}}, ""),
    ],
)
def test_result_text_is_derived(result, more, text):
    call = {"result": result, "result_text": "claimed"}
    assert Fields({"gen_ai": {"tool": {"call": call}}, **more})[RESULT_TEXT] == text
