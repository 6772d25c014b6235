"""A dot plot of false promotions: one line per scenario, one marker per gate."""

from collections.abc import Mapping
from pathlib import Path

_STYLES = (("o", "#0072b2"), ("s", "#d55e00"), ("^", "#009e73"), ("x", "#333333"))


def save_plot(shares: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """`shares` maps scenario -> gate -> share promoted."""
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8.5, 1.4 + 0.25 * len(shares)), layout="constrained")
    axes = figure.subplots()
    gates = next(iter(shares.values()))
    for order, (gate, (marker, colour)) in enumerate(zip(gates, _STYLES, strict=False)):
        percents = [100 * by_gate[gate] for by_gate in shares.values()]
        label = gate.replace("`", "")
        axes.scatter(
            percents, list(shares), marker=marker, c=colour, label=label, zorder=2 + (order or 9)
        )
    axes.axvline(2.5, color="#777777", linestyle="--", label="2.5%, as promised")
    axes.set_xscale("log")
    ticks = (0.5, 1, 2.5, 5, 10, 25, 50, 100)
    axes.set_xticks(ticks, [f"{tick:g}%" for tick in ticks])
    axes.minorticks_off()
    axes.set_ylim(len(shares) - 0.5, -0.5)
    axes.set_xlabel("Runs in which a no-better challenger was promoted")
    axes.grid(color="#e5e5e5")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "error-rates"}):
        figure.savefig(path, metadata={"Date": None})
