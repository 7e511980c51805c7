"""Prints a table of ratios to the peers. Each workload has its own process, memory and time."""

import argparse
import multiprocessing
import sys
import tempfile

import numpy as np

from benchmarks.contest import Bench
from benchmarks.showing import draw_ratios, duration, times
from benchmarks.tables import TABLES
from benchmarks.timing import in_own_process

TIMEOUT_SECONDS = 300


def measure(workload, bench):
    """The workload's timings, or None if its process failed or ran out of time."""
    # A server imports the peers once, and each process is a fork of it. CUDA does not survive that.
    context = multiprocessing.get_context("spawn" if bench.gpu else "forkserver")
    context.set_forkserver_preload(["benchmarks.counting"])
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        process = context.Process(target=in_own_process, args=(workload, bench, folder, sender))
        process.start()
        sender.close()
        try:
            return receiver.recv() if receiver.poll(TIMEOUT_SECONDS) else None
        except EOFError:
            return None
        finally:
            process.kill()
            process.join()


def verdicts(workload, timings, ratio):
    """Each of the workload's targets, and whether it is met."""
    said = [(f"{workload.target}x", ratio >= workload.target)]
    if workload.bandwidth:
        share = timings.pass_seconds / timings.seconds
        text = f"{workload.bandwidth:.0%} of copy bandwidth ({share:.0%})"
        said.append((text, share >= workload.bandwidth))
    if workload.reads:
        reads = timings.seconds / timings.pass_seconds
        said.append((f"{workload.reads} reads ({reads:.1f})", reads <= workload.reads))
    if workload.bytes_a_row:
        each = timings.peak_bytes / timings.rows
        text = f"{workload.bytes_a_row} bytes a row ({each:.0f})"
        said.append((text, each <= workload.bytes_a_row))
    if workload.seconds:
        met = timings.seconds / timings.calls <= workload.seconds
        said.append((duration(workload.seconds), met))
    return "; ".join(f"{target} {'met' if met else 'missed'}" for target, met in said)


def describe(table, workload, timings):
    """A row's cells, and its ratio."""
    peer = timings.peers[0]
    ratio, name = peer.seconds / timings.seconds, peer.name.removesuffix(" (1 thread)")
    cells = [
        workload.title,
        timings.size,
        duration(timings.seconds / timings.calls),
        f"{name}, {duration(peer.seconds / timings.calls)}" + "*" * peer.multiplied,
        times(ratio),
    ]
    if table == "wide":
        checking = [peer.seconds for peer in timings.peers if peer.checks_input]
        cells.append(times(checking[0] / timings.seconds) if checking else "")
    else:
        cells.append(verdicts(workload, timings, ratio))
    return cells + [f"{timings.peak_bytes / 1e6:,.1f} MB"] * (table != "gpu"), ratio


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
    headings += [] if args.gpu else ["Our peak memory"]
    if args.rehearse:
        print("A rehearsal on the CPU at tiny sizes: these figures mean nothing.\n")
    print(f"| {' | '.join(headings)} |\n|{' --- |' * len(headings)}", flush=True)
    failed, ratios = False, []
    for row, workload in enumerate(TABLES[table]):
        if args.only.lower() not in workload.title.lower():
            continue
        stretch = 1 if seed is None else 2 ** np.random.default_rng([seed, row]).uniform(-0.5, 0.5)
        bench = Bench(args.gpu, args.rehearse, 1e-4 if args.rehearse else stretch, args.wide)
        timings, cells = measure(workload, bench), [workload.title, "failed"]
        for failure in timings.failures if timings else ["its process failed or timed out"]:
            failed = True
            print(f"{workload.title}: {failure}", file=sys.stderr)
        if timings and timings.peers:
            cells, ratio = describe(table, workload, timings)
            ratios.append((workload.title, ratio, workload.target))
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\nMedian times. * Timed on part of the models or resamples, and multiplied.")
    if args.chart and ratios:
        draw_ratios(ratios, args.chart)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
