"""The difference that a skill makes to a measure, with a 95% confidence interval.

Cases are paired and weigh the same. The variance has two parts: chance within a case, which more
trials reduce, and the amount by which the effect itself differs among cases, which only more cases
reduce. So many trials of a few cases do not pass for many cases.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Literal

Pair = tuple[Sequence[float], Sequence[float]]  # one case's trials: with the skill, and without
Verdict = Literal["helps", "hurts", "no_difference", "inconclusive"]
NEGLIGIBLE = 0.15  # a difference in pass rate that is known to be smaller counts as none
_FEW = 10  # degrees of freedom, below which equal values may be luck


@dataclass(frozen=True, slots=True)
class Difference:
    mean: float
    interval: tuple[float, float] | None  # None if the spread cannot be estimated

    @property
    def verdict(self) -> Verdict:
        """What a difference in pass rate shows."""
        low, high = self.interval or (-1, 1)
        if low > 0 or high < 0:
            return "helps" if low > 0 else "hurts"
        return "no_difference" if max(-low, high) <= NEGLIGIBLE else "inconclusive"


def difference(pairs: Sequence[Pair]) -> Difference:
    """Compare an amount, such as tokens."""
    effects = [fmean(ours) - fmean(theirs) for ours, theirs in pairs]
    samples = [trials for pair in pairs for trials in pair]
    chance = sum(variance(trials) / len(trials) for trials in samples if len(trials) > 1)
    freedom = sum(len(trials) - 1 for trials in samples)
    mean, margin = fmean(effects), _margin(effects, chance, freedom)
    return Difference(mean, (mean - margin, mean + margin) if margin or freedom >= _FEW else None)


def rate_difference(pairs: Sequence[Pair]) -> Difference:
    """Compare scores from 0 to 1.

    As Agresti and Caffo do, this adds a pass and a failure to each side, here shared among the
    cases. A few trials that all agree then leave the doubt that they should.
    """
    weight = 1 / len(pairs)

    def adjusted(scores: Sequence[float]) -> tuple[float, float]:
        size = len(scores) + 2 * weight
        mean = (sum(scores) + weight) / size
        return mean, ((sum(score**2 for score in scores) + weight) / size - mean**2) / size

    sides = [(adjusted(ours), adjusted(theirs)) for ours, theirs in pairs]
    centre = fmean(ours[0] - theirs[0] for ours, theirs in sides)
    chance = sum(ours[1] + theirs[1] for ours, theirs in sides)
    effects = [fmean(ours) - fmean(theirs) for ours, theirs in pairs]
    freedom = sum(len(ours) + len(theirs) for ours, theirs in pairs) - 2
    mean, margin = fmean(effects), _margin(effects, chance, freedom) or 2
    low, high = min(centre - margin, mean), max(centre + margin, mean)
    return Difference(mean, (max(low, -1.0), min(high, 1.0)))


def t_quantile(freedom: float) -> float:
    """Return Student's t at 97.5%, by a fit that is within 0.3% from one degree of freedom up."""
    return 1.96 * math.exp((1.21 + 0.78 / freedom - 0.12 / freedom**2) / freedom)


def _margin(effects: Sequence[float], chance: float, freedom: int) -> float:
    """Return half the interval's width, or 0 if unknown. `chance` sums the effects' variances."""
    cases = len(effects)
    within = chance / cases**2 if freedom else 0
    between = max(variance(effects) / cases - within, 0) if cases > 1 else 0
    if not (total := within + between):
        return 0
    doubt = within**2 / max(freedom, 1) + between**2 / max(cases - 1, 1)
    return t_quantile(total**2 / doubt) * math.sqrt(total)  # Satterthwaite's degrees of freedom
