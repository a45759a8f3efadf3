"""The files that well-known programs write, going by their arguments."""

import os
from collections.abc import Sequence

# The options that take a value, which is then no operand.
_VALUED = {
    "shred": "-n -s",
    "touch": "-d -r -t",
    "truncate": "-s -r",
    **dict.fromkeys(("sed", "gsed", "perl"), "-e -f"),
    **dict.fromkeys(("cp", "install", "ln", "mv"), "-t -m -o -g -S"),
    **dict.fromkeys(("scp", "rsync"), "-i -o -F -J -e"),
    "curl": "-o --output",
    "wget": "-O --output-document -P",
}


def operand_writes(name: str, arguments: Sequence[str]) -> list[dict[str, str]]:
    """Return `{path, op}` for each file that the program `name` evidently writes."""
    if name == "git" and arguments and arguments[0] in ("rm", "mv"):
        name, *arguments = arguments
    options, operands = _split(arguments, _VALUED.get(name, "").split())
    writes = _writes(name, options, operands)
    return [{"path": path, "op": op} for op, paths in writes for path in paths if path.strip("-")]


def _writes(name: str, options: dict[str, str], operands: list[str]) -> list[tuple[str, list[str]]]:
    def values(*names: str) -> list[str]:
        return [options[each] for each in names if each in options]

    match name:
        case "rm" | "unlink":
            return [("delete", operands)]
        case "shred":
            return [("delete" if values("-u", "--remove") else "write", operands)]
        case "touch" | "truncate":
            return [(name, operands)]
        case "tee":
            return [("append" if values("-a", "--append") else "write", operands)]
        case "sed" | "gsed" | "perl" if values("-i", "--in-place"):
            return [("edit", operands if values("-e", "-f", "--expression") else operands[1:])]
        case "dd":
            return [("write", [each[3:] for each in operands if each.startswith("of=")])]
        case "curl" | "wget" if not values("--spider"):
            named = (
                values("-o", "--output") if name == "curl" else values("-O", "--output-document")
            )
            if named or (name == "curl" and not values("-O", "--remote-name")):
                return [("write", named)]
            urls = [each.partition("?")[0] for each in operands if "://" in each]
            return [("write", _inside(options.get("-P", ""), urls))]
        case "cp" | "install" | "ln" | "mv" | "scp" | "rsync" if operands:
            *sources, target = [*operands, *values("-t")]
            into = values("-t") or len(sources) > 1 or target.endswith("/")
            targets = _inside(target, sources) if into else [target] * len(sources)
            if name == "mv":
                return [("move_from", sources), ("move_to", targets)]
            remote = name in ("scp", "rsync") and ":" in target
            return [] if remote else [("link" if name == "ln" else "write", targets)]
    return []


def _inside(folder: str, paths: Sequence[str]) -> list[str]:
    return [os.path.join(folder, os.path.basename(path.rstrip("/"))) for path in paths]


def _split(arguments: Sequence[str], valued: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return the options with their values, and the operands."""
    options, operands, words = {}, [], iter(arguments)
    for word in words:
        if word == "--":
            operands += list(words)
        elif word.startswith("--"):
            option, equals, value = word.partition("=")
            options[option] = next(words, "") if option in valued and not equals else value
        elif word.startswith("-"):
            for at, letter in enumerate(word[1:], 2):
                options[f"-{letter}"] = ""
                if f"-{letter}" in valued:
                    options[f"-{letter}"] = word[at:] or next(words, "")
                    break
        else:
            operands.append(word)
    return options, operands
