"""`inspect --as RUNTIME` gives what that release of the real SDK loads.

LOADING_SEEDS=1000:3000 tries other and more generated trees.
"""

import json
import os
from random import Random

import pytest

from conformance import edge_cases
from conformance.generated_trees import MESSAGES, TOOLS, TOUCHED, Generator
from conformance.loading import real_cases
from handrail.check.inspection.as_json import as_json
from handrail.check.inspection.loading import inspect_folder
from handrail.config.hooks.matchers import matches
from handrail.config.runtimes import CLI, SDK
from tests.support.trees import plant

SEEDS = range(*map(int, os.environ.get("LOADING_SEEDS", "0:200").split(":")))
PROJECTS = edge_cases.PROJECTS | {f"project {n}": Generator(Random(n)).project() for n in SEEDS}
PLUGINS = edge_cases.PLUGINS | {f"plugin {n}": Generator(Random(-n)).plugin() for n in SEEDS}
TREES = PROJECTS | PLUGINS


def prepare(folder, files):
    root, home = folder / "outer" / "work", folder / "home"
    root.mkdir(parents=True)
    home.mkdir()
    plant(root, home, files)
    return {"dir": root, "home": home, "messages": MESSAGES, "touched": TOUCHED, "tools": TOOLS}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    top = tmp_path_factory.mktemp("trees").resolve()
    return {
        name: prepare(top / str(number), files) | {"plugin": name in PLUGINS}
        for number, (name, files) in enumerate(TREES.items())
    }


@pytest.fixture(scope="module", params=(SDK, CLI), ids=lambda runtime: runtime.name)
def runtime(request):
    return request.param


@pytest.fixture(scope="module")
def reports(runtime, cases):
    return dict(zip(cases, real_cases(runtime.name, cases.values()), strict=True))


def shaped_like(theirs, ours):
    """Ours, without the keys that Handrail adds to each item."""
    keys = theirs[0].keys() if theirs else ()
    return [{key: item[key] for key in keys or item} for item in ours]


def settings(servers):
    """Without what the older SDK keeps of a file and never uses."""
    unused = ("enabled", "disabled")
    return {
        name: {key: value for key, value in each.items() if key not in unused and value is not None}
        | {"enabled": each.get("enabled", True)}
        for name, each in servers.items()
    }


@pytest.mark.parametrize("name", TREES)
def test_inspect_gives_what_the_real_sdk_loads(name, runtime, cases, reports, monkeypatch):
    case, theirs = cases[name], reports[name]
    monkeypatch.setenv("HOME", str(case["home"]))
    found = inspect_folder(
        case["dir"], runtime, as_plugin=case["plugin"], messages=MESSAGES, touched=TOUCHED
    )
    ours = json.loads(json.dumps(as_json(found)))

    for key in ("plugins", "rules", "skills", "agents"):
        assert shaped_like(theirs[key], ours[key]) == theirs[key], theirs["errors"]
    for key in ("sdk", "hooks", "messages", "touched"):
        assert ours[key] == theirs[key], (theirs["hooks_error"], theirs["errors"])
    assert settings(ours["mcp_servers"]) == settings(theirs["mcp_servers"]), theirs["errors"]
    assert bool(ours["hooks_error"]) == bool(theirs["hooks_error"]), theirs["hooks_error"]
    matchers = [group["matcher"] for group in ours["hooks"].get("pre_tool_use", [])]
    assert [[matches(each, tool) for each in matchers] for tool in TOOLS] == theirs["matched"]


def test_the_trees_hold_both_what_loads_and_what_is_refused(reports):
    for key in ("rules", "skills", "agents", "hooks", "plugins", "mcp_servers", "hooks_error"):
        assert 0.05 < sum(bool(report[key]) for report in reports.values()) / len(reports) < 0.95
