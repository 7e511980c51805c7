"""Do the intervals and tests keep their promises? A seeded simulation, printed as Markdown.

    python -m benchmarks.coverage [--trials 1000]

A row is positive with probability 0.3, and its score is normal with variance 1 and mean 0 or 1.2.
Clustered rows have the same marginal distribution, so the true values are the same for both.
"""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy import integrate, stats

import gpueval as ge

ROWS, ROWS_PER_GROUP = 1000, 5
PREVALENCE, SEPARATION, THRESHOLD = 0.3, 1.2, 0.6
METRICS = ["roc_auc", "average_precision", "f1"]
GROUPS = np.arange(ROWS) // ROWS_PER_GROUP


def true_values() -> list[float]:
    def hits_and_alarms(threshold: float) -> tuple[float, float]:
        tp = PREVALENCE * stats.norm.sf(threshold - SEPARATION)
        return tp, (1 - PREVALENCE) * stats.norm.sf(threshold)

    def precision_per_recall(threshold: float) -> float:
        tp, fp = hits_and_alarms(threshold)
        return tp / (tp + fp) * stats.norm.pdf(threshold - SEPARATION)

    tp, fp = hits_and_alarms(THRESHOLD)
    return [
        stats.norm.cdf(SEPARATION / np.sqrt(2)),
        integrate.quad(precision_per_recall, -10, 12)[0],
        2 * tp / (tp + fp + PREVALENCE),
    ]


def trials(count: int, clustered: bool) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """A seed, a truth, and the scores of two equally good models whose errors correlate by 0.5.

    In clustered data each group has a prevalence of its own, and half of the noise is the group's.
    """
    for seed in range(count):
        rng = np.random.default_rng([seed, clustered])
        prevalence, noise = PREVALENCE, rng.normal(size=(3, ROWS))
        if clustered:
            prevalence = rng.beta(PREVALENCE, 1 - PREVALENCE, GROUPS[-1] + 1)[GROUPS]
            noise = (noise + rng.normal(size=(3, GROUPS[-1] + 1))[:, GROUPS]) / np.sqrt(2)
        y = rng.random(ROWS) < prevalence
        yield seed, y, SEPARATION * y + (noise[0] + noise[1:]) / np.sqrt(2)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_coverage(count: int) -> None:
    truths = true_values()
    print_head("Rows", "95% interval", "Covers AUC", "Covers average precision", "Covers F1")
    for clustered, name, options in [
        (False, "percentile", {}),
        (False, "basic", {"method": "basic"}),
        (False, "BCa", {"method": "bca"}),
        (True, "percentile, `groups`", {"groups": GROUPS}),
        (True, "BCa, `groups`", {"groups": GROUPS, "method": "bca"}),
        (True, "percentile, `groups` left out", {}),
    ]:
        covered = []
        for seed, y, scores in trials(count, clustered):
            report = ge.bootstrap(
                y,
                scores[0],
                task="binary",
                metrics=METRICS,
                threshold=THRESHOLD,
                seed=seed,
                **options,
            )
            covered.append(
                [i.low <= truth <= i.high for i, truth in zip(report.values(), truths, strict=True)]
            )
        shares = (f"{share:.1%}" for share in np.mean(covered, axis=0))
        print_row("clustered" if clustered else "independent", name, *shares)
    intervals = [ge.delong(y, scores[0]) for _, y, scores in trials(count, clustered=False)]
    share = np.mean([i.low <= truths[0] <= i.high for i in intervals])
    print_row("independent", "DeLong", f"{share:.1%}", "", "")


def print_false_alarms(count: int) -> None:
    print_head("Rows", "Test", "Metric", "Equal models with p < 0.05")
    for clustered, test, metric in [
        *((False, "bootstrap", metric) for metric in METRICS),
        (True, "bootstrap", "roc_auc"),
        (False, "delong", "roc_auc"),
        (False, "mcnemar", "accuracy"),
    ]:
        options = {"groups": GROUPS} if clustered else {}
        if metric in ("f1", "accuracy"):
            options["threshold"] = THRESHOLD
        different = []
        for seed, y, scores in trials(count, clustered):
            if test == "bootstrap":
                options["seed"] = seed
            result = ge.compare(y, scores, task="binary", metric=metric, test=test, **options)
            different.append(result.p_value[0, 1] < 0.05)
        rows = "clustered, `groups`" if clustered else "independent"
        print_row(rows, test, f"`{metric}`", f"{np.mean(different):.1%}")


def rank_sum_auc(y: np.ndarray, scores: np.ndarray, axis: int) -> np.ndarray:
    positives = y.sum(axis)
    won = (stats.rankdata(scores, axis=axis) * y).sum(axis) - positives * (positives + 1) / 2
    return won / (positives * (y.shape[axis] - positives))


def print_bca_beside_scipy(resamples: int) -> None:
    """Forty positives that are nearly separated, so that BCa has a skew to correct."""
    print_head("AUC of", "Percentile", "BCa", "`scipy.stats.bootstrap` BCa")
    for rows in (500, 2000):
        rng = np.random.default_rng(rows)
        y = np.arange(rows) < 40
        scores = 2.2 * y + rng.normal(size=rows)
        ours = [
            ge.bootstrap(
                y, scores, task="binary", metrics="roc_auc", method=method, n_resamples=resamples
            )["roc_auc"]
            for method in ("percentile", "bca")
        ]
        theirs = stats.bootstrap(
            (y, scores), rank_sum_auc, paired=True, n_resamples=resamples, batch=500, rng=rng
        ).confidence_interval
        print_row(f"{rows:,} rows", *(f"{i.low:.4f} to {i.high:.4f}" for i in (*ours, theirs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000, help="data sets for each row")
    count = parser.parse_args().trials
    print_coverage(count)
    print()
    print_false_alarms(count)
    print()
    print_bca_beside_scipy(resamples=20 * count)


if __name__ == "__main__":
    main()
