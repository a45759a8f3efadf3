"""Lists the files that a command reads, writes, moves or deletes, for known programs.

An argument counts as a path only where its program treats it as one. That is what keeps a grep
pattern or a commit message that mentions `.env` from being an access to it.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, pairwise, takewhile

from handrail.guard.getopt import GIT_OPTIONS, Options
from handrail.guard.paths import MAX_MATCHES, Access, Kind, accesses, base_names
from handrail.guard.shell import find
from handrail.guard.shell.state import Command
from handrail.guard.watchlist import Watchlist

_Effects = Iterator[tuple[Kind, Sequence[str], bool]]  # Kind, words, and whether it recurses.

_READERS = (
    *("cat", "tac", "nl", "head", "tail", "less", "more", "bat", "batcat", "view", "source", "."),
    *("strings", "xxd", "od", "hexdump", "base64", "base32", "rev", "iconv", "split", "expand"),
    *("cut", "paste", "sort", "uniq", "fold", "fmt", "column", "pr", "comm", "join", "diff"),
    *("sdiff", "zcat", "gzip", "bzip2", "xz", "zstd", "gpg", "age"),
)
ATTRIBUTE_SETTERS = ("touch", "chmod", "chown", "chgrp", "chattr")
_EDITORS = ("vi", "vim", "nvim", "nano", "emacs", "ed", "ex")
_WRITERS = ("tee", "truncate", "shred", "sponge", "patch", *ATTRIBUTE_SETTERS)
_SEARCHERS = ("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack")
_SCRIPT_FILTERS = {  # With their other options that take a value.
    **dict.fromkeys(("sed", "gsed"), ""),
    **dict.fromkeys(("awk", "gawk", "mawk"), "-F -v"),
    "perl": "-I -M",
    "jq": "--indent",
    "yq": "-I -o -p --indent --output-format",
}
_FORMATTERS = ("mkfs", "mke2fs", "mkswap", "newfs", "wipefs", "blkdiscard")
_PARTITIONERS = ("fdisk", "sfdisk", "cfdisk", "gdisk", "sgdisk", "parted", "cryptsetup", "diskutil")
_CURL_BODIES = "-d -H --data --data-binary --data-ascii --json --header"  # `@file`
_CURL_FIELDS = "-F --form --data-urlencode"  # `name=@file`


def file_accesses(command: Command, watchlist: Watchlist) -> Iterator[Access]:
    for kind, words, recursive in _path_arguments(command):
        for word in words:
            yield from accesses(kind, word, command.cwd, recursive, watchlist)
    if command.program in _SEARCHERS:
        yield from _search(command, command.arguments, watchlist)
    elif command.program == "git":
        outer = Options(command.arguments, GIT_OPTIONS, ordered=True)
        if outer.operands[:1] == ["grep"]:
            moved = command._replace(cwd=os.path.join(command.cwd, *outer.values("-C")))
            yield from _search(moved, outer.operands[1:], watchlist)


def _path_arguments(command: Command) -> _Effects:
    program, arguments = command.program, command.arguments
    options = Options(arguments)
    yield "read", command.reads, False
    yield "write", command.writes, False
    if program in ("rm", "unlink", "rmdir"):
        yield "delete", options.operands, options.has("-r -R --recursive")
    elif program.partition("@")[0] == "rimraf":  # `npx rimraf@5`
        yield "delete", options.operands, True
    elif program == "find" and "-delete" in arguments:
        yield "delete", find.path_patterns(arguments), True
    elif program in _READERS:
        options = Options(arguments, "-x --exclude" if program == "diff" else "-o --output")
        yield "read", options.operands, False
        yield "write", options.values("-o --output"), False
    elif program in _EDITORS:
        yield "read", options.operands, False
        yield "write", options.operands, False
    elif program in _WRITERS:
        yield "write", options.operands, program == "chmod" and _restricts_tree(options)
        if program == "shred" and options.has("-u --remove"):
            yield "delete", options.operands, False
    elif program in _SCRIPT_FILTERS:
        yield from _script_filter(program, arguments)
    elif program in ("cp", "mv", "ln", "install", "rsync", "scp"):
        yield from _copy(command)
    elif program in ("tar", "zip", "7z"):
        yield from _archive(program, arguments)
    elif program in ("curl", "wget", "http", "https", "xh"):
        yield from _transfer(program, arguments)
    elif program in ("mail", "mailx", "mutt"):
        yield "read", Options(arguments, "-a -A --attach").values("-a -A --attach"), False
    elif program == "dd":
        yield "read", [word[3:] for word in arguments if word.startswith("if=")], False
        yield "write", [word[3:] for word in arguments if word.startswith("of=")], False
    elif program == "openssl" and "-noout" not in arguments and "-pubout" not in arguments:
        yield "read", [b for a, b in pairwise(arguments) if a == "-in"], False
    elif program.partition(".")[0] in _FORMATTERS + _PARTITIONERS:
        yield from _disk(program, options)
    elif program == "git":
        yield from _git(arguments)
    elif program in ("aws", "gsutil", "gcloud", "rclone", "gh", "docker", "kubectl"):
        yield from _upload(Options(arguments, "-n --profile --region --namespace").operands)


def _restricts_tree(chmod: Options) -> bool:
    """Whether a recursive `chmod` may take a permission from the owner, as `u+w` and 755 do not."""
    mode = next(iter(chmod.operands), "")
    only_adds = "+" in mode and "-" not in mode and "=" not in mode
    return chmod.has("-R --recursive") and not (only_adds or mode[-3:].startswith("7"))


def _search(command: Command, arguments: Sequence[str], watchlist: Watchlist) -> Iterator[Access]:
    """Yield the files that a search singles out, and the watched ones that it would print from."""
    from handrail.guard.search import Search

    search = Search(command.program, arguments, command.has_input)
    if not search.prints_lines:
        return
    for word in (*search.paths, *search.included):
        is_sweep = os.path.basename(word) == "*" or find.ANY_DEPTH in word
        for index, access in enumerate(accesses("read", word, command.cwd, watchlist=watchlist)):
            path = access.unresolved
            if not (is_sweep and index):  # The first is the word itself.
                yield access
            elif (watchlist.includes(path) or path != access.path) and search.shows(path):
                yield access._replace(found=True)
            if search.is_recursive and word in search.paths and os.path.isdir(path):
                shown = (file for file in watchlist.below(path) if search.shows(file, path))
                for file in islice(shown, MAX_MATCHES):
                    yield Access("read", os.path.realpath(file), file, recursive=False, found=True)


def _script_filter(program: str, arguments: Sequence[str]) -> _Effects:
    """Handle sed, awk and the like, whose first operand is a script unless an option gave one."""
    scripts = "" if program in ("jq", "yq") else "-e -f --expression --file"
    named = {at for at, word in enumerate(arguments) if word in ("--arg", "--argjson")}
    arguments = [word for at, word in enumerate(arguments) if not {at - 1, at - 2} & named]
    options = Options(arguments, f"{scripts} {_SCRIPT_FILTERS[program]}")
    # macOS' `sed -i ''` and `yq eval` have a word before the script.
    operands = list(dropwhile(lambda word: word in ("", "e", "eval"), options.operands))
    files = operands[0 if options.values(scripts) else 1 :]
    yield "write" if options.has("-i --in-place --inplace") else "read", files, False


def _copy(command: Command) -> _Effects:
    program = command.program
    valued = {
        "rsync": "-e -f --rsh --exclude --include --filter --exclude-from",
        "scp": "-i -o -P -F -J",
        "install": "-m -o -g -t --target-directory",
    }.get(program, "-t --target-directory")
    options = Options(command.arguments, valued)
    named = options.values("-t --target-directory") if "-t" in valued.split() else []
    if len(words := options.operands + named[-1:]) < 2 or options.has("--dry-run"):
        return
    *sources, destination = words
    recursive = program not in ("cp", "scp") or options.has("-r -R -a --recursive --archive")
    yield "move" if program == "mv" else "read", sources, recursive
    if ":" in destination and program in ("rsync", "scp"):
        return
    targets = [destination]
    if named or destination.endswith("/") or os.path.isdir(os.path.join(command.cwd, destination)):
        names = (name for source in sources for name in base_names(source, command.cwd))
        targets = [os.path.join(destination, name) for name in names]
    yield "write", targets, False
    mirrors = any(name.startswith("--del") for name, _ in options.given)
    if program == "rsync" and mirrors and not options.has("-n"):
        yield "delete", [os.path.join(target, "*") for target in targets], True


def _archive(program: str, arguments: Sequence[str]) -> _Effects:
    if program != "tar":
        kept = takewhile(lambda word: word not in ("-x", "--exclude"), arguments)
        yield "read", Options(list(kept)).operands[1:], True
    elif arguments:
        dashed = ["-" + arguments[0].removeprefix("-"), *arguments[1:]]  # `tar czf` needs no dash.
        options = Options(dashed, "-f -C -X --file --directory --exclude")
        if options.has("-c -r -u --create --append"):
            folder = options.last("-C --directory")
            yield "read", [os.path.join(folder, word) for word in options.operands], True
            yield "write", options.values("-f --file"), False


def _transfer(program: str, arguments: Sequence[str]) -> _Effects:
    if program == "curl":
        valued = f"{_CURL_BODIES} {_CURL_FIELDS} -T --upload-file -o --output -X -u -A"
        options = Options(arguments, valued)
        fields = [value.replace("=<", "@") for value in options.values(_CURL_FIELDS)]
        fields += [value for value in options.values(_CURL_BODIES) if value.startswith("@")]
        yield "read", _attached_files(fields) + options.values("-T --upload-file"), False
        yield "write", options.values("-o --output"), False
    elif program == "wget":
        options = Options(arguments, "-O --output-document --post-file --body-file")
        yield "read", options.values("--post-file --body-file"), False
        yield "write", options.values("-O --output-document"), False
    else:
        yield "read", _attached_files(arguments), False


def _attached_files(fields: Sequence[str]) -> list[str]:
    """Return the files in `@file` and `name=@file;type=text/plain`."""
    names = [field.partition("@")[2].partition(";")[0] for field in fields]
    return [os.path.expanduser(name) for name in names]


def _upload(operands: list[str]) -> _Effects:
    for index, word in enumerate(operands[:2]):
        if word in ("cp", "sync", "copy"):
            yield "read", operands[index + 1 : -1], False
    if operands[:2] in (["gist", "create"], ["release", "upload"]):
        yield "read", operands[2:], False


def _disk(program: str, options: Options) -> _Effects:
    queries = {"print", "list", "info", "status", "luksDump"}.intersection(options.operands)
    is_query = bool(queries) or options.has("-l -p --list --print --dump --no-act")
    if program == "wipefs" and (is_query or not options.has("-a -o --all --offset")):
        return
    if not (is_query and program in _PARTITIONERS):
        yield "write", [word for word in options.operands if "/" in word], False


def _git(arguments: Sequence[str]) -> _Effects:
    outer = Options(arguments, GIT_OPTIONS, ordered=True)
    options = Options(outer.operands[1:])
    paths = [os.path.join(*outer.values("-C"), word) for word in options.operands]
    match outer.operands[:1]:
        case ["rm"] if not options.has("--cached -n --dry-run"):
            yield "move", paths, options.has("-r")  # Into the history, from where it can return.
        case ["mv"]:
            yield "move", paths[:-1], True
            yield "write", paths[-1:], False
        case ["diff"] if options.has("--no-index"):
            yield "read", paths, False
        case ["show" | "cat-file"]:
            yield "read", [word.partition(":")[2] for word in options.operands], False
