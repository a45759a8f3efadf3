"""Fetch, convert and verify one package, giving the files and entries to install."""

from dataclasses import dataclass, replace

from handrail.config.executables import Executable
from handrail.ship import runtime_notes, verify
from handrail.ship.bundle import Bundle, Files, Hook, Server, package_name, raise_if_any
from handrail.ship.hook_commands import SUPPORT_FOLDER, InstallLocation, without_prelude
from handrail.ship.reading.detect import read_source
from handrail.ship.scripts import bundle_scripts
from handrail.ship.sources.fetch import Fetcher
from handrail.ship.state.lock import Recipe
from handrail.ship.state.parts import Part, Parts
from handrail.ship.state.target import Target
from handrail.ship.writing import flat
from handrail.ship.writing.plugin import plugin_files
from handrail.text import count


@dataclass(frozen=True, slots=True)
class BuiltPackage:
    name: str
    recipe: Recipe  # with the commit that was fetched
    bundle: Bundle
    parts: Parts
    executables: list[Executable]
    trial: verify.TrialLoad

    def notes(self, target: Target) -> list[str]:
        scripts = sum(
            file.executable
            for _, each in self.bundle.contents(Files)
            for file in each.files.values()
        )
        notes = self._runtime_notes(target)
        if scripts:
            notes.insert(0, f"Its skills bring {count(scripts, 'script')} that the agent may run.")
        return notes

    def _runtime_notes(self, target: Target) -> list[str]:
        if self.bundle.for_plugin:
            return [
                "Handrail and the OpenHands SDK will load it. The OpenHands CLI discovers no "
                "plugins: for it, add with --flat."
            ]
        notes = ["Handrail, the OpenHands SDK and the OpenHands CLI will load it."]
        if self.bundle.contents(Server):
            reader = "the OpenHands CLI" if target.user else "OpenHands 0.x"
            notes.append(f"Only Handrail and {reader} read its MCP servers from there.")
        if not target.user:
            return [*notes, *runtime_notes.for_project(self.bundle, target.root)]
        if self.bundle.contents(Hook):
            notes.append("A project with a hooks.json of its own does not run the user's hooks.")
        return [*notes, *runtime_notes.for_cli(self.bundle)]


def build(recipe: Recipe, name: str | None, target: Target, fetcher: Fetcher) -> BuiltPackage:
    """Build the package that `recipe` describes. What the target holds does not affect it."""
    fetched = fetcher.fetch(recipe.source, recipe.commit)
    fetcher.progress(f"Reading {recipe.source}")
    bundle = read_source(fetched, recipe.dialect or None, for_plugin=not recipe.flat)
    first, *others = (item for item in bundle.items if item.content)
    single = first.name if isinstance(first.content, Files) and not others else None
    name = package_name(
        name, bundle.manifest.get("name"), recipe.source.entry, single, recipe.source.name
    )
    bundle_scripts(bundle)
    fetcher.progress(f"Verifying {count(len(bundle.items), 'input')}")
    top = f".agents/plugins/{name}/" if bundle.for_plugin else ""
    parts, trial = _lay_out(bundle, name, recipe, target)
    if verify.reject_broken(bundle, trial, top):
        parts, trial = _lay_out(bundle, name, recipe, target)
    if not any(item.content for item in bundle.items):
        raise_if_any(
            f"nothing in {recipe.source} can be used", [item.reason for item in bundle.items]
        )
    if top and not trial.sdk.plugins:
        raise_if_any(f"OpenHands would refuse {recipe.source}", [*trial.errors(trial.sdk).values()])
    shown = [replace(each, command=without_prelude(each.command)) for each in trial.executables]
    return BuiltPackage(name, replace(recipe, commit=fetched.commit), bundle, parts, shown, trial)


def _lay_out(
    bundle: Bundle, name: str, recipe: Recipe, target: Target
) -> tuple[Parts, verify.TrialLoad]:
    start = "~/" if target.user else ""
    if bundle.for_plugin:
        top = f".agents/plugins/{name}"
        files = plugin_files(bundle, InstallLocation(start + top, plugin=name))
        parts = {Part(f"{top}/{path}"): file for path, file in files.items()}
    else:
        location = InstallLocation(f"{start}{SUPPORT_FOLDER}/{name}")
        servers: flat.PlaceServer = flat.nowhere
        if recipe.mcp:
            servers = (
                flat.in_user_file if target.user else flat.in_config_toml(bundle, name, location)
            )
        parts = flat.FlatLayout(bundle, name, location, servers, user=target.user).parts()
    return parts, verify.load_parts(parts)
