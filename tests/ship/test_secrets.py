"""What `pack` takes for a secret. All of them are made up."""

import pytest

from handrail.edits import File
from handrail.errors import HandrailError
from handrail.ship.pack import pack
from handrail.ship.secrets import command_holds_secret, find_secrets, holds_secret
from tests.support.files import write
from tests.support.setups import hooks

PASSWORDS = ["x9z", "swordfish", "123456", "pa$$word", "Xk9$QZ2m", "Tr0ub4dor$", "my.dog", "/k8Xz9"]
HARMLESS = ["${VAR}", "$VAR", "${VAR:-}", "${A:-${B}}", "${VAR:?unset}", "<password>", "your-key"]
PATHS = ["/run/secrets/key", "~/.config/key", "${HOME}/key", "./key", "${KEY:-/run/secrets/key}"]
COMMANDS = [
    "PGPASSWORD=@@ psql",
    "export DB_PASSWORD='@@'",
    "psql postgres://app:@@@db/app",
    'run "${DB_PASSWORD:-@@}"',
    "run --password @@",
]


def servers(value):
    url = f"postgres://app:{value}@db/app"
    yield {"command": "s", "env": {"DB_PASSWORD": value}}
    yield {"command": "s", "env": {"DB_PASSWORD": f"${{DB_PASSWORD:-{value}}}"}}
    yield {"command": "s", "args": ["--password", value]}
    yield {"command": "sh", "args": ["-c", f"PGPASSWORD={value} psql"]}
    yield {"url": "https://mcp.invalid", "headers": {"Authorization": f"Bearer {value}"}}
    if "/" not in value:
        yield {"command": "s", "env": {"DATABASE_URL": url}}
        yield {"command": "s", "args": [url]}
        yield {"url": f"https://app:{value}@mcp.invalid"}


def commands(value):
    usable = (each for each in COMMANDS if "/" not in value or "://" not in each)
    return [each.replace("@@", value, 1) for each in usable]


def found(name, text):
    return any(find_secrets({name: File(text.encode())}))


@pytest.mark.parametrize("value", PASSWORDS)
def test_a_password_counts_however_weak(value):
    assert [each for each in servers(value) if not holds_secret(each)] == []
    assert [each for each in commands(value) if not command_holds_secret(each)] == []
    assert [each for each in commands(value) if not found("a.sh", each)] == []
    assert found("a.py", f'password = "{value}"')
    assert found("a.py", f'os.environ.get("DB_PASSWORD", "{value}")')


@pytest.mark.parametrize("value", HARMLESS + PATHS)
def test_a_variable_path_or_placeholder_does_not(value):
    assert [each for each in servers(value) if holds_secret(each)] == []
    for name in ("a.sh", "a.md"):
        assert [each for each in commands(value) if found(name, each)] == []


@pytest.mark.parametrize(
    ("name", "text", "is_secret"),
    [
        ("a.md", "Run `PGPASSWORD=hunter2 psql`.", True),
        ("a.md", "Use postgres://app:$uperS3cret@db/app", True),
        ("a.md", "Set ${DB_PASSWORD:-hunter2}", True),
        ("a.md", "---\nenv:\n  PGPASSWORD: hunter2\n---", True),
        ("a.md", "postgres://user:password@localhost or postgres://app:PASSWORD@host", False),
        ("a.md", "PGPASSWORD=mypassword psql, API_KEY=sk-..., TOKEN=***", False),
        ("a.md", "The token: a word. Password: required.", False),
        ("a.sh", "PASSWORD='$ecret'", True),
        ("a.sh", 'TOKEN=$1; PASSWORD="$password"; SECRET=$(cat "$f"); API_KEY=`cat f`', False),
        ("a.sh", 'echo "No token: run gh auth login first"\nmkdir -p out', False),
        ("a.sh", 'grep -E "password=|token=" "$file" && USE_AUTH=true', False),
        ("a.sh", 'git push "https://x-access-token:$TOKEN@host/repo"', False),
        ("a.py", 'os.system("PGPASSWORD=hunter2 psql")', True),
        ("a.py", 'token = s.peek()\nAPI_KEY=os.environ["API_KEY"]\npassword: str = ""', False),
        ("a.py", 'url = f"postgres://app:{password}@db"\ngetpass("Password: ")', False),
        ("a.js", "const url = process.env.DB_PASSWORD || 'hunter2'", True),
        ("a.js", "fetch(url, {headers: {Authorization: `Bearer ${token}`}})", False),
    ],
)
def test_each_kind_of_file_has_its_threshold(name, text, is_secret):
    assert found(name, text) == is_secret


def test_a_hooks_password_is_refused_through_its_adapter(project, tmp_path):
    write(project, {".claude/settings.json": hooks("run --password 'x9z'", matcher="Bash")})
    with pytest.raises(HandrailError, match=r"settings\.json#PreToolUse\[1\] holds") as caught:
        pack(project, tmp_path / "out", {})
    assert "x9z" not in str(caught.value)
    assert pack(project, tmp_path / "out", {}, allow=["hooks/hooks.json"]).plan


@pytest.mark.parametrize(
    "word", ["Example2024!", "hunter2example", "Tr0ub-your-4dor", "changeme99Zq"]
)
def test_a_password_is_no_placeholder_for_containing_ones_word(word):
    assert holds_secret({"env": {"DB_PASSWORD": word}})


@pytest.mark.parametrize("word", ["example", "example-api-key", "sk-your-key-here", "CHANGEME"])
def test_a_placeholder_in_plain_words_is_accepted(word):
    assert not holds_secret({"env": {"DB_PASSWORD": word}})
