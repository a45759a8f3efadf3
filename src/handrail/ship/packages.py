"""`handrail add`, `update`, `sync` and `remove`: plan changes to the installed packages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from handrail.edits import File
from handrail.errors import HandrailError
from handrail.hooks.trust import format_executables
from handrail.ship import lock as locks
from handrail.ship import report, selection, verify, writing
from handrail.ship.bundle import Bundle, Checks, Files, Hook, Server, package_name, raise_if_any
from handrail.ship.folder import Undecodable
from handrail.ship.hook_commands import SUPPORT_DIR, InstallLocation, is_adapter_upgrade
from handrail.ship.lock import Recipe
from handrail.ship.parts import HOOKS, USER_SERVERS, Part, Parts, Target, Tree, fingerprint
from handrail.ship.private import PrivateFiles
from handrail.ship.reading.discovery import read_source
from handrail.ship.report import Outcome
from handrail.ship.scripts import bundle_scripts
from handrail.ship.sources import Fetcher, Source
from handrail.ship.verify import TrialLoad
from handrail.text import count


@dataclass(frozen=True, slots=True)
class BuiltPackage:
    name: str
    recipe: Recipe  # with the commit that was fetched
    bundle: Bundle
    parts: Parts
    trial: TrialLoad

    @property
    def version(self) -> str:
        return str(self.bundle.manifest.get("version") or "")

    def left_out_notes(self) -> Iterator[str]:
        for name, reason in sorted(self.bundle.folder.left_out.items()):
            yield f"{self.name}: {name} is left out, as {reason}."

    def notes(self, target: Target) -> Iterator[str]:
        files = (file for _, each in self.bundle.contents(Files) for file in each.files.values())
        if scripts := sum(file.executable for file in files):
            yield f"Its skills bring {count(scripts, 'script')} that the agent may run."
        kinds = {item.kind for item, _ in self.bundle.contents(Checks) if not target.user}
        if "test file" in kinds:
            doubt = ", which may expect what you left out" if self.bundle.unchosen else ""
            yield f"`handrail test` runs its test cases{doubt}."
        if "settings file" in kinds:
            yield f"Its settings apply once .handrail/check.yaml says `extends: {self.name}`."
        if self.bundle.for_plugin:
            yield (
                f"Handrail and the OpenHands SDK will load {self.name}. The OpenHands CLI "
                "discovers no plugins: for it, add with --flat."
            )
            return
        yield f"Handrail, the OpenHands SDK and the OpenHands CLI will load {self.name}."
        if self.bundle.contents(Server):
            reader = "the OpenHands CLI" if target.user else "OpenHands 0.x"
            yield f"Only Handrail and {reader} read its MCP servers from there."
        if self.bundle.contents(Hook) and target.user:
            yield "A project with a hooks.json of its own does not run the user's hooks."
        elif self.bundle.contents(Hook):
            yield from report.hidden_hooks_note(target.root)
        yield from report.cli_notes(self.bundle)


class Packages:
    """The packages of one target. Methods add to `outcome`; the caller applies its plan."""

    def __init__(self, target: Target, *, force: bool = False) -> None:
        self.target, self.force = target, force
        self.tree = Tree(target)
        self.lock = locks.read(self.tree, locks.INSTALLED)
        self.outcome = Outcome(self.tree.plan)
        self.installed: list[BuiltPackage] = []  # those that the plan changes

    def add(self, recipe: Recipe, name: str | None, fetcher: Fetcher) -> BuiltPackage:
        built = build(recipe, name, fetcher, user=self.target.user)
        if built.name in self.lock.packages and not self.force:
            old, new = self._require_recipe(built.name).source, recipe.source.public()
            if (old.location, old.path) != (new.location, new.path):
                remedy = "remove it, or give --name"
                raise HandrailError(f"{built.name} is already installed from {old}: {remedy}")
        if built.name in self.lock.packages:
            built.bundle.require_decodable()
            self._require_hooks(built)
        self._install(built)
        self.outcome.items += built.bundle.items
        self.outcome.notes += built.notes(self.target)
        return built

    def update(
        self, name: str, ref: str | None, fetcher: Fetcher, skip: Sequence[str] = ()
    ) -> BuiltPackage:
        old = self._require_recipe(name)
        source = replace(old.source, ref=ref, git=True) if ref else old.source
        recipe = replace(
            old, source=source, commit="", skip=tuple(dict.fromkeys([*old.skip, *skip]))
        )
        try:
            built = build(recipe, name, fetcher, user=self.target.user)
            built.bundle.require_decodable()
        except Undecodable as error:
            raise HandrailError(f"cannot update {name}, so nothing was written: {error}") from None
        self._require_hooks(built)
        self._install(built)
        self.outcome.items += [item for item in built.bundle.items if item.failed]
        self.outcome.notes += built.left_out_notes()
        if built.recipe.commit != old.commit:
            self.outcome.notes.append(f"{name}: {old.commit[:12]} -> {built.recipe.commit[:12]}")
        return built

    def sync(self, name: str, fetcher: Fetcher) -> None:
        """Restore missing files from the locked commit. With `force`, undo edits as well."""
        drift = self.drift(name)
        wanted = [part for part, state in drift.items() if state == "missing" or self.force]
        hashes = self.lock.hashes(name)
        for added in set(wanted) - hashes.keys():
            self.tree.set(added, None)
        if not (wanted := [part for part in wanted if part in hashes]):
            return
        built = self._rebuild(name, wanted, fetcher)
        copied = list(report.undecodable_notes(built.bundle))
        self.outcome.notes += copied
        is_as_locked = all(is_locked(built.parts.get(part), hashes[part]) for part in wanted)
        if (
            not is_as_locked
            and built.recipe.commit
            and self.lock.packages[name].revision < locks.REVISION
        ):
            self._install(built)  # the commit vouches for the source, so it is we who changed
            self.outcome.notes.append(
                f"{name} was installed by an earlier Handrail, and is converted anew from its "
                "locked commit. Commit the lock file."
            )
            return
        for part in wanted:
            file = built.parts.get(part)
            if file and is_adapter_upgrade(hashes[part], file):
                hashes[part] = fingerprint(file)
                locks.write(self.tree, self.lock)
                self.outcome.notes.append(f"Upgraded {part}, and its hash in the lock file.")
            elif not file or fingerprint(file) != hashes[part]:
                raise HandrailError(
                    f"{built.recipe.source} no longer gives the {part} that the lock file records; "
                    f"`handrail update {name}` shows the difference"
                    + "".join(f"\n  {cause}" for cause in [*built.bundle.failures(), *copied])
                )
        for part, file in built.parts.items():  # in this order, which the hooks keep
            if part in wanted:
                self.tree.set(part, file)
        self.installed.append(built)
        self.outcome.note_undecodable_bytes()

    def remove(self, name: str) -> None:
        self._require_recipe(name)
        kept = locks.plan_package(self.tree, self.lock, name, {}, force=self.force)
        # A hook with an edited command is no longer recognised as ours, but still names our folder.
        edited = [str(part) for part in kept if part.path.endswith("hooks.json")]
        if re.search(re.escape(f"{SUPPORT_DIR}/{name}") + r"(?![\w-])", self.tree.text(HOOKS)):
            edited.append(f"a hook in {HOOKS}")
        if edited and not self.force:
            raise HandrailError(
                f"{edited[0]} has your edits, and would be left to run without its scripts: "
                "take it out yourself, or pass --force"
            )
        self._finish(kept)

    def drift(self, name: str) -> dict[Part, locks.Drift]:
        self._require_recipe(name)
        return locks.drift(self.tree, self.lock, name)

    def names(self, chosen: Sequence[str]) -> list[str]:
        return list(chosen or self.lock.packages)

    def describe_executables(self) -> str:
        """List the commands that the changed packages can run, for the user to approve."""
        return "\n".join(
            f"{built.name} would execute:\n"
            + format_executables(built.trial.executables, built.trial.root)
            for built in self.installed
            if built.trial.executables
        )

    def _rebuild(self, name: str, wanted: list[Part], fetcher: Fetcher) -> BuiltPackage:
        """Build the locked package, as earlier releases did if the hashes agree with that."""
        recipe, hashes = self._require_recipe(name), self.lock.hashes(name)
        fetcher.fetch(recipe.source, recipe.commit)  # a failure here is not worth a second try
        with suppress(HandrailError):  # it may fail on a file that is now left out
            old = build(recipe, name, fetcher, user=self.target.user, everything=True)
            if all(is_locked(old.parts.get(part), hashes[part]) for part in wanted):
                causes = dict.fromkeys(old.bundle.folder.fallback_causes)
                self.outcome.notes += (f"{one}. Read as Windows-1252, as locked." for one in causes)
                return old
        return build(recipe, name, fetcher, user=self.target.user)

    def _require_hooks(self, built: BuiltPackage) -> None:
        """Raise rather than replace the installed hooks with a set of which some have failed."""
        locked = self.lock.hashes(built.name)
        hooks = (part for part in locked if part.path.endswith("hooks.json"))
        if not (
            self.force or all(is_locked(built.parts.get(part), locked[part]) for part in hooks)
        ):
            why = f"{built.name} could lose hooks, so nothing was written; --force goes on"
            raise_if_any(why, built.bundle.failures("hook", "permissions"))

    def _install(self, built: BuiltPackage) -> None:
        self.outcome.notes += report.undecodable_notes(built.bundle)
        if not self.force:
            found = locks.conflicts(self.tree, self.lock, built.name, built.parts)
            top = f".agents/plugins/{built.name}/" if built.bundle.for_plugin else ""
            locks.raise_on_conflicts(found, selection.names_of(built.bundle, found, top))
        before = {part: self.tree.get(part) for part in built.parts}
        kept = locks.plan_package(
            self.tree, self.lock, built.name, built.parts, recipe=built.recipe, force=self.force
        )
        package = self.lock.packages[built.name]
        self.lock.packages[built.name] = replace(
            package, version=built.version, revision=locks.REVISION
        )
        if any(self.tree.get(part) != file for part, file in before.items()):
            self.installed.append(built)
        # The package was verified alone; the hooks file that it has joined must work too.
        hooks = {part: file for part, file in built.parts.items() if part.path == HOOKS}
        verify.reject_broken(built.bundle, verify.load_files(self.tree.files(hooks)))
        if servers := [part.label for part in built.parts if part.path == USER_SERVERS]:
            self.outcome.notes.append(report.user_servers_note(servers))
        self._finish(kept)

    def _finish(self, kept: list[Part]) -> None:
        locks.write(self.tree, self.lock)
        self.outcome.notes += (f"Kept {part}, which has your edits." for part in kept)
        self.outcome.note_undecodable_bytes()

    def _require_recipe(self, name: str) -> Recipe:
        package = self.lock.packages.get(name)
        if not package or not package.recipe:
            level = "for this user" if self.target.user else "in this project"
            known = f"; there is {', '.join(self.lock.packages)}" if self.lock.packages else ""
            raise HandrailError(f"{name} is not installed {level}{known}")
        return package.recipe


def is_locked(file: File | None, locked: str) -> bool:
    return file is not None and (fingerprint(file) == locked or is_adapter_upgrade(locked, file))


def build(
    recipe: Recipe, name: str | None, fetcher: Fetcher, *, user: bool, everything: bool = False
) -> BuiltPackage:
    """Fetch, convert and verify a package. What the target holds does not affect the result.

    `everything` also reads private files, and text that is not UTF-8, as older lock files expect.
    """
    fetched = fetcher.fetch(recipe.source, recipe.commit)
    folder = fetched.folder
    if everything:
        folder.fallback_encoding = "cp1252"
    elif not (recipe.source.git or fetched.file or user):  # a working folder, to be shared
        folder.private = PrivateFiles(folder.root, recipe.include, folder.boundary)
    fetcher.progress(f"Reading {recipe.source}")
    bundle = read_source(fetched, recipe.dialect or None, for_plugin=not recipe.flat)
    first, *others = (
        item for item in bundle.items if item.content and not isinstance(item.content, Checks)
    )
    single = first.name if isinstance(first.content, Files) and not others else None
    suggestions = (bundle.manifest.get("name"), recipe.source.entry, single, recipe.source.name)
    name = package_name(
        name, _organisation_name(recipe.source) if bundle.is_organisation else "", *suggestions
    )
    selection.select(bundle, recipe.only, recipe.skip)
    guards = (item for item in bundle.items if item.failed and item.source in folder.left_out)
    raise_if_any("nothing was installed", [f"{item.source}: {item.reason}" for item in guards])
    bundle_scripts(bundle)
    fetcher.progress(f"Verifying {count(len(bundle.items), 'input')}")
    top = f".agents/plugins/{name}/" if bundle.for_plugin else ""
    parts, trial = _lay_out(bundle, name, recipe, user)
    if verify.reject_broken(bundle, trial, top):
        parts, trial = _lay_out(bundle, name, recipe, user)
    bundle.require_content(str(recipe.source))
    if top and not trial.sdk.plugins:
        raise_if_any(f"OpenHands would refuse {recipe.source}", [*trial.errors(trial.sdk).values()])
    return BuiltPackage(name, replace(recipe, commit=fetched.commit), bundle, parts, trial)


def _organisation_name(source: Source) -> str:
    """Return `acme-agents` for `acme/.agents`, since every organisation's has the same name."""
    owner = re.split("[/:]", f"/{source.location}/{source.path}".rstrip("/"))[-2]
    return f"{owner}-{source.name}"


def _lay_out(bundle: Bundle, name: str, recipe: Recipe, user: bool) -> tuple[Parts, TrialLoad]:
    start = "~/" if user else ""
    if bundle.for_plugin:
        top = f".agents/plugins/{name}"
        files = writing.plugin_files(bundle, InstallLocation(start + top, plugin=name))
        parts = {Part(f"{top}/{path}"): file for path, file in files.items()}
    else:
        location = InstallLocation(f"{start}{SUPPORT_DIR}/{name}")
        servers = writing.in_user_file if user else writing.in_config_toml(bundle, name, location)
        servers = servers if recipe.mcp else writing.nowhere
        parts = writing.FlatLayout(bundle, name, location, servers, user=user).parts()
    return parts, verify.load_parts(parts)
