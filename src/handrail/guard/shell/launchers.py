"""Finds what `sudo`, `env`, `xargs`, `find -exec`, `sh -c` and the like go on to run."""

from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile

from handrail.guard.getopt import GIT_OPTIONS, Options
from handrail.guard.shell import find
from handrail.guard.shell.state import DOWNLOADED, UNKNOWN, Command
from handrail.shell.programs import PROJECT_RUNNERS, SHELLS, WRAPPERS, interpreter_language

IN_THIS_SHELL = ("eval", "source", ".", "command", "builtin", "time")


class Launch:
    """Either a script for a shell, with `argv` as its `$0`, `$1`..., or a command."""

    def __init__(
        self,
        argv: Sequence[str] = (),
        *,
        script: str | None = None,
        folder: str = "",
        variables: dict[str, str] | None = None,
    ):
        self.argv, self.script, self.folder = tuple(argv), script, folder
        self.variables = variables or {}  # As in `env NAME=value`.


def launches(command: Command, stdin: str, read_file: Callable[[str], str]) -> Iterator[Launch]:
    """Yield what a command runs. `read_file` returns the text of a file written earlier."""
    program, arguments = command.program, command.arguments
    if program in WRAPPERS:
        yield from _wrapped(program, arguments, stdin)
    elif program in SHELLS or program in ("source", "."):
        yield _shell(arguments, stdin, read_file)
    elif interpreter_language(program):
        yield from _interpreted(arguments, read_file)
    elif program in ("xargs", "parallel"):
        yield from _xargs(arguments, stdin)
    elif program == "find":
        yield from map(Launch, find.exec_commands(arguments))
    elif program in ("su", "runuser", "script"):
        scripts = Options(arguments, "-c --command").values("-c --command")
        yield Launch(script=scripts[0] if scripts else stdin)
    elif program == "eval":
        yield Launch(script=" ".join(arguments))
    elif program == "watch":
        yield Launch(script=" ".join(Options(arguments, "-n --interval", ordered=True).operands))
    elif program == "tmux" and arguments[:1] in (("new",), ("new-session",), ("new-window",)):
        yield Launch(script=" ".join(Options(arguments[1:], "-c -n -s -t", ordered=True).operands))
    elif program == "trap":
        yield Launch(script=next(iter(Options(arguments).operands), ""))
    elif program == "alias":
        yield from (Launch(script=word.partition("=")[2]) for word in arguments)
    elif program == "git":
        words = Options(arguments, GIT_OPTIONS, ordered=True).operands
        if words[:2] == ["submodule", "foreach"]:
            script = " ".join(Options(words[2:], ordered=True).operands)
            yield Launch(script=script, folder=UNKNOWN)
    elif arguments and arguments[0] in PROJECT_RUNNERS.get(program, ()):
        valued = "-n -p --name --python --with --extra --group --env-file"
        yield Launch(Options(arguments[1:], valued, ordered=True).operands)
    elif command.argv and "/" in command.argv[0] and read_file(command.argv[0]) != UNKNOWN:
        script = read_file(command.argv[0])
        if not script.startswith("#!") or script.partition("\n")[0].endswith(SHELLS):
            yield Launch(command.argv, script=script)


def _wrapped(program: str, arguments: Sequence[str], stdin: str) -> Iterator[Launch]:
    valued, skipped = WRAPPERS[program]
    options = Options(arguments, valued, ordered=True)
    argv = list(dropwhile(lambda word: "=" in word or word == "-", options.operands[skipped:]))
    folder = options.last("-C --chdir" if program == "env" else "-D --chdir")
    if program == "command" and options.has("-v -V"):
        return
    if program == "env" and (split := options.values("-S --split-string")):
        yield Launch(script=" ".join([*split, *argv]), folder=folder)
    elif program == "flock" and argv[:1] == ["-c"]:
        yield Launch(script=" ".join(argv[1:]))
    elif program == "sudo" and not argv and options.has("-s -i --shell --login"):
        yield Launch(script=stdin)
    elif argv:
        assigned = [word.partition("=") for word in options.operands[skipped : -len(argv)]]
        yield Launch(argv, folder=folder, variables={name: value for name, _, value in assigned})


def _shell(arguments: Sequence[str], stdin: str, read_file: Callable[[str], str]) -> Launch:
    arguments = ["-o" if w == "+o" else w for w in arguments if w == "+o" or w[:1] != "+"]
    options = Options(arguments, "-o -O --rcfile --init-file", ordered=True)
    operands = options.operands
    if options.has("-n"):
        return Launch(script="")
    if options.has("-c"):
        return Launch(operands[1:], script=operands[0] if operands else "")
    if options.has("-s") or not operands:
        return Launch(["sh", *operands], script=stdin)
    script = read_file(operands[0])
    # A script that we cannot see is still a command by that name, to the user's rules.
    return Launch(operands) if script == UNKNOWN else Launch(operands, script=script)


def _interpreted(arguments: Sequence[str], read_file: Callable[[str], str]) -> Iterator[Launch]:
    """Yield a launch if an interpreter runs a download. Its code is otherwise not read."""
    inline = "-c -e -E -m -r -p -V --eval --print --version"
    options = Options(arguments, f"{inline} -W -X", ordered=True)
    code = options.values(inline) or [read_file(options.operands[0] if options.operands else "-")]
    if code[0].startswith(DOWNLOADED):
        yield Launch([DOWNLOADED])


def _xargs(arguments: Sequence[str], stdin: str) -> Iterator[Launch]:
    valued = "-a -d -E -I -J -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs"
    options = Options(arguments, valued, ordered=True)
    template, items = options.operands, stdin.replace("\0", " ").split() or [UNKNOWN]
    if ":::" in template:
        template, items = template[: template.index(":::")], template[template.index(":::") + 1 :]
    slot = options.last("-I -J --replace") or "{}"
    if any(slot in word for word in template):
        yield from (Launch([word.replace(slot, item) for word in template]) for item in items)
    elif template:
        yield Launch([*template, *items])
