"""Minimal unified diffs. `difflib` is slow to import, not minimal, and cubic at its worst."""

from handrail.credentials.redaction import mask_private_keys, redact_lines

_CONTEXT = 3
_STEP_BUDGET = 1_000_000  # past it, what is left to compare counts as replaced
_LONG_LINE = 240
_LABEL_REACH = 10  # lines above a hunk
_NO_NEWLINE = "\n\\ No newline at end of file\n"

_Pair = tuple[int, int]  # a line's index in the old text and in the new
_Change = tuple[range, range]  # the lines removed, and those added in their place


def unified(old: str, new: str, old_name: str, new_name: str) -> str:
    """Empty if nothing changed."""
    changes = _changes(_lines(old), _lines(new))
    if not changes:
        return ""
    before, after = _lines(mask_private_keys(old)), _lines(mask_private_keys(new))
    hunks = [[changes[0]]]
    for change in changes[1:]:
        if change[0].start - hunks[-1][-1][0].stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(change)
    body = "".join(_hunk(hunk, before, after) for hunk in hunks)
    return f"--- {old_name}\n+++ {new_name}\n{body}"


def shortened(diff: str) -> str:
    """Cut long lines down to where they differ, so that a size limit does not hide the change."""
    lines = diff.split("\n")
    short = []
    for at, line in enumerate(lines):
        if len(line) > _LONG_LINE:
            nearby = lines[max(2, at - 2) : at + 3]
            rival = [other for other in nearby if {other[:1], line[0]} == {"-", "+"}]
            same = _run_length(line, rival[0], 1, 1) if rival else 0
            start = max(1, same - _LONG_LINE // 2)
            end = start + _LONG_LINE
            line = line[0] + "…" * (start > 1) + line[start:end] + "…" * (end < len(line))
        short.append(line)
    return "\n".join(short)


def _lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this agrees with editors and `patch` about form feeds."""
    *whole, rest = text.split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, rest] if rest else lines


def _hunk(changes: list[_Change], before: list[str], after: list[str]) -> str:
    (first_old, first_new), (last_old, last_new) = changes[0], changes[-1]
    lead, trail = min(_CONTEXT, first_old.start), min(_CONTEXT, len(before) - last_old.stop)
    old_span = range(first_old.start - lead, last_old.stop + trail)
    new_span = range(first_new.start - lead, last_new.stop + trail)
    old, new = _redacted(before, old_span), _redacted(after, new_span)
    lines = [f"@@ -{_numbers(old_span)} +{_numbers(new_span)} @@\n"]
    at = old_span.start
    for removed, added in changes:
        lines += [" " + old[index] for index in range(at, removed.start)]
        lines += ["-" + old[index] for index in removed]
        lines += ["+" + new[index] for index in added]
        at = removed.stop
    lines += [" " + old[index] for index in range(at, old_span.stop)]
    return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)


def _redacted(lines: list[str], span: range) -> dict[int, str]:
    """Done on each side apart, since `+` and `-` lines would come between a label and its value."""
    start = max(0, span.start - _LABEL_REACH)
    return dict(enumerate(_lines(redact_lines("".join(lines[start : span.stop]))), start))


def _numbers(span: range) -> str:
    return f"{span.start + bool(span)},{len(span)}"


def _changes(old: list[str], new: list[str]) -> list[_Change]:
    head = _run_length(old, new, 0, 0)
    tail = _run_length(old[head:][::-1], new[head:][::-1], 0, 0)
    old_end, new_end = len(old) - tail, len(new) - tail
    # A line that only one side has cannot match, and leaving it out makes a rewrite cheap.
    shared = set(old[head:old_end]) & set(new[head:new_end])
    old_kept = [index for index in range(head, old_end) if old[index] in shared]
    new_kept = [index for index in range(head, new_end) if new[index] in shared]
    pairs = _common([old[index] for index in old_kept], [new[index] for index in new_kept])
    changes = []
    old_at = new_at = head
    for x, y in [*((old_kept[x], new_kept[y]) for x, y in pairs), (old_end, new_end)]:
        if x > old_at or y > new_at:
            changes.append((range(old_at, x), range(new_at, y)))
        old_at, new_at = x + 1, y + 1
    return changes


def _common(old: list[str], new: list[str]) -> list[_Pair]:
    """A longest common subsequence, by Myers' greedy algorithm. A diagonal is `x - y`."""
    rounds = [{1: 0}]  # after each number of edits, the furthest x on each diagonal
    steps = 0
    while steps < _STEP_BUDGET:
        edits = len(rounds) - 1
        rounds.append({})
        for diagonal in range(-edits, edits + 1, 2):
            x, _ = _enter(rounds[-2], diagonal)
            run = _run_length(old, new, x, x - diagonal)
            rounds[-1][diagonal] = x + run
            steps += run + 1
            if x + run >= len(old) and x + run - diagonal >= len(new):
                return _retrace(rounds, diagonal)
    return []


def _enter(previous: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The furthest x that one more edit reaches on `diagonal`, and the diagonal it comes from."""
    by_adding, by_removing = previous.get(diagonal + 1, -1), previous.get(diagonal - 1, -2) + 1
    return (by_adding, diagonal + 1) if by_adding >= by_removing else (by_removing, diagonal - 1)


def _retrace(rounds: list[dict[int, int]], diagonal: int) -> list[_Pair]:
    pairs: list[_Pair] = []
    for number in range(len(rounds) - 1, 0, -1):
        start, origin = _enter(rounds[number - 1], diagonal)
        pairs += [(x, x - diagonal) for x in reversed(range(start, rounds[number][diagonal]))]
        diagonal = origin
    return pairs[::-1]


def _run_length(old: list[str] | str, new: list[str] | str, x: int, y: int) -> int:
    start = x
    while x < len(old) and y < len(new) and old[x] == new[y]:
        x, y = x + 1, y + 1
    return x - start
