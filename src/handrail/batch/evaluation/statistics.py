"""The difference that a skill makes to a measure, with a 95% confidence interval.

Cases are paired and weigh the same. The interval is that of the mean difference over these cases,
so more trials always narrow it. It says nothing about tasks that no case stands for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Literal

Pair = tuple[Sequence[float], Sequence[float]]  # one case's trials: with the skill, and without
Verdict = Literal["helps", "hurts", "no_difference", "inconclusive"]
_NEGLIGIBLE = 0.15  # a difference in pass rate that is known to be smaller counts as none
_ENOUGH = 10  # runs a side, from which the very same scores count as no difference
_FEW = 4  # degrees of freedom, below which equal values may be luck


@dataclass(frozen=True, slots=True)
class Difference:
    mean: float
    interval: tuple[float, float] | None  # None if the spread cannot be estimated


def verdict(pairs: Sequence[Pair]) -> Verdict:
    """Say what scores from 0 to 1 show."""
    low, high = (rate_difference(pairs).interval if pairs else None) or (-1, 1)
    if low > 0 or high < 0:
        return "helps" if low > 0 else "hurts"
    alike = sum(len(ours) for ours, _ in pairs) >= _ENOUGH and all(
        sorted(ours) == sorted(theirs) for ours, theirs in pairs
    )
    return "no_difference" if alike or max(-low, high) <= _NEGLIGIBLE else "inconclusive"


def difference(pairs: Sequence[Pair]) -> Difference:
    """Compare an amount, such as tokens."""
    effects = [fmean(ours) - fmean(theirs) for ours, theirs in pairs]
    samples = [trials for pair in pairs for trials in pair]
    if all(trials[1:] for trials in samples):
        squared = sum(variance(trials) / len(trials) for trials in samples) / len(pairs) ** 2
        freedom = sum(len(trials) - 1 for trials in samples)
    else:  # a single trial shows no spread, so that among the cases stands in
        freedom = len(effects) - 1
        squared = variance(effects) / len(effects) if freedom else 0
    if not squared and freedom < _FEW:
        return Difference(fmean(effects), None)
    mean, margin = fmean(effects), t_quantile(freedom) * math.sqrt(squared)
    return Difference(mean, (mean - margin, mean + margin))


def rate_difference(pairs: Sequence[Pair]) -> Difference:
    """Compare scores from 0 to 1.

    As Agresti and Caffo do, this adds a pass and a failure to each side, here shared among the
    cases. A few trials that all agree then leave the doubt that they should.
    """
    weight = 1 / len(pairs)

    def adjusted(scores: Sequence[float]) -> tuple[float, float]:
        size = len(scores) + 2 * weight
        mean = (sum(scores) + weight) / size
        spread = (sum(score**2 for score in scores) + weight) / size - mean**2
        return mean, spread / (size - 1 + weight)  # Bessel's correction, as the additions fade

    sides = [(adjusted(ours), adjusted(theirs)) for ours, theirs in pairs]
    centre = fmean(ours[0] - theirs[0] for ours, theirs in sides)
    error = weight * math.sqrt(sum(ours[1] + theirs[1] for ours, theirs in sides))
    freedom = sum(len(ours) + len(theirs) for ours, theirs in pairs) - 2
    margin = t_quantile(max(freedom, 1)) * error
    mean = fmean(fmean(ours) - fmean(theirs) for ours, theirs in pairs)
    low, high = min(centre - margin, mean), max(centre + margin, mean)
    return Difference(mean, (max(low, -1.0), min(high, 1.0)))


def t_quantile(freedom: float) -> float:
    """Return Student's t at 97.5%, by a fit that is within 0.3% from one degree of freedom up."""
    return 1.96 * math.exp((1.21 + 0.78 / freedom - 0.12 / freedom**2) / freedom)
