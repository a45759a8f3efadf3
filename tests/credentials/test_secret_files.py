"""The guard and the log take their secret files from one table."""

import pytest

from handrail.credentials.secret_files import ALWAYS, NEVER, SECRET_FILES
from handrail.guard.judge import judge
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import edit, logged, payload

WITHHELD = {"retention": "metadata", "included": False}


@pytest.fixture
def is_denied(project):
    write(project, {".handrail/policy.yaml": "preset: standard\n"})

    def denied(path):
        sent = {"tool_name": "read_file", "tool_input": {"file_path": path}}
        verdict = judge(sent | {"working_dir": str(project)})
        return verdict is not None and verdict.rule == "credentials"

    return denied


@pytest.fixture
def is_withheld(project):
    def withheld(path):
        viewed = payload("post_tool_use.file_editor_view", working_dir=str(project))
        viewed["tool_input"]["path"] = viewed["tool_response"]["path"] = path
        recorder = Recorder("c7", str(project))
        recorder.record(viewed)
        recorder.record(edit(path, "a\n", "b\n", working_dir=str(project)))
        [outcome] = {event["content"] == WITHHELD for event in logged()[-2:]}
        return outcome

    return withheld


@pytest.mark.parametrize(
    "path",
    [
        *(".envrc", "infra/prod.tfvars", "k8s/secrets.yaml", "terraform.tfstate", ".env-prod"),
        *(".secrets.toml", "credentials", "kubeconfig", ".dev.vars", ".htpasswd", "release.jks"),
        *("~/.config/gh/hosts.yml", "~/.gnupg/trustdb.gpg", "~/.azure/msal_token_cache.json"),
        *("~/.openhands/agent_settings.json", "~/Library/Keychains/login.keychain-db"),
        *("~/.ssh/key.example", "id_rsa_work", "service-account-ci.json", ".aws/.env"),
    ],
)
def test_a_secret_file_is_denied_and_withheld(is_denied, is_withheld, path):
    assert (is_denied(path), is_withheld(path)) == (True, True)


@pytest.mark.parametrize(
    "path",
    [
        *("k8s/service-account.yaml", "chart/templates/secret.yaml", "android/debug.keystore"),
        *(".npmrc", "ca.pem", "~/.ssh/config", ".aws/task-definition.json", "example.tfvars"),
    ],
)
def test_what_ordinary_work_needs_is_only_withheld(is_denied, is_withheld, path):
    assert (is_denied(path), is_withheld(path)) == (False, True)


@pytest.mark.parametrize("path", [".env.example", "~/.ssh/id_rsa.pub", "secrets.py", "hosts.yml"])
def test_a_public_file_is_neither(is_denied, is_withheld, path):
    assert (is_denied(path), is_withheld(path)) == (False, False)


def test_a_link_to_a_secret_file_is_one_too(is_denied, is_withheld, project):
    (project / "settings").symlink_to(".env")
    assert (is_denied("settings"), is_withheld("settings")) == (True, True)


def test_throughout_the_table_what_is_denied_is_withheld(is_denied, is_withheld):
    for patterns, deny_read, withhold in SECRET_FILES:
        assert withhold or deny_read == NEVER
        for pattern in patterns:
            path = pattern.replace("*", "x").replace("<data>", "yaml")
            assert is_withheld(path) == withhold, pattern
            if deny_read in (ALWAYS, NEVER):
                assert is_denied(path) == (deny_read == ALWAYS), pattern
