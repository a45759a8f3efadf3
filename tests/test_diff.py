import subprocess

from hypothesis import given
from hypothesis import strategies as st

from handrail.diff import unified

texts = st.builds(
    lambda lines, end: "\n".join(lines) + end,
    st.lists(st.sampled_from(["a", "b", "c", "", "-- x", "é\f"]), max_size=25),
    st.sampled_from(["", "\n"]),
)


def changed(diff):
    return [line for line in diff.split("\n")[2:] if line.startswith(("+", "-"))]


@given(texts, texts)
def test_git_applies_the_diff_and_finds_none_smaller(tmp_path, old, new):
    (tmp_path / "f").write_text(old)
    (tmp_path / "g").write_text(new)
    diff = unified(old, new, "a/f", "b/f")
    git = ["git", "diff", "--no-index", "--minimal", "--numstat", "f", "g"]
    counts = subprocess.run(git, cwd=tmp_path, capture_output=True, text=True).stdout.split()[:2]
    assert len(changed(diff)) == sum(map(int, counts))
    if diff:
        subprocess.run(["git", "apply"], cwd=tmp_path, input=diff.encode(), check=True)
    assert (tmp_path / "f").read_text() == new


def test_distant_changes_among_repeated_lines_stay_small():
    lines = ["{\n", "}\n"] * 20_000
    new = [*lines[:10], "x\n", *lines[10:-10], *lines[-9:]]
    assert changed(unified("".join(lines), "".join(new), "a", "b")) == ["+x", "-{"]


def test_files_too_unlike_to_compare_count_as_replaced():
    lines = [f"{number}\n" for number in range(1500)]
    assert len(changed(unified("".join(lines), "".join(reversed(lines)), "a", "b"))) == 3000
