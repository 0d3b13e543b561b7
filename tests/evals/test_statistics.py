"""The figures were printed by reference_values.py, with SciPy 1.17.1 and statsmodels 0.15.0."""

from itertools import product
from math import comb, prod

import pytest

from skillkit.evals import statistics
from skillkit.evals.statistics import Count, Pair


def pairs_of(cases):
    return [Pair(Count(*case[:2]), Count(*case[2:])) for case in cases]


def chance_of_a_verdict(rates, trials):
    """Summed over every outcome. `rates` has the candidate's and the baseline's, case by case."""
    total = 0
    for passes in product(range(trials + 1), repeat=len(rates)):
        counts = [Count(number, trials) for number in passes]
        if statistics.p_value(list(map(Pair, counts[::2], counts[1::2]))) < 0.05:
            total += prod(
                comb(trials, number) * rate**number * (1 - rate) ** (trials - number)
                for number, rate in zip(passes, rates, strict=True)
            )
    return total


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        ((0, 5), (0.0, 0.434482)),
        ((5, 5), (0.565518, 1.0)),
        ((1, 1), (0.206549, 1.0)),
        ((7, 10), (0.396778, 0.892209)),
        ((81, 263), (0.255289, 0.36621)),
    ],
)
def test_wilson_intervals(count, expected):
    assert statistics.wilson_interval(Count(*count)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([(5, 5, 0, 5)], (0.007937, 1.0, 0.154526, 1.0)),
        ([(3, 3, 0, 3)], (0.1, 1.0, -0.193321, 1.0)),
        ([(56, 70, 48, 80)], (0.012649, 0.2, 0.039095, 0.351036)),
        ([(4, 5, 1, 5), (5, 5, 3, 5), (2, 5, 2, 5)], (0.12879, 0.333333, -0.087969, 0.670104)),
        ([(1, 4, 5, 5), (0, 3, 2, 5), (6, 9, 7, 7)], (0.005102, -0.464131, -0.740914, -0.123375)),
        (
            [(0, 5, 5, 5), (5, 5, 5, 5), (5, 5, 5, 5), (0, 5, 0, 5)],
            (0.007937, -0.25, -0.542017, -0.025127),
        ),
    ],
)
def test_p_value_difference_and_interval(cases, expected):
    pairs = pairs_of(cases)
    low, high = statistics.difference_interval(pairs)
    found = (statistics.p_value(pairs), statistics.difference(pairs), low, high)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.1, 0.9), (0.3, 0.6)])
def test_equal_arms_get_a_verdict_at_most_one_time_in_twenty(rates):
    first, second = rates
    assert 0 < chance_of_a_verdict([first, first, second, second], trials=5) <= 0.05


def test_errors_on_one_arms_hard_case_do_not_make_it_look_better():
    pairs = pairs_of([(20, 20, 20, 20), (0, 1, 0, 20)])  # Pooled, that is 95% against 50%.
    assert (statistics.difference(pairs), statistics.p_value(pairs)) == (0, 1)


@pytest.mark.parametrize(("cases", "trials"), list(product([1, 2, 5, 6], [1, 2, 3, 4])))
def test_trials_can_decide_if_the_clearest_outcome_is_significant(cases, trials):
    clearest = pairs_of([(trials, trials, 0, trials)] * cases)
    assert statistics.can_decide(clearest) == (statistics.p_value(clearest) < 0.05)


@pytest.mark.parametrize("case", [(3, 3, 0, 3), (4, 5, 1, 5), (2, 5, 4, 5)])
def test_the_advised_trials_would_probably_give_a_verdict(case):
    (pair,) = pairs_of([case])
    rates = [pair.candidate.rate, pair.baseline.rate]
    trials = statistics.trials_needed([pair])
    assert chance_of_a_verdict(rates, trials) > 0.75
    assert chance_of_a_verdict(rates, trials * 2 // 3) < 0.75


def test_no_number_of_trials_is_advised_when_there_is_no_difference():
    assert statistics.trials_needed(pairs_of([(4, 5, 3, 5), (1, 5, 2, 5)])) is None


def test_a_large_run_does_not_overflow():
    pairs = pairs_of([(600, 1000, 500, 1000)] + [(5, 5, 5, 5)] * 200)
    assert statistics.can_decide(pairs)
    assert 0 < statistics.p_value(pairs) < 1e-4
