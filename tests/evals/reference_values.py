"""Prints the expected values of test_statistics.py without using any of skillkit's code.

Run it in an environment that has SciPy and statsmodels.
"""

import numpy as np
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import proportion_confint

# Each case: the candidate's passes and trials, then the baseline's.
RUNS = [
    [(5, 5, 0, 5)],
    [(3, 3, 0, 3)],
    [(56, 70, 48, 80)],
    [(4, 5, 1, 5), (5, 5, 3, 5), (2, 5, 2, 5)],
    [(1, 4, 5, 5), (0, 3, 2, 5), (6, 9, 7, 7)],
    [(0, 5, 5, 5), (5, 5, 5, 5), (5, 5, 5, 5), (0, 5, 0, 5)],
]


def p_value(cases):
    chances = [1.0]
    for a, n, b, m in cases:
        chances = np.convolve(chances, stats.hypergeom.pmf(range(n + 1), n + m, a + b, n))
    seen = sum(case[0] for case in cases)
    found = min(1, 2 * chances[: seen + 1].sum(), 2 * chances[seen:].sum())
    if len(cases) == 1:
        table = [[a, n - a], [b, m - b]]
        tails = [stats.fisher_exact(table, side).pvalue for side in ("less", "greater")]
        assert np.isclose(found, 2 * min(tails))
    return found


def score(cases, gap):
    """The corrected score statistic, with the rates from Farrington and Manning's cubic."""
    excess = variance = 0
    for a, n, b, m in cases:
        total, weight = n + m, n * m / (n + m)
        cubic = [
            total,
            (n + 2 * m) * gap - total - a - b,
            (m * gap - total - 2 * b) * gap + a + b,
            b * gap * (1 - gap),
        ]
        q = np.sort(np.roots(cubic).real)[1]
        p = q + gap
        excess += weight * (a / n - b / m - gap)
        variance += weight**2 * (p * (1 - p) / n + q * (1 - q) / m) * total / (total - 1)
    return (abs(excess) - 0.5) / np.sqrt(variance)


def interval(cases):
    weights = [n * m / (n + m) for _, n, _, m in cases]
    seen = np.average([a / n - b / m for a, n, b, m in cases], weights=weights)
    tables = [[[a, n - a], [b, m - b]] for a, n, b, m in cases]
    known = StratifiedTable(tables).test_null_odds(correction=True).statistic
    assert np.isclose(score(cases, 0) ** 2, known)

    def limit(end):
        if seen == end:
            return end
        near = seen + end * 1e-6
        return optimize.brentq(
            lambda d: score(cases, d) - stats.norm.ppf(0.975), near, end * 0.9999
        )

    return seen, limit(-1), limit(1)


def rounded(*values):
    return ", ".join(str(round(float(value), 6)) for value in values)


if __name__ == "__main__":
    for count in [(0, 5), (5, 5), (1, 1), (7, 10), (81, 263)]:
        print(f"({count}, ({rounded(*proportion_confint(*count, method='wilson'))})),")
    for cases in RUNS:
        print(f"({cases}, ({rounded(p_value(cases), *interval(cases))})),")
