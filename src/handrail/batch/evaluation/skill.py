"""The skill under evaluation: where it lives, and its files now or at an earlier revision."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from handrail.agent.confinement.hidden import committed, secret_files, walk
from handrail.agent.project_trust import format_diagnostic
from handrail.config.context import LoadContext
from handrail.config.loader import load_project
from handrail.config.reader import find_repository, real_path
from handrail.config.runtimes import HANDRAIL
from handrail.config.skills.discovery import skill_file
from handrail.config.skills.files import SKILL_LOSS, read_skill
from handrail.config.values import Origin, Project, Skill
from handrail.edits import File
from handrail.edits.files import snapshot
from handrail.errors import HandrailError
from handrail.git import GitError, git, list_unignored_files_without_repository
from handrail.hooks import trust

Files = dict[str, File]
_RESULTS = re.compile(r"((?:.*/)?)eval-[^/]+/with_skill/")  # results quote the cases


@dataclass(frozen=True)
class SkillFolder:
    loaded: Skill
    path: Path  # real

    @classmethod
    def read(cls, folder: Path) -> "SkillFolder":
        context = LoadContext(folder := real_path(folder), HANDRAIL)
        if not (file := skill_file(context.reader, folder)):
            raise HandrailError(f"{folder} has no SKILL.md. Give the folder of one skill.")
        skill = read_skill(context.open(Origin(file, "project"), SKILL_LOSS), folder.name)
        if not skill:
            problems = (format_diagnostic(each, folder) for each in context.diagnostics)
            raise HandrailError(f"The skill does not load. {' '.join(problems)}")
        return cls(skill, folder)

    @property
    def name(self) -> str:
        return self.loaded.name

    @cached_property
    def project(self) -> Path | None:
        """The project that holds and loads the skill, if it is in git. The cases run in it."""
        top = find_repository(self.path.parent)
        if not top or not git(top, "rev-parse", "-q", "--verify", "HEAD", success=(0, 1)):
            return None
        for root in self.path.parents:
            if not root.is_relative_to(top) or root == real_path(Path.home()):
                break
            marked = self.path.relative_to(root).parts[0].startswith(".")  # such as .agents
            if (marked or root == top) and self.path in self._loaded_in(root):
                return root
        return None

    @property
    def place(self) -> str:
        """Its folder in the project where a case runs."""
        if self.project:
            return str(self.path.relative_to(self.project))
        return f".agents/skills/{self.path.name.lstrip('.')}"

    @cached_property
    def copies(self) -> tuple[str, ...]:
        """The paths in the project of this skill, its other copies and its earlier results."""
        if not (root := self.project):
            return ()
        tracked = git(root, "ls-tree", "-rz", "--name-only", "HEAD").split("\0")
        endings = tuple(f"/{name}/SKILL.md" for name in (self.name, self.path.name))
        found = {os.path.dirname(name) for name in tracked if f"/{name}".endswith(endings)}
        found |= {str(p.relative_to(root)) for p in self._loaded_in(root) if root in p.parents}
        return tuple(sorted(found | _results_among(tracked)))

    def require_trust(self) -> None:
        """Raise now at what would stop the runs on one side, after the other's were paid for."""
        if self.project:
            return trust.require_trust(load_project(self.project, user=False))
        alone = Project(
            self.path, HANDRAIL.name, (self.loaded,), mcp_servers=self.loaded.mcp_servers
        )
        if trust.needing_trust(alone):
            raise HandrailError(
                f"{trust.summary(alone)}\nNothing was run. Pass --trust to allow it."
            )

    def paths_to_hide(self, out: Path) -> tuple[Path, ...]:
        """Return where an agent could find the skill or its cases on this machine."""
        paths = [self.path, self.path / "evals", self.path / "evals/evals.json"]
        paths += (self.project / name for name in self.copies if self.project)
        paths += (side.parents[1] for side in real_path(out).parent.glob("*/eval-*/with_skill"))
        if top := find_repository(self.path):
            paths.append(top / git(top, "rev-parse", "--git-common-dir").strip())
            trees = re.findall(r"(?m)^worktree (.*)", git(top, "worktree", "list", "--porcelain"))
            paths += (tree / self.path.relative_to(top) for tree in map(Path, trees))
        return tuple(sorted(set(map(real_path, paths))))

    def files(self, out: Path) -> Files:
        """Return its files as they are now, without ignored or secret ones, or any results."""
        secrets = set(secret_files(walk(self.path), self.path))
        secrets -= committed(self.path, secrets)
        found, results = {}, real_path(out)
        for name in _without_results(list_unignored_files_without_repository(self.path)):
            path = self.path / name
            if path not in secrets and results not in path.parents and (file := snapshot(path)):
                found[name] = file
        return found

    def files_at(self, revision: str) -> Files:
        try:
            tree = git(self.path, "rev-parse", "--verify", "--end-of-options", f"{revision}:./")
            rows = git(self.path, "ls-tree", "-rz", "--full-tree", tree.strip()).split("\0")[:-1]
        except GitError:
            raise HandrailError(f"git has no revision {revision} that holds {self.path}.") from None
        entries = {row.partition("\t")[2]: row.split() for row in rows}
        found = {}
        for name in _without_results(entries):
            mode, kind, blob, *_ = entries[name]
            if kind == "blob":
                data = os.fsencode(git(self.path, "cat-file", "blob", blob))
                found[name] = File(data, int(mode, 8) & 0o777 or 0o777, link=mode == "120000")
        if "skill.md" not in map(str.lower, found):
            raise HandrailError(f"At {revision}, {self.path} has no SKILL.md.")
        return found

    def installed(self, files: Files) -> Files:
        """Return what the agent gets of `files`, by their paths in the project: all but evals/."""
        kept = {f"{self.place}/{n}": f for n, f in files.items() if n.split("/")[0] != "evals"}
        for name, file in kept.items():
            if file.link:
                target = os.path.normpath(Path(name).parent / os.fsdecode(file.data)) + "/"
                stays = self.project or target.startswith(f"{self.place}/")
                if not stays or target.startswith(("/", "../")):
                    link = self.path / os.path.relpath(name, self.place)
                    raise HandrailError(f"The link {link} leaves the skill. Copy its target in.")
        return kept

    def _loaded_in(self, root: Path) -> set[Path]:
        project = load_project(root, user=False, resources=False)
        return set(map(real_path, project.skill_paths([self.name])))


def _results_among(names: Iterable[str]) -> set[str]:
    """Return the folders that hold an evaluation's results."""
    found = filter(None, map(_RESULTS.match, names))
    return {each[1].rstrip("/") or each[0].partition("/")[0] for each in found}


def _without_results(names: Iterable[str]) -> list[str]:
    names = sorted(names)
    results = tuple(f"{folder}/" for folder in _results_among(names))
    return [name for name in names if not name.startswith(results)]
