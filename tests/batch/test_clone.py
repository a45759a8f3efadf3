"""Sources, clones and patches, without an agent."""

import pickle
import shutil
import subprocess
from dataclasses import replace
from tempfile import mkdtemp

import pytest

from handrail.batch import trust
from handrail.batch.clone import Clone
from handrail.batch.job import Job
from handrail.batch.sources import locate
from handrail.config.loader import load_project
from handrail.edits import File
from handrail.edits.files import snapshot, walk
from handrail.errors import HandrailError
from handrail.hooks.trust import grant
from tests.support.agent import hooks_file
from tests.support.files import git, write


@pytest.fixture
def clone(tmp_path):
    def make(source, origin=None, **job):
        origin = origin or locate(source and str(source), travels=False, timeout=60)
        return Clone(tmp_path / mkdtemp(dir=tmp_path), origin, Job(name="j", task="t", **job), 60)

    return make


def sh(folder, script):
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)


def tree(root):
    paths = (path for path in walk(root) if ".git" not in path.relative_to(root).parts)
    return {str(path.relative_to(root)): snapshot(path) for path in paths}


def apply(root, patch):
    subprocess.run(["git", "apply"], input=patch, cwd=root, check=True)


def test_the_patch_holds_every_kind_of_change(repository, clone):
    files = {"gone": "1\n", "was/folder": "2\n", "becomes": "3\n", "crlf": "a\r\nb\r\n"}
    source = repository("a", {**files, "run": "4\n", ".gitignore": "*.log\n"})
    made = clone(source)

    sh(
        made.root,
        r"""
        echo more >> README; echo kept > forced.log; git add -f forced.log; git commit -qam One
        git switch -qc other; rm -r gone was becomes; ln -s README was; chmod +x run
        mkdir becomes; echo 5 > becomes/file; printf 'c\r\n' >> crlf; printf '\0\377' > binary
        printf '\351\n' > "$(printf 'odd \351\n.txt')"; touch empty
        git init -q nested; echo 6 > nested/file; echo noise > ignored.log
        """,
    )
    apply(source, made.patch())

    (made.root / "ignored.log").unlink()
    assert tree(source) == tree(made.root)


def test_the_patch_leaves_out_what_setup_made_and_still_applies(repository, clone):
    source = repository("a", {"long": "".join(f"{n}\n" for n in range(20))})
    made = clone(source)
    sh(made.root, "sed -i 1s/.*/setup/ long; echo 1 > product")
    made.leave_out_changes()
    sh(made.root, "echo agent >> long")
    assert b"+agent" in (patch := made.patch())
    assert b"+setup" not in patch and b"product" not in patch

    made = clone(source)
    sh(made.root, "echo 1 > product; echo 1 > draft")
    made.leave_out_changes()
    sh(made.root, "echo 2 >> draft")
    apply(source, made.patch())
    assert git(source, "status", "--short") == "?? draft\n"


def test_no_hook_or_filter_runs(repository, clone, home, tmp_path):
    mark = f"touch {tmp_path}/ran; cat"
    source = repository("a", {".gitattributes": "* filter=mark\n"})
    settings = f'[filter "mark"]\nclean = "{mark}"\nsmudge = "{mark}"\n'
    write(source, {".git/config": settings, "README": "b\n"})
    write(home, {".gitconfig": settings})

    made = clone(source)
    git(made.root, "init", "-q", "nested")
    hostile = {".git/config": settings, ".git/hooks/post-index-change": f"#!/bin/sh\n{mark}"}
    for folder in (made.root, made.root / "nested"):
        write(folder, {**hostile, ".gitattributes": "* filter=mark\n", "README": "changed\n"})

    assert b"+changed" in made.patch()
    assert not (tmp_path / "ran").exists()


def test_a_shallow_source_travels_with_its_tags(repository, clone, tmp_path):
    deep, source = repository("deep", {"lib/a": "1\n"}), tmp_path / "shallow"
    git(deep, "commit", "-qm", "Second", "--allow-empty")
    git(deep, "tag", "-am", "One", "v1")
    git(tmp_path, "clone", "-q", "--depth=1", deep.as_uri(), source)
    write(source, {"lib/a": "uncommitted\n"})

    origin = locate(str(source / "lib"), travels=True, timeout=60)
    shutil.rmtree(source)
    made = clone(None, origin)

    assert origin.notes == ("The source's uncommitted changes are not in the clone.",)
    assert (made.root / "a").read_text() == "1\n"
    assert git(made.root, "describe") == "v1\n"
    write(made.root, {"a": "2\n"})
    apply(deep / "lib", made.patch())
    assert (deep / "lib/a").read_text() == "2\n"


def test_a_token_in_a_url_goes_nowhere(repository, clone, home, tmp_path):
    source, url = repository("a"), "https://me:made-up-token@git.invalid/"
    git(source, "tag", "-am", "One", "v1")
    git(home, "config", "--global", f"url.{tmp_path}/.insteadOf", url)

    origin = locate(f"{url}a#v1", travels=True, timeout=60)
    made = clone(f"{url}a")
    with pytest.raises(HandrailError, match=r"Cannot clone https://git\.invalid/b: ") as failure:
        clone(f"{url}b")

    kept = b"".join(path.read_bytes() for path in walk(made.root))
    assert b"made-up" not in kept + pickle.dumps(origin) + str(failure.value).encode()
    assert clone(None, origin).commit == made.commit == git(source, "rev-parse", "HEAD").strip()


def test_a_plain_folder_is_copied_without_its_secrets(project, clone):
    write(project, {"a": "1\n", ".gitignore": "big\n", "big": "", ".env": "TOKEN=made-up\n"})

    made = clone(project)

    assert set(tree(made.root)) == {"a", ".gitignore"}
    assert "without .env" in locate(str(project), travels=False, timeout=60).notes[0]
    assert not (project / ".git").exists()


def test_what_is_removed_is_not_in_the_history(repository, clone):
    source = repository("a", {"evals/cases": "the answer\n"})
    git(source, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},submodule")
    git(source, "commit", "-qm", "Add a submodule")

    made = clone(source, remove=("evals",), files={"input/data": File(b"1\n")})

    assert set(tree(made.root)) == {"README", "input/data"}
    blob = git(source, "rev-parse", "HEAD:evals/cases").strip()
    assert blob not in git(made.root, "cat-file", "--batch-check", "--batch-all-objects")
    assert made.patch() == b""


def test_added_files_follow_no_link(clone, project):
    made = clone(None)
    (made.root / "checks").symlink_to(project)

    made.add({"checks/run": File(b"true")})

    assert (made.root / "checks/run").read_text() == "true"
    assert not any(project.iterdir())
    with pytest.raises(HandrailError, match="not a path inside"):
        made.add({"../out": File(b"")})


@pytest.mark.parametrize("changed", ["stop.sh", ".openhands/setup.sh", ".handrail/policy.yaml"])
def test_trust_covers_only_what_the_user_saw(repository, clone, changed):
    files = {"stop.sh": "true\n", ".openhands/setup.sh": "true\n"}
    files |= {".handrail/policy.yaml": "preset: none\n", **hooks_file(Stop="sh stop.sh")}
    source = repository("a", files)

    def trusts_its_clone():
        grant(replace(load_project(source, trust=True), uses_setup=True))
        return trust.covers(trust.granted(source), clone(source).root, setup=True)

    assert not trust.covers(trust.granted(source), clone(source).root, setup=True)
    write(source, {"README": "Uncommitted, and of no account.\n"})
    assert trusts_its_clone()
    write(source, {changed: f"{files[changed]}# not what the commit holds\n"})
    assert not trusts_its_clone()
