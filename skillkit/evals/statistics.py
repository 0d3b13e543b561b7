"""Estimates pass rates and their differences.

Trials of one case resemble each other, so arms are only ever compared within a case, and the
comparisons are then added up. docs/evals.md says what the results do and do not claim.
"""

from collections.abc import Callable, Sequence
from math import comb, prod, sqrt
from statistics import NormalDist
from typing import NamedTuple

SIGNIFICANCE = 0.05
POWER = 0.8
MOST_TRIALS_ADVISED = 1000

_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
_Z_POWER = NormalDist().inv_cdf(POWER)
# Passes come in whole numbers. Allowing for that keeps the normal curve close to the exact test.
_CONTINUITY = 0.5
_HALVINGS = 40

Interval = tuple[float, float]


class Count(NamedTuple):
    passes: int
    trials: int

    @property
    def rate(self) -> float:
        return self.passes / self.trials


class Pair(NamedTuple):
    """One case, with at least one trial in each arm."""

    candidate: Count
    baseline: Count

    @property
    def trials(self) -> int:
        return self.candidate.trials + self.baseline.trials

    @property
    def weight(self) -> float:
        return self.candidate.trials * self.baseline.trials / self.trials

    @property
    def gap(self) -> float:
        return self.candidate.rate - self.baseline.rate


def wilson_interval(count: Count) -> Interval:
    passes, trials = count
    centre = passes + _Z**2 / 2
    spread = _Z * sqrt(passes * (trials - passes) / trials + _Z**2 / 4)
    low, high = ((centre + side) / (trials + _Z**2) for side in (-spread, spread))
    return (0.0 if passes == 0 else low, 1.0 if passes == trials else high)


def difference(pairs: Sequence[Pair]) -> float:
    """Return the Mantel-Haenszel mean, which errors on one arm's hard cases cannot skew."""
    mean = sum(pair.weight * pair.gap for pair in pairs) / sum(pair.weight for pair in pairs)
    return round(mean, 12) + 0.0  # Gaps that cancel leave neither a residue nor a minus sign.


def difference_interval(pairs: Sequence[Pair]) -> Interval:
    """Return Miettinen and Nurminen's stratified score interval, with a continuity correction."""

    def plausible(gap: float) -> bool:
        excess = sum(pair.weight * (pair.gap - gap) for pair in pairs)
        variance = sum(pair.weight**2 * _variance(pair, gap) for pair in pairs)
        return abs(excess) - _CONTINUITY <= _Z * sqrt(variance)

    observed = difference(pairs)
    return _boundary(plausible, observed, -1.0), _boundary(plausible, observed, 1.0)


def p_value(pairs: Sequence[Pair]) -> float:
    """Return twice the smaller tail of Fisher's exact test, stratified by case.

    If the arm made no difference, each case's passes would fall on its trials at random.
    """
    chances, observed = [1.0], 0
    for pair in pairs:
        mine, theirs = pair.candidate.trials, pair.baseline.trials
        passes = pair.candidate.passes + pair.baseline.passes
        shares = range(max(0, passes - theirs), min(mine, passes) + 1)
        ways = comb(pair.trials, passes)
        within = [comb(mine, share) * comb(theirs, passes - share) / ways for share in shares]
        chances = _convolve(chances, within)
        observed += pair.candidate.passes - shares.start
    return min(1.0, 2 * sum(chances[: observed + 1]), 2 * sum(chances[observed:]))


def can_decide(pairs: Sequence[Pair]) -> bool:
    """Return whether even all passes against none would be significant with so many trials."""
    return 2 / prod(comb(pair.trials, pair.candidate.trials) for pair in pairs) < SIGNIFICANCE


def trials_needed(pairs: Sequence[Pair]) -> int | None:
    """Return the trials per case and arm that would probably show the difference, if it is real."""
    gap = abs(sum(pair.gap for pair in pairs))
    rates = [(pair.candidate.rate, pair.baseline.rate) for pair in pairs]
    if_equal = sum(_spread((mine + theirs) / 2) for mine, theirs in rates)
    as_seen = sum(_spread(mine) + _spread(theirs) for mine, theirs in rates)
    tried = min(count.trials for pair in pairs for count in pair)
    for trials in range(tried + 1, MOST_TRIALS_ADVISED + 1):
        bar = _Z * trials * sqrt(if_equal / (2 * trials - 1))
        margin = _Z_POWER * sqrt(trials * as_seen) / 2
        if trials * gap / 2 - _CONTINUITY >= bar + margin:
            return trials
    return None


def _variance(pair: Pair, gap: float) -> float:
    """Return the observed gap's variance, at the likeliest two rates that are `gap` apart."""
    mine, theirs = pair

    def likelihood_rises(rate: float) -> bool:
        return _slope(mine, rate + gap) + _slope(theirs, rate) > 0

    rate = _boundary(likelihood_rises, max(0.0, -gap), min(1.0, 1 - gap))
    variance = _spread(rate + gap) / mine.trials + _spread(rate) / theirs.trials
    return variance * pair.trials / (pair.trials - 1)


def _slope(count: Count, rate: float) -> float:
    """Return the slope of the log-likelihood at `rate`."""
    return (count.passes - count.trials * rate) / max(_spread(rate), 1e-300)


def _spread(rate: float) -> float:
    return max(0.0, rate * (1 - rate))


def _boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Return where `holds` stops being true, on the way from `inside` to `outside`."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return outside


def _convolve(first: Sequence[float], second: Sequence[float]) -> list[float]:
    sums = [0.0] * (len(first) + len(second) - 1)
    for start, one in enumerate(first):
        for total, other in enumerate(second, start):
            sums[total] += one * other
    return sums
