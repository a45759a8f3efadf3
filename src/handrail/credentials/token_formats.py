"""Finds secrets by their format: vendors' tokens, JWTs, AWS keys and private keys."""

from handrail.credentials.scanning import BASE64, WORD, Span, scan, skip, skip_to

# A vendor's prefix, which is kept, and the fewest characters that make a token of it.
_VENDORS = {
    **dict.fromkeys(("sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-", "sk-"), 20),
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), 20),
    **dict.fromkeys(("glpat-", "glrt-", "gldt-", "glptt-"), 20),
    **dict.fromkeys(("xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"), 10),
    **dict.fromkeys(("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"), 16),
    **dict.fromkeys(("AIza", "ya29.", "GOCSPX-"), 20),  # Google
    **dict.fromkeys(("hvs.", "hvb.", "hvr."), 20),  # Vault
    **dict.fromkeys(("dop_v1_", "doo_v1_", "dor_v1_"), 32),  # DigitalOcean
    **dict.fromkeys(("shpat_", "shpss_", "shpca_"), 32),  # Shopify
    **dict.fromkeys(("gsk_", "xai-", "pplx-", "r8_", "nvapi-", "hf_", "lsv2_", "tvly-"), 30),
    **dict.fromkeys(("npm_", "pypi-", "rubygems_", "dapi", "SG.", "ATATT", "PMAK-"), 30),
    **dict.fromkeys(("dckr_pat_", "glsa_", "glc_", "sntrys_", "sntryu_", "lin_api_"), 20),
    **dict.fromkeys(("sbp_", "sb_secret_", "ntn_", "figd_", "dp.pt.", "dp.st.", "tskey-"), 20),
    **dict.fromkeys(("AGE-SECRET-KEY-", "hooks.slack.com/services/", "/api/webhooks/"), 20),
}
_MIN_TOKEN_LENGTH = min(_VENDORS.values())
_LONGER_PREFIXES = {"sk-": ("sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-")}
_AWS_SECRET_DISTANCE = 256
_MAX_HEADER_LENGTH = 60  # between the dashes around a key


def find_by_format(text: str) -> list[Span]:
    """Find vendors' tokens, AWS keys, JWTs, basic credentials and private keys."""
    spans = private_keys(text) + scan(text, ["eyJ"], _jwt)
    if len(text) > _MIN_TOKEN_LENGTH:  # most of a log event's strings are shorter
        spans += scan(text, _VENDORS, _vendor_token)
    spans += scan(text, ("Basic ", "basic ", "BASIC "), _basic_credentials)
    searched = 0
    for start, end in sorted(scan(text, ("AKIA", "ASIA"), _aws_key_id)):
        near = max(searched, start - _AWS_SECRET_DISTANCE)
        spans += [(start, end), *_aws_secrets(text, near, end + _AWS_SECRET_DISTANCE)]
        searched = end + _AWS_SECRET_DISTANCE - 41  # a secret may have lain across the edge
    return spans


def private_keys(text: str) -> list[Span]:
    """Find the body of each PEM, PGP or PuTTY private key, even if `head` or `tail` cut it."""
    spans = scan(text, ["Private-Lines: "], _putty_lines)
    start = None
    previous = 0
    for before, after in scan(text, ["PRIVATE KEY"], _pem_header):
        if text.startswith("-----BEGIN", before):
            start = after if start is None else start
        else:
            spans.append((_key_lines(text, previous, before) if start is None else start, before))
            start = None
        previous = after
    if start is not None and not text.startswith(('"', "'", "`"), start):  # else only a mention
        spans.append((start, len(text)))
    return [(start, end) for start, end in spans if start < end]


def _putty_lines(text: str, cue: int, at: int) -> Span:
    start = skip(text, skip(text, at, "0123456789"), "\r\n")
    end = skip(text, start, BASE64 + "=\r\n")
    return start, start + len(text[start:end].removesuffix("Private").rstrip())  # `Private-MAC`


def _pem_header(text: str, cue: int, at: int) -> Span:
    start = text.rfind("-----", max(0, cue - _MAX_HEADER_LENGTH), cue)
    end = text.find("-----", at, at + _MAX_HEADER_LENGTH)
    is_header = min(start, end) >= 0 and text.startswith(("BEGIN ", "END "), start + 5)
    return (start, end + 5) if is_header else (at, at)


def _key_lines(text: str, floor: int, end: int) -> int:
    """Return where the lines of base64 before `end` begin."""
    for line in reversed(text[floor:end].splitlines(keepends=True)):
        if line.strip().strip(BASE64 + "="):
            break
        end -= len(line)
    return end


def _vendor_token(text: str, cue: int, at: int) -> Span:
    prefix = text[cue:at]
    min_length = _VENDORS[prefix]
    if text.startswith(_LONGER_PREFIXES.get(prefix, ()), cue):
        return at, at
    inside_word = cue > 0 and text[cue - 1].isalnum() and text[cue - 2 : cue - 1] != "\\"
    is_unbroken = _is_alphanumeric(text[at : at + min_length], min_length)
    if inside_word and prefix[0] != "/" and not is_unbroken:
        return at, at  # "task-runner-for-the-nightly-build"
    end = skip(text, at, WORD + prefix[-1])
    body = text[at:end]
    is_identifier = "_" in body and body.islower() and body.replace("_", "").isalpha()
    return (end, end) if len(body) < min_length or is_identifier else (at, end)


def _is_alphanumeric(body: str, length: int) -> bool:
    return len(body) == length and body.isalnum()


def _jwt(text: str, cue: int, at: int) -> Span:
    end = skip(text, at, WORD + ".=")
    return (cue, end) if text.count(".", at, end) >= 2 and end - cue >= 20 else (end, end)


def _basic_credentials(text: str, cue: int, at: int) -> Span:
    """Decode the value, which is the only way to tell `user:password` from "basic usage"."""
    from binascii import a2b_base64

    end = skip(text, at, BASE64 + "=")
    try:
        login = a2b_base64(text[at:end] + "==").decode()
    except ValueError:
        return end, end
    return (at, end) if ":" in login and login.isprintable() else (end, end)


def _aws_key_id(text: str, cue: int, at: int) -> Span:
    body = text[at : at + 16]
    return (at, at + 16) if _is_alphanumeric(body, 16) and body == body.upper() else (at, at)


def _aws_secrets(text: str, at: int, stop: int) -> list[Span]:
    """Find AWS secrets, which have no prefix: any 40 characters of base64 beside a key id."""
    spans = []
    window = text[at:stop]
    end = 0
    while (start := skip_to(window, end, BASE64)) < len(window):
        end = skip(window, start, BASE64)
        if end - start == 40:
            spans.append((at + start, at + end))
    return spans
