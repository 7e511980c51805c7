"""Print the simulations' tables as Markdown: python -m benchmarks.coverage [--trials 1000]"""

import argparse

from benchmarks.coverage.cases import OTHERS, TARGETS, simulate
from benchmarks.coverage.curves import CURVES, SHAPED_ON
from benchmarks.coverage.losses import LOSSES
from benchmarks.coverage.slices import SLICES

# A figure outside these is printed in bold.
AT_LEAST = {"Covers": 0.92, "Bound holds": 0.93}
AT_MOST = {"False alarms": 0.065, "Misses": 0.065, "An equal model is worse": 0.08}


def cell(heading, value):
    shown = f"{value:.3g}" if "idth" in heading else f"{value:.1%}"
    heading = heading.partition(", ")[0]
    met = AT_LEAST.get(heading, value) <= value <= AT_MOST.get(heading, value)
    return shown if met else f"**{shown}**"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="data sets for each row")
    parser.add_argument("--only", default="", help="rows whose title or headings hold this text")
    arguments = parser.parse_args()
    tables = {}
    for case in TARGETS + OTHERS + SLICES + CURVES + LOSSES:
        if arguments.only in " ".join([case.title, *case.HEADINGS]):
            tables.setdefault(case.HEADINGS, []).append(case)
    for headings, cases in tables.items():
        print(f"| Case | {' | '.join(headings)} |\n{'|---' * (1 + len(headings))}|")
        for case in cases:
            cells = [cell(*figure) for figure in simulate(case, arguments.trials).items()]
            print(
                f"| {case.title}{' †' * (case in TARGETS + SHAPED_ON)} | {' | '.join(cells)} |",
                flush=True,
            )
        print()


if __name__ == "__main__":
    main()
