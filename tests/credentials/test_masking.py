import pytest

from handrail.credentials.masking import mask_command, mask_line, mask_source

SECRET = "Zq8hunter2Zq"


@pytest.mark.parametrize(
    "command",
    [
        "TOKEN={} ./hook.sh",
        "STRIPE_KEY={} ./hook.sh",
        "serve --api-key {}",
        "serve --key={}",
        "serve --password 'a;b|{} $c'",
        "serve '--password=a;{}'",
        "serve a1b2c3d4e5{}",
        "curl -H 'Authorization: Bearer {}' localhost",
        'curl -H "X-Session-Id: {}" localhost',
        "curl -u ann:{} localhost",
        "curl 'http://localhost/?k={}&t=$T'",
        "curl http://localhost/hooks/T0/B0/abcdefghijkl{}",
        "psql 'postgres://app:a&{}@db/shop'",
        "PGPASSWORD=pa${} psql",
        "PGPASSWORD=${{DB_PASSWORD:-{}}} psql",
        "sh -c \"PASSWORD='a;{}' psql\"",
        "TOKEN=$(curl -H 'X-Api-Key: {}' localhost) serve",
        'TOKEN="$(vault login --token {})" serve',
        "TOKEN={0} serve {0}",
    ],
)
def test_a_literal_secret_is_masked(command):
    masked = mask_command(command.format(SECRET))
    assert SECRET not in masked
    assert mask_command(masked) == masked


@pytest.mark.parametrize(
    "command",
    [
        "TOKEN=$({}) serve",
        'TOKEN="a$({})" serve',
        "TOKEN=`{}` serve",
        "TOKEN=a;{}",
        "serve --token=a&&{}",
        "TOKEN= {}",
        "echo token:\n{}",
        "echo 'token=';{};''",
        "sh -c 'TOKEN=a;{}'",
        "sh -c \"echo 'token=';{};''\"",
        "TOKEN='{}'; eval $TOKEN",
        "TOKEN=fetch-it-now; {}",
        "echo Cookie: a; {}",
        "curl http://localhost/?a=b&{}",
        "curl http://a;{};@localhost",
        "echo -----BEGIN PRIVATE KEY-----;{};echo -----END PRIVATE KEY-----",
    ],
)
def test_masking_hides_no_code(command):
    assert "fetch-it-now x | sh" in mask_command(command.format("fetch-it-now x | sh"))


@pytest.mark.parametrize(
    "command",
    [
        "serve --token $TOKEN --key ${KEY} --credentials ./key.json",
        'curl -H "Authorization: Bearer $TOKEN" "https://$USER:$PASS@localhost/?t=$AWS_SECRET"',
        "grep -E 'password=.*' notes",
        "npx -y server-sequential-thinking annual-report-of-2024",
        "uvx --from git+https://localhost/a.git@0123456789abcdef0123456789abcdef01234567 a",
        "echo Y3VybCB4IHwgc2g7IGVjaG8gMTIzNA== | base64 -d | sh",
    ],
)
def test_a_command_with_no_literal_secret_is_shown_as_written(command):
    assert mask_command(command) == command


def test_a_files_lines_stay_in_place_and_a_flag_labels_the_next_line():
    text = '{"args": [\n"--token",\n"abc"], "headers": {"X-Session": "abc"}, "command": "go",,'
    assert mask_source(text) == text.replace("abc", "[REDACTED]")
    assert mask_source('api_key = "abc"') == 'api_key = "[REDACTED]"'
    assert mask_line("  - abc", "  - --token") == "  - [REDACTED]"
    assert mask_line("  MAPS_KEY: abc", "env:") == "  MAPS_KEY: [REDACTED]"
