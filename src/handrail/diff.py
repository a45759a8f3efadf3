"""Minimal unified diffs, by Myers' algorithm. `difflib` is slow to import, and cubic at worst."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_CONTEXT = 3
_MAX_STEPS = 1_000_000  # past it, what is left to compare counts as replaced
_NO_NEWLINE = "\n\\ No newline at end of file\n"

_Pair = tuple[int, int]  # a line's index in the old text and in the new
_Change = tuple[range, range]  # the lines removed, and those added in their place


def unified(old: str, new: str, old_name: str, new_name: str) -> str:
    """Return a diff that `git apply` accepts, or an empty string if nothing changed."""
    before, after = split_lines(old), split_lines(new)
    body = format_hunks(find_changes(before, after), before, after)
    return f"--- {old_name}\n+++ {new_name}\n{body}" if body else ""


def split_lines(text: str) -> list[str]:
    """Split after each newline. Unlike `str.splitlines`, this agrees with `patch` on form feeds."""
    *whole, rest = text.split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, rest] if rest else lines


def find_changes(old: list[str], new: list[str]) -> list[_Change]:
    """Return each run of lines that differs, as its range in `old` and its range in `new`."""
    head = matching_length(old, new, 0, 0)
    tail = matching_length(old[head:][::-1], new[head:][::-1], 0, 0)
    old_end, new_end = len(old) - tail, len(new) - tail
    # A line that only one side has cannot match, and leaving it out makes a rewrite cheap.
    shared = set(old[head:old_end]) & set(new[head:new_end])
    old_kept = [index for index in range(head, old_end) if old[index] in shared]
    new_kept = [index for index in range(head, new_end) if new[index] in shared]
    pairs = _common_subsequence([old[i] for i in old_kept], [new[i] for i in new_kept])
    changes = []
    old_at = new_at = head
    for x, y in [*((old_kept[x], new_kept[y]) for x, y in pairs), (old_end, new_end)]:
        if x > old_at or y > new_at:
            changes.append((range(old_at, x), range(new_at, y)))
        old_at, new_at = x + 1, y + 1
    return changes


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Return `base` with the changes of both sides, or None if they changed the same lines."""
    lines = split_lines(base)
    edits = {
        (removed.start, removed.stop, "".join(side[added.start : added.stop]))
        for side in (split_lines(ours), split_lines(theirs))
        for removed, added in find_changes(lines, side)
    }
    parts: list[str] = []
    previous, at = None, 0
    for start, stop, text in sorted(edits):
        if start < at or (start, stop) == previous:
            return None
        parts += [*lines[at:start], text]
        previous, at = (start, stop), stop
    parts = [*filter(None, parts), *lines[at:]]
    return "".join(parts) if all(part.endswith("\n") for part in parts[:-1]) else None


def format_hunks(
    changes: list[_Change],
    old: list[str],
    new: list[str],
    show: "Callable[[list[str], range], Sequence[str] | dict[int, str]]" = lambda lines, _: lines,
) -> str:
    """Return a diff's hunks. `show` gives the text to print, by index, for a range of one side."""
    groups: list[list[_Change]] = []
    for change in changes:
        if not groups or change[0].start - groups[-1][-1][0].stop > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(change)
    lines = []
    for group in groups:
        (first_old, first_new), (last_old, last_new) = group[0], group[-1]
        lead, trail = min(_CONTEXT, first_old.start), min(_CONTEXT, len(old) - last_old.stop)
        old_span = range(first_old.start - lead, last_old.stop + trail)
        new_span = range(first_new.start - lead, last_new.stop + trail)
        before, after = show(old, old_span), show(new, new_span)
        lines.append(f"@@ -{_format_range(old_span)} +{_format_range(new_span)} @@\n")
        at = old_span.start
        for removed, added in group:
            lines += [" " + before[index] for index in range(at, removed.start)]
            lines += ["-" + before[index] for index in removed]
            lines += ["+" + after[index] for index in added]
            at = removed.stop
        lines += [" " + before[index] for index in range(at, old_span.stop)]
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def matching_length(old: "Sequence[str]", new: "Sequence[str]", x: int, y: int) -> int:
    """Return how many items are equal from `old[x]` and `new[y]` on."""
    start = x
    while x < len(old) and y < len(new) and old[x] == new[y]:
        x, y = x + 1, y + 1
    return x - start


def _format_range(span: range) -> str:
    """Lines count from 1, and an empty range is named by the line before it."""
    return f"{span.start + 1 if span else span.start},{len(span)}"


def _common_subsequence(old: list[str], new: list[str]) -> list[_Pair]:
    """Return a longest one, by Myers' greedy algorithm. A diagonal is `x - y`."""
    rounds = [{1: 0}]  # after each number of edits, the furthest x on each diagonal
    steps = 0
    while steps < _MAX_STEPS:
        edits = len(rounds) - 1
        rounds.append({})
        for diagonal in range(-edits, edits + 1, 2):
            x, _ = _best_edit(rounds[-2], diagonal)
            run = matching_length(old, new, x, x - diagonal)
            rounds[-1][diagonal] = x + run
            steps += run + 1
            if x + run >= len(old) and x + run - diagonal >= len(new):
                return _backtrack(rounds, diagonal)
    return []


def _best_edit(previous: dict[int, int], diagonal: int) -> tuple[int, int]:
    """Return the furthest x that one more edit reaches on `diagonal`, and the diagonal it left."""
    by_adding, by_removing = previous.get(diagonal + 1, -1), previous.get(diagonal - 1, -2) + 1
    return (by_adding, diagonal + 1) if by_adding >= by_removing else (by_removing, diagonal - 1)


def _backtrack(rounds: list[dict[int, int]], diagonal: int) -> list[_Pair]:
    pairs: list[_Pair] = []
    for number in range(len(rounds) - 1, 0, -1):
        start, origin = _best_edit(rounds[number - 1], diagonal)
        pairs += [(x, x - diagonal) for x in reversed(range(start, rounds[number][diagonal]))]
        diagonal = origin
    return pairs[::-1]
