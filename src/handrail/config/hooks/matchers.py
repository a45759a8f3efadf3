"""Which tools a hook's `matcher` selects. The rule is the same in every runtime."""

import re
import warnings

_REGEX_CHARACTERS = frozenset("|.*+?[]()^$\\")


def matches(matcher: str, tool_name: str | None) -> bool:
    """Whether `matcher` selects the tool. On an event with no tool, even `.*` does not."""
    if matcher in ("*", ""):
        return True
    if tool_name is None:
        return False
    slashed = len(matcher) > 2 and matcher[0] == matcher[-1] == "/"
    if not slashed and _REGEX_CHARACTERS.isdisjoint(matcher):
        return matcher == tool_name
    try:
        with warnings.catch_warnings(action="ignore"):  # `[[a]` raises a FutureWarning
            return re.fullmatch(matcher[1:-1] if slashed else matcher, tool_name) is not None
    except (re.error, OverflowError, RecursionError):
        return not slashed and matcher == tool_name
