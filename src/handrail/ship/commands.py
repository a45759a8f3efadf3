"""The shell lines that Handrail writes into hooks files, and reading them back."""

import re
import shlex
from dataclasses import dataclass

from handrail.ship.adapters import CLAUDE, CURSOR, RULES
from handrail.ship.bundle import Hook, Json

PROJECT_ADAPTERS = ".openhands/hooks"
SUPPORT = ".agents/support"

# OpenHands tells a plugin's hook nothing of where the plugin is, so the hook looks in each place
# that OpenHands loads plugins from. Handrail's own runtime, or the user, may set PLUGIN_ROOT.
_SEARCH = (
    "g=$(git rev-parse --show-toplevel 2>/dev/null); o=${OH_PERSISTENCE_DIR:-~/.openhands}; "
    'for p in "$PLUGIN_ROOT" "$PWD"/.agents/plugins/* "$PWD"/.openhands/plugins/* '
    '"${g:-$PWD}"/.agents/plugins/* "${g:-$PWD}"/.openhands/plugins/* ~/.agents/plugins/* '
    '"$o"/plugins/* "$o"/plugins/installed/* "$o"/cache/plugins/* "$o"/cache/plugins/*/plugins/* '
    '""; do [ -f "$p/MARKER" ] && break; done; [ -n "$p" ] || '
    '{ echo "Cannot find the plugin NAME: set PLUGIN_ROOT to its folder." >&2; exit STATUS; }; '
    'export PLUGIN_ROOT="$p"; '
)
_PRELUDE = re.compile(
    re.sub("MARKER|NAME|STATUS", lambda _: r"[\w./-]+", re.escape(_SEARCH))
    + r'|export PLUGIN_ROOT="\$\w+[\w./-]*"; '
)


@dataclass(frozen=True, slots=True)
class Home:
    """Where a set-up's own files will be when its hooks run."""

    path: str = ""  # from the project, or from `~`; empty if only the installer will know
    plugin: str = ""  # its name, if OpenHands is to load it as a plugin
    adapters: str = '"$PLUGIN_ROOT"/hooks'

    @property
    def marker(self) -> str:
        """The file by which a plugin's hooks know their own folder."""
        return f"hooks/{self.plugin}.root"

    def prelude(self, event: str) -> str:
        if not self.plugin:
            path = self.path.replace("~", "$HOME") if self.path[0] == "~" else f"$PWD/{self.path}"
            return f'export PLUGIN_ROOT="{path.removesuffix("/.")}"; '
        # A guard that cannot run must not let calls through. A lost Stop hook must not loop.
        status = "2" if event == "PreToolUse" else "1"
        return (
            _SEARCH.replace("MARKER", self.marker)
            .replace("NAME", self.plugin)
            .replace("STATUS", status)
        )


def group(hook: Hook, home: Home, *, from_plugin: bool) -> Json:
    """The hook as one entry of an event's list."""
    line = shlex.quote(hook.command) if hook.adapters and hook.command else hook.command
    for script, *arguments in reversed(hook.adapters):
        root = ' --plugin-root "$PLUGIN_ROOT"' if script == CLAUDE and from_plugin else ""
        line = " ".join(
            [f"python3 {home.adapters}/{script}{root}", *map(shlex.quote, arguments), line]
        )
    if "PLUGIN_ROOT" in line:
        line = home.prelude(hook.event) + line
    entry = {"type": "command", "command": line.strip()} if line else {}
    return {"matcher": hook.matcher, "hooks": [entry | hook.settings]}


def without_prelude(command: str) -> str:
    found = _PRELUDE.match(command)
    return command[found.end() :] if found else command


def read_back(hook: Hook) -> None:
    """Take apart a line that `convert` wrote, so that it can be written for another home."""
    if not hook.command.startswith(f"python3 {PROJECT_ADAPTERS}/{CLAUDE} "):
        return
    try:
        words = shlex.split(hook.command)
    except ValueError:
        return
    scripts = {f"{PROJECT_ADAPTERS}/{script}": script for script in (CLAUDE, CURSOR, RULES)}
    starts = [index for index, word in enumerate(words) if word in scripts]
    script, *arguments = words[starts[-1] :]
    only_rules = scripts[script] == RULES and arguments[:1] != ["if"]
    hook.command = "" if only_rules else words.pop()
    ends = [start - 1 for start in starts[1:]] + [len(words)]
    hook.adapters = tuple(
        (scripts[words[start]], *words[start + 1 : end])
        for start, end in zip(starts, ends, strict=True)
    )
