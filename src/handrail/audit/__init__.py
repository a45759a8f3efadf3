"""Search, scan and forward the audit log, and install the hook that records it."""


def without_surrogates(text: str) -> str:
    """Replace each lone surrogate with `?`. JSON can hold one; SQLite, CEL and protobuf cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()
