import pytest

from handrail import HandrailError
from handrail.credentials.shell_environment import holds_secret, shell_environment
from tests.support.agent import call, calls, hooks_file, of_type, results, say, shell, system
from tests.support.files import write

SECRET = """
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID GITHUB_TOKEN GH_TOKEN GITHUB_PAT
    AZURE_CLIENT_SECRET AZURE_STORAGE_CONNECTION_STRING HANDRAIL_SPLUNK_TOKEN PGPASSWORD MYSQL_PWD
    OTEL_EXPORTER_OTLP_LOGS_HEADERS STRIPE_KEY STRIPE_KEY_2 SENTRY_DSN SLACK_WEBHOOK_URL ADMIN_PW
    npm_config__authToken TF_VAR_db_password TF_TOKEN_app_terraform_io DEEPSEEK_API_KEY
    DOCKER_AUTH_CONFIG AZURE_STORAGE_SAS BW_SESSION OP_SESSION_me KUBECONFIG_DATA API_KEYS DB_CREDS
"""
ORDINARY = """
    PWD OLDPWD PATH SSH_AUTH_SOCK XAUTHORITY GIT_AUTHOR_NAME GIT_ASKPASS AWS_REGION AWS_PROFILE
    TOKENIZERS_PARALLELISM KEYBOARD_LAYOUT TLS_KEY_FILE PASSWORD_STORE_DIR VIRTUAL_ENV
"""
SHOW = 'echo "[$GH_TOKEN|$AWS_SESSION_TOKEN|$OPENAI_API_KEY|$REGION]"'


@pytest.fixture(autouse=True)
def secrets(home, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "gh")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "aws")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-model-key")
    monkeypatch.setenv("REGION", "eu")


def test_names_that_hold_secrets():
    assert [name for name in SECRET.split() if not holds_secret(name, "some-value")] == []
    assert [name for name in ORDINARY.split() if holds_secret(name, "/some/value")] == []


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DATABASE_URL", "postgres://app:hunter2@db/app", True),
        ("DATABASE_URL", "postgres://app@db:5432/app", False),
        ("MINE", "ghp_" + "a1B2" * 9, True),
        ("PIP_INDEX_URL", "https://madeup0123456789abc@index.invalid/simple", True),
        ("GH_TOKENS", "one,two", True),
        ("MAX_TOKENS", "4096", False),
        ("SKIP_AUTH", "true", False),
    ],
)
def test_values_that_hold_secrets(name, value, expected):
    assert holds_secret(name, value) == expected


def test_git_is_not_left_with_half_a_setting():
    given = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Me"}
    assert shell_environment(given, given, ()) == given
    given["GIT_CONFIG_VALUE_0"] = "Authorization: Bearer made-up-token"
    assert "GIT_CONFIG_COUNT" not in shell_environment(given, given, ())


def test_every_agents_shell_lacks_secrets_and_hooks_keep_them(converse, scripted, project):
    write(project, hooks_file(session_start="echo $GH_TOKEN > seen"))
    model = scripted(shell(SHOW), calls(call("task", prompt="Look.")), shell(SHOW), say(), say())
    converse().run("Go.")
    assert [results(model, request)[0].split()[0] for request in (1, 3)] == ["[|||eu]"] * 2
    assert all(name in system(model) for name in ("GH_TOKEN", "AWS_SESSION_TOKEN", "--env"))
    assert "REGION" not in system(model)
    assert (project / "seen").read_text() == "gh\n"


def test_the_flag_and_the_users_policy_pass_variables(handrail, scripted, home):
    write(home, {".handrail/policy.yaml": "env: [AWS_*, OPENAI_*]"})
    model = scripted(shell(SHOW), say())
    assert handrail("run", "--headless", "--env", "GH_TOKEN", "-t", "Go.").returncode == 0
    assert results(model)[0].startswith("[gh|aws||eu]")
    assert "GH_TOKEN" not in system(model)


def test_a_projects_policy_passes_variables_once_it_is_trusted(converse, scripted, project):
    write(project, {".handrail/policy.yaml": "env: [GH_TOKEN]"})
    model, shown = scripted(shell(SHOW), say(), shell(SHOW), say()), []
    converse(trust=False).run("Go.")
    converse(trust=lambda summary: shown.append(summary) or True).run("Go.")
    assert [results(model, request)[0].split()[0] for request in (1, 3)] == ["[|||eu]", "[gh|||eu]"]
    assert "passes the variable GH_TOKEN" in shown[0]


def test_a_model_key_that_is_named_is_passed_and_still_redacted(use):
    [result] = use(call("terminal", command=SHOW), pass_env=["OPENAI_API_KEY"])
    assert result.text.startswith("[||[REDACTED]|eu]")


def test_a_name_that_is_unset_or_has_a_value_is_named(converse, scripted):
    scripted(say())
    with pytest.raises(HandrailError, match="without its value"):
        converse(pass_env=["GH_TOKEN=gh"])
    conversation = converse(pass_env=["GH_TOKNE"])
    conversation.run("Go.")
    assert any("GH_TOKNE is not set" in e.text for e in of_type(conversation.events, "notice"))
