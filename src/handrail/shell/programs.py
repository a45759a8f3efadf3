"""Tables of the programs that run other code: shells, interpreters and wrappers such as `env`."""

import os

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
# The language of each shell and interpreter. "sh" is POSIX shell, without bash's extensions.
INTERPRETERS = {
    **dict.fromkeys(("sh", "dash", "ash"), "sh"),
    **dict.fromkeys(("bash", "zsh", "ksh"), "bash"),
    **dict.fromkeys(("csh", "tcsh"), "csh"),
    **dict.fromkeys(("python", "pypy"), "python"),
    **dict.fromkeys(("node", "bun", "deno", "tsx"), "javascript"),
    **{name: name for name in ("fish", "ruby", "perl", "php", "pwsh", "lua")},
}
SCRIPT_SUFFIXES = {
    **dict.fromkeys((".sh", ".bash"), "bash"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts"), "javascript"),
    ".py": "python",
    ".rb": "ruby",
    ".pl": "perl",
    ".ps1": "pwsh",
}
# For each wrapper: its options that take a value, and how many operands precede the command.
WRAPPERS = {
    "sudo": ("-u -g -p -h -C -D -R -T -U --user --group --prompt --host --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    "exec": ("-a", 0),
    "time": ("-f -o --format --output", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n --class --classdata", 0),
    "stdbuf": ("-i -o -e", 0),
    "strace": ("-e -o -p -s", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "flock": ("-w -E --timeout", 1),
    "chroot": ("", 1),
    "taskset": ("", 1),
    "xvfb-run": ("-n -s --server-args", 0),
    **dict.fromkeys(("npx", "bunx"), ("-p --package", 0)),
    "uvx": ("-p --python --from --with", 0),
    **dict.fromkeys(("command", "builtin", "coproc"), ("", 0)),
    **dict.fromkeys(("nohup", "setsid", "busybox", "caffeinate"), ("", 0)),
}
# Package managers, each with the subcommands that make it a wrapper, as in `uv run`.
PROJECT_RUNNERS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "pipx", "conda"), ("run",)),
    **dict.fromkeys(("bundle", "npm", "pnpm", "yarn"), ("exec", "dlx")),
}


def interpreter_language(program: str) -> str | None:
    """Return the language of a shell or interpreter such as `/usr/bin/python3.12`, else None."""
    return INTERPRETERS.get(os.path.basename(program).rstrip("0123456789."))
