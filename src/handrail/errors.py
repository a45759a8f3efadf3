"""Exceptions that are shown to users as a message, without a traceback."""


class HandrailError(Exception):
    """Input that cannot be used. The message names the cause; the command exits with 2."""


class MissingExtraError(HandrailError):
    def __init__(self, feature: str, extra: str) -> None:
        # Not `pip install handrail[...]`: that name on PyPI is not ours.
        super().__init__(
            f"{feature} needs the `{extra}` extra. Install Handrail again with it, from its folder "
            f"or its git URL: pip install '.[{extra}]'"
        )
