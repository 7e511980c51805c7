"""Tests of differences between models. Each also gives the interval that agrees with it."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.counts import divide


class Student(NamedTuple):
    """A difference over its standard error. With infinite `degrees` this is a z test."""

    difference: np.ndarray
    std_error: np.ndarray
    degrees: Any = np.inf
    slack: Any = 0.0  # a continuity correction: so much of the difference is not counted
    widest: Any = np.inf  # no difference can be larger

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """t and its two-sided p-value. With no spread, p is 1 for level models, and else NaN."""
        from scipy.special import ndtr, stdtr

        counted = np.sign(self.difference) * np.maximum(np.abs(self.difference) - self.slack, 0)
        t = np.where((self.std_error == 0) & (counted == 0), 0.0, divide(counted, self.std_error))
        normal = np.all(self.degrees == np.inf)
        return t, 2 * (ndtr(-np.abs(t)) if normal else stdtr(self.degrees, -np.abs(t)))

    def ends(self, alpha: Any) -> tuple[np.ndarray, np.ndarray]:
        """The interval that leaves out 0 just when the p-value is below `alpha`."""
        from scipy.special import stdtrit

        reach = self.slack - stdtrit(self.degrees, alpha / 2) * self.std_error
        widest = np.maximum(self.widest, np.abs(self.difference))
        low, high = self.difference - reach, self.difference + reach
        return np.maximum(low, -widest), np.minimum(high, widest)

    def guarded(self, span: float, size: np.ndarray) -> "Student":
        """With a standard error for differences that never varied, as between 1 and 0 throughout.

        It is that of a sign test on `size` rows, if as few of them differ as can.
        """
        gap = np.abs(self.difference)
        flat = (self.std_error <= 1e-12 * gap) & (gap > 0)
        step = divide(gap if span == np.inf else np.asarray(span), size, np.inf)
        with np.errstate(invalid="ignore"):
            std_error = np.where(flat, np.sqrt(gap * step), self.std_error)
        degrees, slack = np.where(flat, np.inf, self.degrees), np.where(flat, step / 2, self.slack)
        return Student(self.difference, std_error, degrees, slack, span)


class McNemar(NamedTuple):
    """Two proportions of the same rows, by the rows that count for only one of them."""

    difference: np.ndarray
    only_first: np.ndarray
    only_second: np.ndarray
    rows: Any

    @property
    def std_error(self) -> np.ndarray:
        variance = divide(self.only_first + self.only_second, self.rows) - self.difference**2
        return np.sqrt(np.maximum(divide(variance, self.rows), 0))

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """The smaller count of disagreements, and its two-sided binomial p-value."""
        from scipy.special import betainc

        fewer, more = self._sorted()
        p = np.where(fewer == more, 1.0, 2 * betainc(np.maximum(more, 1), fewer + 1, 0.5))
        return fewer.astype(np.float64), np.where(self.rows > 0, np.minimum(p, 1.0), np.nan)

    def ends(self, alpha: Any) -> tuple[np.ndarray, np.ndarray]:
        """The normal interval, widened so that it holds 0 whenever the exact test does."""
        from scipy.special import betaincinv, ndtri

        (fewer, more), gap = self._sorted(), np.abs(self.difference)
        differing, z = divide(fewer + more, self.rows), -ndtri(alpha / 2)
        reach = z * self.std_error
        least_share = betaincinv(np.maximum(more, 1), fewer + 1, alpha / 2)  # Clopper and Pearson's
        near = np.minimum(gap - reach, (2 * least_share - 1) * differing)
        unseen = (more > 0) * divide(z * z / 2, self.rows)  # as in the score interval of a count
        far = np.minimum(gap + unseen + np.sqrt(reach * reach + unseen * unseen), 1.0)
        near, far = np.maximum(near, -1.0) + 0.0, np.where(fewer == more, -near, far) + 0.0
        ahead = self.difference >= 0
        return np.where(ahead, near, -far), np.where(ahead, far, -near)

    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.only_first, self.only_second
        return np.minimum(*counts), np.maximum(*counts)


def against(tests: Student | McNemar, model: int) -> Student | McNemar:
    """Of the tests of every pair, those of each model against one."""
    shape = tests.difference.shape
    return type(tests)(*(np.broadcast_to(field, shape)[:, model] for field in tests))


def welch(*parts: tuple[Any, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The sum of some variances, and its degrees of freedom, from each one and its own.

    Welch's rule trusts a variance of two runs that came out small by luck. So it is applied again
    with each variance at its upper quartile, and the fewer degrees are taken.
    """
    from scipy.special import chdtri

    def degrees_for(variances: list) -> np.ndarray:
        shares = (divide(variance, sum(variances), 0.0) for variance in variances)
        inverse = sum(share**2 / part[1] for share, part in zip(shares, parts, strict=True))
        return divide(np.ones(()), inverse, np.inf)

    found = [variance for variance, _ in parts]
    raised = [variance * degrees / chdtri(degrees, 0.75) for variance, degrees in parts]
    return np.asarray(sum(found)), np.minimum(degrees_for(found), degrees_for(raised))
