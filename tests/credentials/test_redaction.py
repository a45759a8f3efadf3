import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handrail.credentials import labels
from handrail.credentials.commands import SECRET_ARGUMENTS
from handrail.credentials.redaction import is_secret_name, redact, redact_json
from handrail.credentials.secret_files import SECRET_FILES, is_secret_file

BODY = "Zq7xK2mW9pL4vB8nR3tY6cH1jD5fG0sA2eU7iO4k"  # made up, and the length of an AWS secret
KEY = "-----BEGIN RSA {0}-----\nMIIEow\nAAAB\n-----END RSA {0}-----".format("PRIVATE KEY")


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer {}",
        'curl -H "authorization: Basic {}" localhost',
        "Authorization={}",
        "sent bearer {} twice",
        "api_key={}",
        "API-KEY: {}",
        "apiKey = '{}'",
        "export GITHUB_TOKEN={} && make",
        '{{"password": "{}", "user": "ann"}}',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "env['DB_PASSWORD'] = \"{}\"",
        'token: str = "{}"',
        "secret := `{}`",
        ":password => '{}'",
        "AWS_SECRET_ACCESS_KEY={}",
        "SECRET_KEY_BASE={}",
        "Cookie: {}\nHost: localhost",
        "deploy --token {} --force",
        "deploy --db-password={}",
        "deploy \\\n--api-token {}",
        '["deploy", "--token", "{}"]',
        "password:\n  {}\nuser: ann",
        "curl -u ann:{} localhost",
        "mysql -u root -p{} shop",
        "sshpass -p {} ssh localhost",
        "postgres://ann:{}@localhost/shop",
        "redis://:{}@localhost",
        "https://localhost/?access_token={}&page=2",
        "https://localhost/?page=2&sig={}#top",
        "İİİ password={}",
        "API Key:\xa0{}",
        "X-Auth: {}",
        "PASSWORD ?= {}",
        "export TOKEN={}; make",
        "Server=db;Pwd={};",
        "Authorization: Bearer '{}'",
        "<password>{}</password>",
        '<add key="ApiKey" value="{}"/>',
        "- name: DB_PASSWORD\n  value: {}",
        "password: |\n  {}\nuser: ann",
        '\x1b[34;1m"token"\x1b[0m: \x1b[0;32m"{}"\x1b[0m',
        "deploy --token \\\n  {}",
        "deploy --pass {}",
        "curl -uann:{} localhost",
        "docker login -u ann -p {}",
        "redis-cli -a {} ping",
    ],
)
def test_a_labelled_value_goes_and_its_label_stays(template):
    assert redact(template.format("hunter2x")) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "Bearer 12|hunter2x",
        "Bearer a%2Bhunter2x",
        'Cookie: theme="dark"; sid=hunter2x',
        '{"token": ["a", "hunter2x"]}',
        '{"credentials": {\n  "a": "hunter2x"\n}}',
        'password = SecretStr("hunter2x")',
        'password = """a\nhunter2x"""',
        "password: >-\n  a\n  hunter2x",
        "token=hunter2x;echo hunter2x",
        "(token=hunter2x) hunter2x",
        "Sent Bearer hunter2x. It was hunter2x",
    ],
)
def test_no_part_of_a_value_is_left(text):
    assert "hunter2x" not in redact(text)


@pytest.mark.parametrize(
    "template",
    ["STRIPE_KEY={}", "API_KEY_PROD: {}", "TOKEN {}", "define('PASSWORD', '{}')", "--key {}"],
)
def test_a_name_that_only_hints_needs_a_random_value(template):
    assert redact(template.format(BODY)) == template.format("[REDACTED]")
    assert redact(template.format("name2")) == template.format("name2")
    assert labels.find_labelled(template.format(BODY)) == []


@pytest.mark.parametrize(
    "prefix",
    [
        *("sk-", "sk-ant-", "sk-proj-", "ghp_", "github_pat_", "glpat-", "xoxb-", "sk_live_"),
        *("AIza", "ya29.", "npm_", "pypi-", "hf_", "hvs.", "dop_v1_", "shpat_", "SG.", "gsk_"),
    ],
)
def test_a_vendors_token_keeps_only_its_prefix(prefix):
    assert redact(f"got {prefix}{BODY} back") == f"got {prefix}[REDACTED] back"


def test_secrets_known_by_their_shape():
    assert redact(f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY} ok") == "[REDACTED] ok"
    assert redact(f"AKIA{'Q7' * 8},{BODY}") == "AKIA[REDACTED],[REDACTED]"
    assert "MIIEow" not in redact(KEY)
    assert "MIIEow" not in redact(KEY[:45])
    assert redact("$ tail\n" + KEY[32:]).startswith("$ tail\n[REDACTED]-----END")
    assert redact("sent Basic YW5uOmh1bnRlcjJ4") == "sent Basic [REDACTED]"
    assert redact(f"https://{BODY}@localhost/a") == "https://[REDACTED]@localhost/a"
    assert redact(KEY + " after").endswith(" after")


def test_a_quoted_value_goes_whole():
    assert redact('password = "two \\" words" # set') == 'password = "[REDACTED]" # set'


@pytest.mark.parametrize("others", [0, 100])
def test_a_labelled_value_goes_wherever_it_is_repeated(others):
    filler = " ".join(f"token=value{number:05}" for number in range(others))
    assert redact(f"saw hunter2hunter2. {filler} password=hunter2hunter2").startswith(
        "saw [REDACTED]. "
    )


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100",
        "the token is valid",
        "git checkout task-runner-for-the-nightly-build",
        "npm_config_registry_of_the_whole_company",
        "https://localhost:8080/a@b",
        "docker login --password-stdin",
        "login --token --verbose",
        "mysql -p shop",
        "if token:\n    return None",
        "secret:\n  name:\n",
        "PWD=/srv/demo",
        "--- PASS: TestLogin",
        "Basic usage",
        'deploy --token "${DEPLOY_TOKEN}"',
        "use lexer::token::Kind;",
        "replace <token> with yours",
        'grep "token=" app.py; make',
        f'grep -r "{KEY[:31]}" . && make',
        "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


PIECES = [
    *("token", "token=", '"', "'", "\\", " ", ":", "=", "\n", "bearer ", "://", "@", "sk-", "eyJ"),
    *("AKIA", "-----BEGIN ", "PRIVATE KEY-----", "cookie:", "authorization:", "?key=", "a", "--"),
    *("curl -u ", "mysql -p", "basic ", "npm_", "<", ">", "|", "(", "[", "-----END ", "\x1b["),
    *("echo ", "twine -p ", " > .env", "<<", "| chpasswd", "}", "$", "token = a(", ",", "; "),
    *("password ", "identified by ", "htpasswd -b ", "sed ", "openssl pass:", "config set "),
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5))
@example(["authorization:", "basic ", "a", " "])
@example(["token="])
@example(["eyJ"])
def test_the_steps_taken_grow_linearly(pieces):
    def steps(repeats):
        lines = []

        def trace(frame, event, argument):
            lines.append(event)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            redact("".join(pieces) * repeats)
        finally:
            sys.settrace(before)
        return len(lines)

    steps(1)  # whatever is imported on demand
    assert steps(200) <= 2.5 * steps(100)


def test_names_and_files_that_hold_secrets():
    assert all(map(is_secret_name, ["Set-Cookie", "apiKey", "DB_PASS", "auth", "refresh_token"]))
    assert not any(map(is_secret_name, ["input_tokens", "author", "bypass", "key"]))
    held = [".env", "a/.env.local", "prod.env", "tls/server.KEY", "/h/.aws/credentials", "id_rsa"]
    assert all(map(is_secret_file, [*held, "k8s/secrets.yaml"]))
    assert not any(map(is_secret_file, [".env.example", "id_rsa.pub", "secrets.py", "keys.md"]))


def test_a_password_in_an_address_may_hold_a_slash():
    assert redact("postgres://ann:Zq7x/K2+mW@db/shop") == "postgres://ann:[REDACTED]@db/shop"
    for plain in ("http://localhost:4873/@scope/tool", "http://localhost:$PORT/users/@me"):
        assert redact(plain) == plain


def test_the_private_half_of_a_putty_key_is_hidden():
    key = "Public-Lines: 1\nAAAB\nPrivate-Lines: 2\n{}\nPrivate-MAC: 00"
    assert redact(key.format(f"{BODY}\nAAAC==")) == key.format("[REDACTED]")


def test_the_hints_that_load_the_slower_finders_cover_their_tables():
    for command, signs in SECRET_ARGUMENTS.items():
        assert any(hint in f"{command} {signs[0]}" for hint in labels._COMMAND_HINTS), command
    for patterns, _, withhold in SECRET_FILES:
        assert not withhold or all(map(labels.may_name_secret_file, patterns)), patterns


def test_a_password_in_a_list_of_arguments_is_redacted():
    arguments = ["upload", "-p", "two words", "dist/*"]
    redacted = ["upload", "-p", "[REDACTED]", "dist/*"]
    assert redact_json(["twine", *arguments]) == ["twine", *redacted]
    assert redact_json({"command": "twine", "args": arguments})["args"] == redacted
    assert redact_json(["mkdir", *arguments]) == ["mkdir", *arguments]
