"""Reads a command's arguments as getopt would, knowing only which options take a value."""

from collections.abc import Sequence

GIT_OPTIONS = "-C -c --git-dir --work-tree --namespace"  # Before the subcommand, with a value.


class Options:
    """Parsed arguments. `valued` lists the options that take a value, separated by spaces.

    Options and operands may mix, unless `ordered`: then the first operand ends the options, as it
    does for `sudo` and other programs that go on to run a command.
    """

    def __init__(self, arguments: Sequence[str], valued: str = "", *, ordered: bool = False):
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.after_dashes: list[str] = []
        takes_value = valued.split()
        rest = iter(arguments)
        for word in rest:
            if word == "--":
                self.after_dashes = list(rest)
                self.operands += self.after_dashes
            elif word.startswith("--"):
                name, equals, value = word.partition("=")
                if name in takes_value and not equals:
                    value = next(rest, "")
                self.given.append((name, value))
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes_value:
                        self.given.append((f"-{letter}", word[end:] or next(rest, "")))
                        break
                    self.given.append((f"-{letter}", ""))
            else:
                self.operands += [word, *rest] if ordered else [word]

    def has(self, names: str) -> bool:
        """Whether any of these options is given. A long one may be abbreviated."""
        return any(
            name == given or (given.startswith("--") and name.startswith(given))
            for given, _ in self.given
            for name in names.split()
        )

    def values(self, names: str) -> list[str]:
        return [value for given, value in self.given if given in names.split()]

    def last(self, names: str) -> str:
        """Return the value of the last of these options, or "" if none is given."""
        return next(reversed(self.values(names)), "")
