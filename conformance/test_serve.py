"""OpenHands' own `RemoteConversation` and `RemoteWorkspace`, against `handrail serve`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.reference import SDK, isolated
from tests.support.environments import ROOT
from tests.support.loopback import UNSHARE

DRIVER = Path(__file__).with_name("drive_serve.py")


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    """Each scenario's failure, if any, and the home folder of the servers."""
    folder, home = tmp_path_factory.mktemp("serve"), tmp_path_factory.mktemp("serve-home")
    handrail = Path(sys.executable).with_name("handrail")
    command = [*UNSHARE, SDK.program(), "-m", "conformance.drive_serve", handrail, folder]
    done = subprocess.run(
        command, cwd=ROOT, env=isolated(home), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout.splitlines()[-1]), home


@pytest.mark.parametrize("name", re.findall(r"@scenario\ndef (\w+)", DRIVER.read_text()))
def test_the_real_client(driven, name):
    failures, _ = driven
    assert not failures[name], failures[name]


def test_no_key_or_secret_is_saved(driven):
    _, home = driven
    saved = [path for path in (home / ".handrail").rglob("*") if path.is_file()]
    assert any(path.name == "events.jsonl" for path in saved)
    assert [path for path in saved if b"made-up-" in path.read_bytes()] == []
