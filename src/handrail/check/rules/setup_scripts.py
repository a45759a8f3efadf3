"""Rules for setup.sh and pre-commit.sh, beyond those that they share with hook scripts."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handrail.check.findings import Finding, Place, note, warning
from handrail.check.rules.hook_analysis import HookAnalysis
from handrail.check.rules.hook_startup import check_startup
from handrail.check.scripts.analyse import HookLocation, analyse_hook
from handrail.check.scripts.facts import Facts
from handrail.check.scripts.programs import CHECKERS
from handrail.config.runtimes import Runtime
from handrail.config.setup_scripts import SETUP
from handrail.config.values import Hook, Origin

# These are set for the installers that the script itself runs.
_FOR_INSTALLERS = re.compile(
    r"CI|DEBIAN_FRONTEND|\w*NONINTERACTIVE|(PIP|UV|POETRY|NPM|HOMEBREW)_\w+"
)
_PROFILE = re.compile(r"bashrc|profile\b|/etc/environment")


def check_script(path: Path, runtime: Runtime) -> Iterator[Finding]:
    """Read the script as Cloud runs it: setup.sh is sourced, and pre-commit.sh executed."""
    is_setup, at = path.match(SETUP), Place(path)
    command = f"{'source ' if is_setup else ''}./{shlex.quote(f'.openhands/{path.name}')}"
    location = HookLocation(path.parent.parent, None)
    facts = analyse_hook(command, Place(path.parent), location, "bash")
    hook = Hook("SessionStart", "*", Origin(path, "project"), command=command)
    failure = "the setup stops there" if is_setup else "every commit is refused"
    for found in check_startup(HookAnalysis(hook, at, facts, location, runtime, {}, failure)):
        if (found.code, found.path) != ("script-not-executable", path):  # Cloud sets the bit
            message = found.message.replace("the hook fails", "the script fails")
            yield replace(found, message=message, fix=found.fix.replace("the hook", "this line"))
    yield from _check_setup(path, facts) if is_setup else _check_pre_commit(facts)


def _check_setup(path: Path, facts: Facts) -> Iterator[Finding]:
    code = "\n".join(facts.code)
    own_commands = [one.place for one in facts.commands if one.place.path == path]
    for export in facts.exports:
        name, at = export.text, export.place
        is_saved = _PROFILE.search(code) and len(re.findall(rf"\b{re.escape(name)}=", code)) > 1
        runs_more = any(place > at for place in own_commands)
        if at.path != path or is_saved or (runs_more and _FOR_INSTALLERS.fullmatch(name)):
            continue
        is_own = (runs_more and name == "PATH") or re.search(
            rf"(?m)^(?!.*{name}=).*\$\{{?{name}\b", code
        )
        what = f"what `{name}` exports" if " " in name else f"this `{name}`"
        message = f"The script runs in a shell of its own, so the agent never gets {what}."
        fix = "If the agent needs it, say so in AGENTS.md, or append the line to ~/.bashrc."
        yield (note if is_own else warning)("setup-export-lost", at, message, fix)
    for use in facts.variables:
        if use.text == "0" and use.place.path == path and re.search(r"dirname\W+\$\{?0", code):
            message = "Cloud sources this script, so `$0` is the shell, and not the script's path."
            yield warning("setup-own-path", use.place, message, 'Write "${BASH_SOURCE[0]}".')
    if failing := [one.place for one in facts.exits if one.status and one.place.path == path]:
        message = "Cloud ignores the exit status: after this, the agent starts and is told nothing."
        fix = "Say in AGENTS.md how to tell that the setup failed, and how to repeat it."
        yield note("failure-ignored", failing[0], message, fix)


def _check_pre_commit(facts: Facts) -> Iterator[Finding]:
    checks = [one for one in facts.commands if CHECKERS.match(one.line)]
    can_refuse = any(one.status != 0 for one in facts.exits) or any(
        one.failure == "ends" for one in checks
    )
    for one in checks:
        is_lost = one.failure == "ignored" or (one.failure == "dismissed" and not can_refuse)
        if is_lost and not re.search(
            r"--fix|--write|\b(install|format|fmt)\b(?!.*check)", one.line
        ):
            message = f"When `{one.line}` fails, the script goes on, and the commit may be made."
            fix = "Start the script with `set -eo pipefail`, or end the line with `|| exit 1`."
            yield warning("failure-ignored", one.place, message, fix)
