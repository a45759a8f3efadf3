"""The settings of `check`, from .handrail/check.yaml and the command line."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from handrail import places
from handrail.check.findings import SEVERITIES
from handrail.config.links import Links
from handrail.config.reader import project_top, real_path
from handrail.config.runtimes import CLI, RUNTIMES, SDK
from handrail.credentials.secret_files import is_secret_file
from handrail.errors import HandrailError
from handrail.formats.globs import glob_matches
from handrail.formats.nodes import Node
from handrail.formats.strict_yaml import StrictFile, one_or_many

NAME = ".handrail/check.yaml"
THRESHOLDS = (*SEVERITIES, "never")
DEFAULT_RUNTIMES = (SDK.name, CLI.name)  # by name, so that a new runtime changes nobody's CI
_MAX_EXTENDS = 10


@dataclass(frozen=True, slots=True)
class Ignore:
    """Findings to leave out. No codes means every code, and no paths means every file."""

    codes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()

    def covers(self, code: str | None, name: str) -> bool:
        if self.codes and code not in self.codes:
            return False
        places = (name, *map(str, PurePosixPath(name).parents))
        globs = (glob.removeprefix("./").rstrip("/") for glob in self.paths)
        return not self.paths or any(glob_matches(g, place) for g in globs for place in places)


@dataclass(frozen=True, slots=True)
class Settings:
    runtimes: tuple[str, ...] = DEFAULT_RUNTIMES
    fail_on: str = "warning"
    ignores: tuple[Ignore, ...] = ()
    always_on_tokens: int | None = None
    user_files: bool = False  # report on the user's own skills, agents and servers too

    def overridden(
        self,
        runtimes: tuple[str, ...],
        fail_on: str | None,
        codes: tuple[str, ...],
        paths: tuple[str, ...],
    ) -> "Settings":
        """Apply command-line options, which replace the file's values but add to its ignores."""
        ignores = [Ignore((_valid_code(code),)) for each in codes for code in each.split(",")]
        if paths:
            ignores.append(Ignore(paths=paths))
        return Settings(
            tuple(dict.fromkeys(runtimes)) or self.runtimes,
            fail_on or self.fail_on,
            (*self.ignores, *ignores),
            self.always_on_tokens,
        )


def read_settings(root: Path, *, trust: bool = False) -> Settings:
    """Read the project's settings. With `trust`, they may extend a file outside its repository."""
    if not os.path.lexists(root / NAME):
        return Settings()
    if (refusal := Links(root, trust=True).refusal(root / NAME)) is not None:
        raise HandrailError(f"{NAME} is a link to {refusal.target}, which holds secrets.")
    return _read([root / NAME], root, trust)


def package_folders(root: Path) -> dict[Path, str]:
    """Map each installed package's folder of settings and test cases to the package's name."""
    plugins = sorted(root.glob(".agents/plugins/*/.handrail"))
    plugins += sorted(root.glob(".openhands/plugins/*/.handrail"))
    flat = sorted(root.glob(f"{places.FLAT_PACKAGES}/*"))
    return {path: path.parent.name for path in plugins} | {path: path.name for path in flat}


def _read(chain: list[Path], root: Path, trust: bool) -> Settings:
    """Read the last file of `chain`, in which each extends the next."""
    file = StrictFile(chain[-1], os.path.relpath(chain[-1], root))
    top = file.read(("extends", "runtimes", "fail-on", "ignore", "always-on-tokens"))
    base = Settings()
    if extends := top.given("extends"):
        shared = _shared_file(file, extends, root, trust)
        if shared in chain or len(chain) > _MAX_EXTENDS:
            file.report(extends, f"`extends` goes in a circle, or past {_MAX_EXTENDS} files")
        base = _read([*chain, shared], root, trust)
    fail_on, budget = top.given("fail-on"), top.given("always-on-tokens")
    if budget and not (type(budget.value) is int and budget.value > 0):
        file.report(budget, "`always-on-tokens` must be a positive whole number")
    runtimes = [
        file.text("runtimes", one, RUNTIMES, any_case=True)
        for one in one_or_many(top.given("runtimes"))
    ]
    return Settings(
        runtimes=tuple(dict.fromkeys(runtimes)) or base.runtimes,
        fail_on=file.text("fail-on", fail_on, THRESHOLDS, any_case=True) or base.fail_on,
        ignores=(*base.ignores, *(_ignore(file, one) for one in one_or_many(top.given("ignore")))),
        always_on_tokens=budget.value if budget else base.always_on_tokens,
    )


def _shared_file(file: StrictFile, node: Node, root: Path, trust: bool) -> Path:
    """Return the real path of what `extends` names: a YAML file, or an installed package's."""
    given = file.text("extends", node)
    if "://" in given or "\0" in given or given.startswith("github:"):
        file.report(node, "`check` fetches nothing: `handrail add` the package, and give its name")
    if "/" in given or given.endswith((".yaml", ".yml")):
        path = real_path(real_path(file.path).parent / os.path.expanduser(given))
    else:
        found = (each for each, name in package_folders(root).items() if name == given)
        if not (folder := next(found, None)):
            file.report(node, f"no installed package called `{given}` has a check.yaml")
        path = real_path(folder / "check.yaml")
    if is_secret_file(str(path)):
        file.report(node, f"`{given}` is a file for secrets")
    if not (trust or path.is_relative_to(project_top(real_path(root)))):
        remedy = "ship it in a package and give that name, or pass --trust"
        file.report(node, f"`{given}` is outside the repository: {remedy}")
    if not os.path.isfile(path):
        file.report(node, f"there is no file {os.path.relpath(path, root)} to extend")
    return path


def _ignore(file: StrictFile, node: Node) -> Ignore:
    if isinstance(node.value, dict):
        file.fields(node, ("code", "path"))
        codes = tuple(map(file.verbatim, one_or_many(node.given("code"))))
        paths = tuple(map(file.verbatim, one_or_many(node.given("path"))))
    else:
        codes, paths = (file.verbatim(node),), ()
    if not (codes or paths):
        file.report(node, "give a `code`, a `path` or both")
    try:
        return Ignore(tuple(map(_valid_code, codes)), paths)
    except HandrailError as error:
        file.report(node, str(error))


def _valid_code(code: str) -> str:
    from handrail.check.catalogue import lookup

    return lookup(code.strip()).code
