"""Build the shell commands that Handrail writes into hooks files, and parse them again."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from handrail import standalone
from handrail.edits import File
from handrail.ship.bundle import Hook, Json

# Scripts in `handrail.standalone` that wrap a hook.
CLAUDE_HOOK, CURSOR_HOOK, TOOL_RULES = "claude_hook.py", "cursor_hook.py", "tool_rules.py"
# The SHA-256 of each adapter as earlier releases wrote it. Add to this when changing one.
_OLD_ADAPTERS = {
    "c6bd4bd5290ce4b28fdad75984256d72e3b0e9df7050537be402dcd73ffd4fb4": CLAUDE_HOOK,
    "7a7fb1dbc088bf888d4ddcc2fc306532ad57a023bd9cbc43c413c47582d6f832": CURSOR_HOOK,
    "26e24557912824b8e098a98a89f8eaafd20b1c1425a08a3f0221622fe9c34828": TOOL_RULES,
    "c04ea8d7c77955b1a234d57e5c47500014730ecc4c5f42143ac358bbf2e24a5e": CLAUDE_HOOK,
    "64a5727e067bf62b009ea5d5886acaa10eb46a8f38f28575dcac311642141b83": CURSOR_HOOK,
    "c833dfa30914445eda1a884cc06057d445b5e0fac16924015530eb5f0c8e7028": CLAUDE_HOOK,
    "730ea3b3b0ad8fafa5229b58196a73a071ebf53988cd14f9b68dcb7db371d10c": CURSOR_HOOK,
    "25c79f11d18710901f657d44a5114b3da14009fde14b9073fe6d342164e5956d": TOOL_RULES,
}
PROJECT_ADAPTERS = ".openhands/hooks"
SUPPORT_DIR = ".agents/support"
FAIL_CLOSED = "--fail-closed"
_OR_DENY = " || exit 2"  # for when the adapter itself cannot run

# OpenHands tells a plugin's hook nothing of where the plugin is, so the hook looks in each place
# that OpenHands loads plugins from. Handrail's own runtime, or the user, may set PLUGIN_ROOT.
_FIND_PLUGIN = (
    "g=$(git rev-parse --show-toplevel 2>/dev/null); o=${OH_PERSISTENCE_DIR:-~/.openhands}; "
    'for p in "$PLUGIN_ROOT" "$PWD"/.agents/plugins/* "$PWD"/.openhands/plugins/* '
    '"${g:-$PWD}"/.agents/plugins/* "${g:-$PWD}"/.openhands/plugins/* ~/.agents/plugins/* '
    '"$o"/plugins/* "$o"/plugins/installed/* "$o"/cache/plugins/* "$o"/cache/plugins/*/plugins/* '
    '""; do [ -f "$p/MARKER" ] && break; done; [ -n "$p" ] || '
    '{ echo "Cannot find the plugin NAME: set PLUGIN_ROOT to its folder." >&2; exit STATUS; }; '
    'export PLUGIN_ROOT="$p"; '
)
_PRELUDE = re.compile(
    re.sub("MARKER|NAME|STATUS", lambda _: r"[\w./-]+", re.escape(_FIND_PLUGIN))
    + r'|export PLUGIN_ROOT="\$\w+[\w./-]*"; '
)


@dataclass(frozen=True, slots=True)
class InstallLocation:
    """Where a set-up's own files will be when its hooks run."""

    path: str = ""  # from the project, or from `~`; empty if only the installer will know
    plugin: str = ""  # its name, if OpenHands is to load it as a plugin
    adapters: str = '"$PLUGIN_ROOT"/hooks'

    @property
    def marker(self) -> str:
        """The file that a plugin's hooks look for to find their own folder."""
        return f"hooks/{self.plugin}.root"

    def prelude(self, event: str) -> str:
        """Return shell code that exports PLUGIN_ROOT, to go before a hook's command."""
        if not self.plugin:
            path = self.path.replace("~", "$HOME") if self.path[0] == "~" else f"$PWD/{self.path}"
            return f'export PLUGIN_ROOT="{path.removesuffix("/.")}"; '
        # A guard that cannot run must not let calls through. A lost Stop hook must not loop.
        status = "2" if event == "PreToolUse" else "1"
        code = _FIND_PLUGIN.replace("MARKER", self.marker).replace("NAME", self.plugin)
        return code.replace("STATUS", status)


def adapter(name: str) -> File:
    return File(Path(standalone.__file__).with_name(name).read_bytes())


def is_adapter_upgrade(old_hash: str, new: File) -> bool:
    """Return whether `old_hash` is an earlier release's adapter, and `new` its current version."""
    return old_hash in _OLD_ADAPTERS and new == adapter(_OLD_ADAPTERS[old_hash])


def hook_group(hook: Hook, location: InstallLocation, *, from_plugin: bool) -> Json:
    """Return the hook as one entry of an event's list in hooks.json."""
    line = shlex.quote(hook.command) if hook.adapters and hook.command else hook.command
    for script, *arguments in reversed(hook.adapters):
        program = f"python3 {location.adapters}/{script}"
        if script == CLAUDE_HOOK and from_plugin:
            program += ' --plugin-root "$PLUGIN_ROOT"'
        line = " ".join([program, *map(shlex.quote, arguments), line])
    if hook.event != "Stop" and fails_closed(hook):
        line = line.strip() + _OR_DENY
    if "PLUGIN_ROOT" in line:
        line = location.prelude(hook.event) + line
    entry = {"type": "command", "command": line.strip()} if line else {}
    return {"matcher": hook.matcher, "hooks": [entry | hook.settings]}


def fails_closed(hook: Hook) -> bool:
    return any(FAIL_CLOSED in words for words in hook.adapters[:1])


def without_prelude(command: str) -> str:
    found = _PRELUDE.match(command)
    return command[found.end() :] if found else command


def unwrap_adapters(hook: Hook) -> None:
    """Split a command that `convert` wrote into `hook.adapters` and the original command."""
    if not hook.command.startswith(f"python3 {PROJECT_ADAPTERS}/{CLAUDE_HOOK} "):
        return
    try:
        words = shlex.split(hook.command.removesuffix(_OR_DENY))
    except ValueError:
        return
    adapters = (CLAUDE_HOOK, CURSOR_HOOK, TOOL_RULES)
    scripts = {f"{PROJECT_ADAPTERS}/{script}": script for script in adapters}
    starts = [index for index, word in enumerate(words) if word in scripts]
    script, *arguments = words[starts[-1] :]
    only_rules = scripts[script] == TOOL_RULES and arguments[:1] != ["if"]
    hook.command = "" if only_rules else words.pop()
    ends = [start - 1 for start in starts[1:]] + [len(words)]
    spans = zip(starts, ends, strict=True)
    hook.adapters = tuple((scripts[words[start]], *words[start + 1 : end]) for start, end in spans)
