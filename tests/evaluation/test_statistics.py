import random

import pytest

from handrail.batch.evaluation.statistics import difference, rate_difference, t_quantile, verdict


def passes(*cases):
    """The scores of cases given as (passes with the skill, passes without, trials)."""
    return [[[1] * k + [0] * (n - k) for k in (a, b)] for a, b, n in cases]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([(1, 0, 1)], "inconclusive"),
        ([(3, 0, 3)], "inconclusive"),  # Fisher's exact test gives p = 0.1
        ([(4, 0, 4)], "helps"),  # and here 0.03
        ([(3, 0, 3)] * 2, "helps"),
        ([(0, 3, 3)] * 2, "hurts"),
        ([(10, 0, 10), (9, 1, 10)], "helps"),
        ([(3, 3, 3)] * 2, "inconclusive"),
        ([(3, 3, 3)] * 10, "no_difference"),
        ([(5, 5, 5)], "inconclusive"),
        ([(5, 5, 5), (0, 0, 5)], "no_difference"),
        ([(5, 5, 5), (1, 0, 5)], "inconclusive"),
        ([(5, 0, 5), (5, 5, 5)], "helps"),
        ([(5, 0, 5), (0, 5, 5)], "inconclusive"),
        ([(1, 0, 1), (1, 1, 1)] * 10, "helps"),
    ],
)
def test_verdicts(cases, expected):
    found = rate_difference(passes(*cases))
    low, high = found.interval
    assert verdict(passes(*cases)) == expected
    assert -1 <= low <= found.mean <= high <= 1
    assert high - low > 0.1


@pytest.mark.parametrize("before", [[0], [0, 0], [0, 0.5], [0, 0.5, 0.75], [0.75] * 3])
def test_five_trials_show_a_skill_that_takes_every_case_from_fail_to_pass(before):
    assert verdict([([1] * 5, [score] * 5) for score in before]) == "helps"


@pytest.mark.parametrize(("cases", "trials"), [(1, 10), (20, 2), (3, 3), (10, 1), (8, 5)])
@pytest.mark.parametrize("gain", [0, 0.3])
def test_the_interval_covers_the_truth_about_95_times_in_100(cases, trials, gain):
    chance, covered = random.Random(0), 0
    for _ in range(200):
        rates = [chance.uniform(0, 0.7) for _ in range(cases)]
        counts = [
            [sum(chance.random() < rate + more for _ in range(trials)) for more in (gain, 0)]
            for rate in rates
        ]
        low, high = rate_difference(passes(*((a, b, trials) for a, b in counts))).interval
        covered += low <= gain <= high
    assert covered >= 184


def test_one_case_gets_students_interval_and_single_trials_the_paired_one():
    assert difference([([12, 14, 16], [1, 3, 5])]).interval == pytest.approx((6.47, 15.53), 0.01)
    paired = difference([([101], [100]), ([12], [10]), ([1003], [1000])])
    assert paired.interval == pytest.approx((-0.48, 4.48), abs=0.01)


def test_a_tiny_sample_without_spread_has_no_interval():
    assert difference([([7], [5])]).interval is None
    assert difference([([7, 7], [5, 5])]).interval is None


def test_the_quantile_matches_the_tables():
    table = {1: 12.706, 2: 4.303, 3: 3.182, 5: 2.571, 10: 2.228, 30: 2.042, 1000: 1.962}
    assert {n: t_quantile(n) for n in table} == pytest.approx(table, rel=0.003)
