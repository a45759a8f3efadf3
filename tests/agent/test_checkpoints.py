import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from handrail.agent import snapshots
from handrail.agent.checkpoints import Checkpoints, Reverted
from handrail.agent.snapshots import CheckpointError
from handrail.edits.files import snapshot, walk

COMMIT = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm x"


@pytest.fixture
def root(tmp_path: Path) -> Path:
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def sh(root: Path, command: str) -> None:
    subprocess.run(["bash", "-ec", command], cwd=root, check=True, capture_output=True)


def turn(root: Path, command: str) -> tuple[str, str]:
    before = Checkpoints(root).take()
    sh(root, command)
    return before, Checkpoints(root).take()


def contents(root: Path) -> dict[Path, object]:
    return {path: snapshot(path) for path in walk(root)}


def changed_lines(root: Path, *spans: tuple[str, str]) -> list[list[str]]:
    diffs = Checkpoints(root).changes(spans)
    return [[line for line in d.text.split("\n")[2:] if line[0] in "+-"] for d in diffs]


def test_every_kind_of_change_is_undone_exactly_without_touching_git(root: Path) -> None:
    sh(
        root,
        rf"""git init -q; mkdir d e empty nested many; printf 'a\r\n$Id$\n' > crlf; echo k > key
        chmod 600 key; echo x | tee run private f d/x e/x nested/x ':(odd) *' $'new\nline\xe9'
        ln -s crlf link; printf '\0\1' > binary; for n in {{1..150}}; do echo $n > many/$n; done
        {COMMIT}; git init -q nested; echo '* text eol=lf ident filter=f' > .gitattributes
        git config filter.f.clean 'touch ran'; git config core.fsmonitor 'touch ran'""",
    )
    original = contents(root)
    span = turn(
        root,
        r"""echo b >> crlf; rm -r key f d link many :* new*; chmod +x run; chmod 600 private
        mkdir -p f a/b; echo y | tee f/x d link a/b/c empty/new nested/x binary
        mv e moved; ln -s moved e""",
    )
    assert Checkpoints(root).revert(*span).kept == ()
    assert contents(root) == original
    assert (root / "empty").is_dir()
    assert not (root / "a").exists()


def test_later_edits_of_the_users_survive(root: Path) -> None:
    sh(root, "seq 5 | tee apart same removed; echo x > back")
    span = turn(root, "sed -i s/2/agent/ apart same removed; echo a | tee new other; rm back")
    sh(root, "sed -i s/3/user/ apart; sed -i s/agent/user/ same; rm removed; echo u | tee new back")
    reverted = Checkpoints(root).revert(*span)
    assert reverted.restored == ("apart", "other")
    assert sorted(reverted.kept) == ["back", "new", "removed", "same"]
    assert (root / "apart").read_text() == "1\n2\nuser\n4\n5\n"
    assert (root / "same").read_text() == "1\nuser\n3\n4\n5\n"
    assert (root / "new").read_text() == (root / "back").read_text() == "u\n"


def test_changes_leave_out_what_the_user_did_between_turns(root: Path) -> None:
    sh(root, "seq 5 > f")
    first = turn(root, "sed -i s/1/one/ f; touch scratch")
    sh(root, "sed -i s/3/user/ f; echo u > mine")
    second = turn(root, "sed -i s/5/five/ f; rm scratch")
    assert changed_lines(root, first, second) == [["-1", "+one", "-5", "+five"]]
    sh(root, "sed -i s/one/uno/ f")
    third = turn(root, "sed -i s/uno/eins/ f")
    assert changed_lines(root, first, second, third)[1:] == [["-uno", "+eins"]]


def test_ignored_files_that_people_edit_are_covered_and_output_is_not(root: Path) -> None:
    sh(root, r"git init -q; printf '.env\nout/\n*.log\n' > .gitignore; mkdir -p app/out")
    app = root / "app"
    sh(app, "echo old | tee .env out/edited out/built run.log")
    checkpoints = Checkpoints(app)
    before = checkpoints.take()
    checkpoints.track(before, ["out/edited", app / "out/new", "../.gitignore"])
    sh(app, "echo new | tee .env out/edited out/new out/built run.log")
    reverted = checkpoints.revert(before, checkpoints.take())
    assert reverted == Reverted(restored=(".env", "out/edited", "out/new"))
    assert (app / "out/edited").read_text() == (app / ".env").read_text() == "old\n"
    assert not (app / "out/new").exists()
    caching = "mkdir cache; echo '*' | tee cache/.gitignore cache/x out/built"
    assert changed_lines(app, turn(app, caching)) == []


def test_a_project_that_an_outer_repository_ignores_is_covered(root: Path) -> None:
    sh(root, "git init -q; echo '*' > .gitignore; mkdir -p app/src; echo a > app/src/f")
    assert changed_lines(root / "app", turn(root / "app", "echo b > src/f")) == [["-a", "+b"]]


def test_a_file_that_was_not_saved_is_never_taken_for_a_new_one(root: Path) -> None:
    sh(root, "echo data/ > .gitignore; mkdir data; echo mine > data/x; truncate -s 40M huge")
    reverted = Checkpoints(root).revert(*turn(root, "rm .gitignore; echo small > huge"))
    assert reverted.restored == (".gitignore",)
    assert [note.split()[0] for note in reverted.notes] == ["data/x", "huge"]
    assert (root / "data/x").exists()
    assert (root / "huge").exists()


def test_a_commit_stays_and_is_reported(root: Path) -> None:
    sh(root, f"git init -q; echo a > f; {COMMIT}")
    reverted = Checkpoints(root).revert(*turn(root, f"echo b > f; {COMMIT}"))
    assert (root / "f").read_text() == "a\n"
    assert "`git reset " in reverted.notes[0]


def test_conversations_share_a_store(root: Path) -> None:
    sh(root, "echo a > f")
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda _: Checkpoints(root).take(), range(4)))
    after = turn(root, "echo b > f")[1]
    assert [changed_lines(root, (id, after)) for id in ids] == [[["-a", "+b"]]] * 4


def test_old_snapshots_are_pruned(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(snapshots, "KEPT_BYTES", 500_000)
    unused = snapshots.SnapshotStore(root / "unused").folder
    sh(root, f"mkdir -p {unused}; touch -t 200001010000 {unused}/lock")
    spans = [turn(root, "head -c 200000 /dev/urandom > f") for _ in range(4)]
    with pytest.raises(CheckpointError, match="too old"):
        Checkpoints(root).revert(*spans[0])
    assert Checkpoints(root).revert(*spans[-1]).restored == ("f",)
    assert sum(map(os.path.getsize, walk(unused.parent))) < 520_000
    assert not unused.exists()


def test_what_is_too_large_is_refused(root: Path) -> None:
    with pytest.raises(CheckpointError, match="home folder"):
        Checkpoints(Path.home()).take()
    sh(root, "truncate -s 30M {1..40}")
    with pytest.raises(CheckpointError, match="over 1 GiB"):
        Checkpoints(root).take()
