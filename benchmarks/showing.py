"""Times and ratios, as text and as a chart."""


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:,.{1 if seconds < 10 * size else 0}f} {unit}"


def times(ratio):
    return f"{ratio:,.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}x"


def draw_ratios(rows, file):
    """`rows` are each workload's title, ratio and target."""
    from matplotlib.figure import Figure

    titles, ratios, targets = zip(*rows, strict=True)
    figure = Figure((8, 1 + 0.28 * len(rows)), layout="constrained")
    ax, places = figure.subplots(), range(len(rows))
    ax.barh(places, [ratio - 1 for ratio in ratios], 0.7, left=1, color="#3b7dbf")
    ax.scatter(targets, places, 150, "black", "|", label="target", zorder=3)
    for place, ratio, target in zip(places, ratios, targets, strict=True):
        ax.text(1.08 * max(ratio, target), place, times(ratio), va="center", fontsize=9)
    ax.set(xscale="log", xlim=(min(1, *ratios), 2.5 * max(ratios)), ylim=(len(rows) - 0.4, -0.6))
    ax.set_yticks(places, titles)
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.set_xlabel("Times as fast as the fastest peer")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="upper right")
    figure.savefig(file, dpi=110)
