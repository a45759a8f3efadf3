"""Sum how often each skill was listed and activated, and estimate what it cost."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass

from handrail.audit.index.skill_uses import skill_set
from handrail.audit.index.totals import Scope
from handrail.record import Json


@dataclass(slots=True)
class _Part:
    """A skill's entry in the list, or its text, over all the requests that carried it."""

    starts: int = 0  # how often it was listed, or activated
    tokens: int = 0
    cost_usd: float = 0
    unpriced_tokens: int = 0

    def __add__(self, other: "_Part") -> "_Part":
        return _Part(
            self.starts + other.starts,
            self.tokens + other.tokens,
            self.cost_usd + other.cost_usd,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    @property
    def known_cost(self) -> float | None:
        return None if 0 < self.unpriced_tokens == self.tokens else round(self.cost_usd, 10)


def skill_rows(db: sqlite3.Connection, scope: Scope) -> list[Json]:
    """Return the rows of `usage --by skill`: dead weight first, and then the costliest."""
    start, end = scope.period()
    query = f"""
        SELECT listed, loaded, sum(starts), sum(requests), sum(price), sum(requests * unpriced)
        FROM skill_uses WHERE id >= :start AND id < :end AND {scope.conditions()}
        GROUP BY listed, loaded"""
    by_set = defaultdict(list)
    for listed, loaded, *sums in db.execute(
        query, {**scope.dimensions(), "start": start, "end": end}
    ):
        by_set[listed].append(sums)
        by_set[loaded].append(sums)
    skills: dict[str, list[_Part]] = defaultdict(lambda: [_Part(), _Part()])
    for id_, uses in by_set.items():
        starts, requests, price, unpriced = map(sum, zip(*uses, strict=True))
        for name, sizes in skill_set(db, id_).items():
            for at, size in enumerate(sizes):
                if size:
                    skills[name][at] += _Part(
                        starts, size * requests, size * price, size * unpriced
                    )
    rows = [_row(name, *parts) for name, parts in sorted(skills.items())]
    return sorted(
        rows, key=lambda r: (not r["dead_weight"], -(r["cost_usd"] or 0), -r["total_tokens"])
    )


def _row(name: str, listing: _Part, text: _Part) -> Json:
    both = listing + text
    return {
        "skill": name,
        "listings": listing.starts,
        "activations": text.starts,
        "dead_weight": not (text.starts or text.tokens),
        "listing_tokens": listing.tokens,
        "listing_cost_usd": listing.known_cost,
        "text_tokens": text.tokens,
        "text_cost_usd": text.known_cost,
        "total_tokens": both.tokens,
        "cost_usd": both.known_cost,
        "unpriced_tokens": both.unpriced_tokens,
    }
