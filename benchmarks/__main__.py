"""Prints a table of ratios to the peers. Each workload has its own process, memory and time."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.showing import draw_ratios, duration, times
from benchmarks.tables import TABLES

ROOT = Path(__file__).resolve().parents[1]
MEMORY_CAP = 14 << 30
TIMEOUT_SECONDS = 300


def measure(table, row, bench):
    """Each timing of one workload as its median seconds and notes; and why any is missing."""

    def cap_memory():
        if not bench["gpu"]:  # CUDA maps far more than it uses
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "timings.json")
        command = [sys.executable, "-m", "pytest", "benchmarks/bench_workload.py", "-q"]
        command += ["--tb=short", "-p", "no:cacheprovider", "-W", "ignore"]
        command += [f"--benchmark-json={output}"]
        workload = json.dumps({"table": table, "row": row, "bench": bench})
        # Under an xdist worker's variables, pytest-benchmark would time nothing.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        try:
            done = subprocess.run(
                command,
                cwd=ROOT,
                env=inherited | {"GPUEVAL_WORKLOAD": workload},
                capture_output=True,
                text=True,
                timeout=TIMEOUT_SECONDS,
                preexec_fn=cap_memory,
            )
        except subprocess.TimeoutExpired:
            return [], f"no end in {TIMEOUT_SECONDS} s"
        found = json.loads(output.read_text() or "{}") if output.exists() else {}
    timings = [
        b["extra_info"] | {"seconds": b["stats"]["median"]} for b in found.get("benchmarks", ())
    ]
    return timings, (done.stdout + done.stderr)[-3000:] if done.returncode or not timings else None


def describe(table, workload, timings):
    """A row's cells, and its ratio."""
    ours = next(timing for timing in timings if "size" in timing)
    peers = sorted(
        (
            timing["seconds"] * timing["scale"],
            timing["peer"],
            timing["checks_input"],
            timing["scale"],
        )
        for timing in timings
        if "peer" in timing
    )
    seconds, name, _, scale = peers[0]
    ratio = seconds / ours["seconds"]
    cells = [
        workload.title,
        ours["size"],
        duration(ours["seconds"] / ours["calls"]),
        f"{name.removesuffix(' (1 thread)')}, {duration(seconds / ours['calls'])}"
        + "*" * (scale != 1),
        times(ratio),
    ]
    if table == "wide":
        checking = [seconds for seconds, _, checks, _ in peers if checks]
        cells.append(times(checking[0] / ours["seconds"]) if checking else "")
    else:
        cells.append(f"{workload.target}x {'met' if ratio >= workload.target else 'missed'}")
    if table != "gpu":
        return [*cells, f"{ours['peak_bytes'] / 1e6:,.1f} MB"], ratio
    copy = next(timing for timing in timings if "copied_bytes" in timing)
    share = ours["input_bytes"] / ours["seconds"] / (copy["copied_bytes"] / copy["seconds"])
    cells.append(f"{share:.0%} (target {workload.bandwidth:.0%})" if workload.bandwidth else "")
    return cells, ratio


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--gpu", action="store_true", help="the GPU targets")
    which.add_argument("--wide", action="store_true", help="many more inputs, of seeded sizes")
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, and no need of a GPU")
    parser.add_argument("--seed", type=int, help="stretch each size by 0.7 to 1.4 (--wide: 0)")
    parser.add_argument("--only", default="", help="workloads whose title holds this text")
    parser.add_argument("--chart", metavar="FILE", help="also draw the ratios")
    args = parser.parse_args()
    table = "gpu" if args.gpu else "wide" if args.wide else "cpu"
    seed = 0 if args.wide and args.seed is None else args.seed
    headings = ["Workload", "Size", "gpueval", "Fastest peer", "Ratio"]
    headings += ["Against peers that check" if args.wide else "Target"]
    headings += ["Copy bandwidth" if args.gpu else "Our peak memory"]
    if args.rehearse:
        print("A rehearsal on the CPU at tiny sizes: these figures mean nothing.\n")
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}", flush=True)
    failures, ratios = 0, []
    for row, workload in enumerate(TABLES[table]):
        if args.only.lower() not in workload.title.lower():
            continue
        stretch = 1 if seed is None else 2 ** np.random.default_rng([seed, row]).uniform(-0.5, 0.5)
        bench = {"gpu": args.gpu, "rehearsal": args.rehearse, "both_modes": args.wide}
        timings, failure = measure(
            table, row, bench | {"stretch": 1e-4 if args.rehearse else stretch}
        )
        cells = [workload.title, "failed"]
        if failure:
            failures += 1
            print(f"{workload.title}: {failure}", file=sys.stderr)
        if any("size" in t for t in timings) and any("peer" in t for t in timings):
            cells, ratio = describe(table, workload, timings)
            ratios.append((workload.title, ratio, workload.target))
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\nMedian times. * Timed on part of the models or resamples, and multiplied.")
    if args.chart and ratios:
        draw_ratios(ratios, args.chart)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
