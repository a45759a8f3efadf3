"""The HTTP client that posts a batch, and the `Destination` interface of a collector."""

import ssl
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from http.client import BadStatusLine, HTTPException
from typing import NamedTuple, Protocol
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from handrail.errors import HandrailError
from handrail.record import Json
from handrail.text import one_line

TIMEOUT = 30
GRPC_ADVICE = "Handrail sends OTLP over HTTP: use the collector's HTTP port, which is usually 4318"
_MAX_RESPONSE = 64 * 1024


class Receipt(NamedTuple):
    rejected: int = 0  # Events that the receiver will never take, and must not be sent again.
    message: str = ""  # Why; or a warning, if none were rejected.


class Destination(Protocol):
    url: str
    headers: Mapping[str, str]
    retry_statuses: Collection[int]  # The HTTP statuses after which a batch may be sent again.

    def encode(self, events: Sequence[Json]) -> bytes: ...

    def parse_receipt(self, body: bytes) -> Receipt | None:
        """Parse a response. Return None if it is not the protocol's, such as a sign-in page."""

    def error_message(self, body: bytes) -> str:
        """Return the message in an error response, if that has the protocol's form."""


class Refused(Exception):
    """A permanent failure: sending the same request again would not help."""


class TooLarge(Refused):
    """The request was too large (HTTP 413)."""


class Unavailable(Exception):
    """A transient failure: retry after at least `wait` seconds."""

    def __init__(self, cause: str, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class _NoRedirects(HTTPRedirectHandler):
    """Refuses redirects, which would send the token elsewhere and turn the POST into a GET."""

    def redirect_request(self, *_: object) -> None:
        return None


def endpoint_url(url: str, default_path: str) -> str:
    """Validate `url`, and add the protocol's default path if it has none."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not (url.isascii() and url.strip().isprintable()) or " " in url.strip():
        raise HandrailError("The endpoint must be an address such as https://collector:4318")
    if "@" in parts.netloc:
        raise HandrailError("Give credentials in a header, not in the endpoint's address")
    return parts._replace(path=parts.path if parts.path.strip("/") else default_path).geturl()


def parse_headers(pairs: Iterable[str]) -> dict[str, str]:
    headers = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        plain = pair.isascii() and (name + value).isprintable()
        if not (plain and equals and name.replace("-", "").replace("_", "").isalnum()):
            # The text itself is not shown: it is likely to hold a token.
            raise HandrailError("A header must be NAME=VALUE, in ASCII and on one line")
        headers[name] = value
    return headers


def post(destination: Destination, body: bytes) -> Receipt:
    """Send one request, or raise `Refused` or `Unavailable`."""
    headers = {"User-Agent": "handrail", **destination.headers}
    try:
        request = Request(destination.url, body, headers)
        with build_opener(_NoRedirects).open(request, timeout=TIMEOUT) as response:
            answer = response.read(_MAX_RESPONSE)
            is_page = response.headers.get_content_type() == "text/html" and bool(answer)
    except HTTPError as error:
        with error:
            raise _classify(destination, error) from None
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Refused(f"{cause.verify_message}; SSL_CERT_FILE names a private CA") from None
        # A server that speaks only HTTP/2 opens with its settings: a frame of type 4, on stream 0.
        if isinstance(cause, BadStatusLine) and str(cause)[3:9] == "\4\0\0\0\0\0":
            raise Refused(f"the endpoint speaks gRPC. {GRPC_ADVICE}") from None
        if urlsplit(destination.url).port == 4317:  # Some just hang up.
            cause = f"{cause}. Port 4317 is for gRPC. {GRPC_ADVICE}"
        raise Unavailable(one_line(str(cause), 300)) from None
    if is_page or (receipt := destination.parse_receipt(answer)) is None:
        raise Refused(f"the answer is not a collector's: {_excerpt(answer)}")
    return receipt


def _classify(destination: Destination, error: HTTPError) -> Exception:
    try:
        answer = error.read(_MAX_RESPONSE)
    except (OSError, HTTPException):
        answer = b""
    detail = one_line(destination.error_message(answer), 200) or _excerpt(answer)
    cause = f"HTTP {error.code} {detail}".strip()
    if "grpc-status" in error.headers or "grpc" in error.headers.get_content_type():
        return Refused(f"the endpoint speaks gRPC. {GRPC_ADVICE}")
    if error.code in destination.retry_statuses:
        return Unavailable(cause, _parse_retry_after(error.headers.get("Retry-After", "")))
    return TooLarge(cause) if error.code == 413 else Refused(cause)


def _parse_retry_after(retry_after: str) -> float:
    if date := parsedate_tz(retry_after):
        return mktime_tz(date) - time.time()
    return float(retry_after) if retry_after.isdecimal() else 0


def _excerpt(answer: bytes) -> str:
    return one_line(answer.decode(errors="replace").strip(), 200)
