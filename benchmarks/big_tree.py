"""Checkpoints and `grep` on 100,000 files, beside `git status` and `git grep`.

python -m benchmarks.big_tree
"""

import asyncio
import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

from handrail.agent.attachments import complete
from handrail.agent.checkpoints import Checkpoints
from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.policies import GuardPolicies
from handrail.agent.tools.search import Grep
from handrail.agent.workspace import Workspace
from handrail.guard.judge import judge
from tests.support.files import git

ROUNDS = 5
PATTERNS = {
    "rare word": "function_1999_49_7",
    "expression": r"def \w+_1999_49_7\(",
    "common": "def",
}


def make_tree(root):
    for folder in range(2000):
        (path := root / f"package{folder // 50}/module{folder}").mkdir(parents=True)
        for file in range(50):
            lines = (
                f"def function_{folder}_{file}_{n}(x):\n    return x + {n}\n" for n in range(20)
            )
            (path / f"file{file}.py").write_text("".join(lines))
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "-c", "gc.auto=0", "commit", "-qm", "Add files")


def compare(name, ours, root, peer, target=""):
    def theirs():
        subprocess.run(["git", *peer], cwd=root, capture_output=True, check=True)

    rounds = [[timeit.timeit(run, number=1) for run in (ours, theirs)] for _ in range(ROUNDS)]
    mine, other = map(min, zip(*rounds, strict=True))
    print(f"{name}: {mine:.2f} s, git {peer[0]} {other:.2f} s, ratio {mine / other:.2f}{target}")


def measure(root):
    checkpoints = Checkpoints(root)
    print(f"first checkpoint: {timeit.timeit(checkpoints.take, number=1):.1f} s")
    compare("checkpoint, unchanged", checkpoints.take, root, ["status"], " (target 0.5 s)")

    def after_an_edit():
        (root / "package0/module0/file0.py").write_text(f"def {time.time()}\n")
        checkpoints.take()

    compare("checkpoint, one file changed", after_an_edit, root, ["status"])
    default = GuardPolicies(root, trusted=False).with_default

    def guard(tool, arguments):
        call = {"tool_name": tool, "tool_input": arguments, "working_dir": str(root)}
        return judge(call, default=default)

    sandbox = Sandbox(root, mode="workspace", network=False, environment=os.environ, trusted=False)
    grep = Grep(Workspace(root, dict(os.environ), root.parent / "output", sandbox), guard)
    for name, pattern in PATTERNS.items():

        def search(pattern=pattern):
            assert ": def " in asyncio.run(grep.run(grep.parse({"pattern": pattern}))).text

        compare(f"grep, {name}", search, root, ["grep", "-nP", pattern], " (target 2)")
    sandbox.close()
    first, *later = timeit.repeat(lambda: complete(root, "module1999/file4"), number=1)
    print(f"@ completion: {first:.2f} s at first, then {min(later):.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HANDRAIL_HOME"] = f"{scratch}/state"
        make_tree(Path(scratch, "tree"))
        measure(Path(scratch, "tree").resolve())
