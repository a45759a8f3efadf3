import pytest

from handrail.credentials.placeholders import is_placeholder


@pytest.mark.parametrize(
    "value",
    [
        "",
        "$token",
        "Bearer ${TOKEN}",
        "Bearer $token",
        "<key>",
        "your-key",
        "sk-xxxxxx",
        "/run/secrets/db",
    ],
)
def test_a_certain_placeholder(value):
    assert is_placeholder(value)
    assert is_placeholder(value, lenient=True)


@pytest.mark.parametrize("value", ["MY_API_KEY", "postgres", "k3y0000001"])
def test_a_likely_placeholder_counts_only_when_lenient(value):
    assert not is_placeholder(value)
    assert is_placeholder(value, lenient=True)


@pytest.mark.parametrize("value", ["Zq7xK2mW9p", "Zq7x$k2mW9p", "Zq7x$KMW", "$ecret99"])
def test_a_password_is_none_even_with_a_dollar_in_it(value):
    assert not is_placeholder(value)
    assert not is_placeholder(value, lenient=True)
