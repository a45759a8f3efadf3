"""The settings of `check`, from .handrail/check.yaml and the command line."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from handrail.check.findings import SEVERITIES
from handrail.config.links import Links
from handrail.config.runtimes import CLI, RUNTIMES, SDK
from handrail.errors import HandrailError
from handrail.formats.globs import glob_matches
from handrail.formats.nodes import Node
from handrail.formats.strict_yaml import StrictFile, one_or_many

NAME = ".handrail/check.yaml"
THRESHOLDS = (*SEVERITIES, "never")
DEFAULT_RUNTIMES = (SDK.name, CLI.name)  # by name, so that a new runtime changes nobody's CI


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


def read_settings(root: Path) -> Settings:
    default = Settings()
    if not os.path.lexists(root / NAME):
        return default
    if (refusal := Links(root, trust=True).refusal(root / NAME)) is not None:
        raise HandrailError(f"{NAME} is a link to {refusal.target}, which holds secrets.")
    file = StrictFile(root / NAME, NAME)
    top = file.read(("runtimes", "fail-on", "ignore", "always-on-tokens"))
    fail_on, budget = top.given("fail-on"), top.given("always-on-tokens")
    if budget and not (type(budget.value) is int and budget.value > 0):
        file.report(budget, "`always-on-tokens` must be a positive whole number")
    runtimes = [
        file.text("runtimes", one, RUNTIMES, any_case=True)
        for one in one_or_many(top.given("runtimes"))
    ]
    return Settings(
        runtimes=tuple(dict.fromkeys(runtimes)) or default.runtimes,
        fail_on=file.text("fail-on", fail_on, THRESHOLDS, any_case=True) or default.fail_on,
        ignores=tuple(_ignore(file, one) for one in one_or_many(top.given("ignore"))),
        always_on_tokens=budget.value if budget else None,
    )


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
