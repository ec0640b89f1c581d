"""Predicted against measured, with the predicted range as a bar."""

import matplotlib
from matplotlib.figure import Figure

from validation.comparison import LOST_WORK_SLACK, TIME_SLACK

# Told apart by shape as well as by colour.
STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D")]


def draw_panel(axes, title, slack, points):
    top = 1.08 * max((max(seen, spread.high) for pairs in points.values() for seen, spread in pairs), default=0) or 1
    axes.fill_between([0, top], [0, top * (1 - slack)], [0, top * (1 + slack)], color="#e8e8e8", label=f"within {slack:.0%}")
    axes.plot([0, top], [0, top], color="#888888", linewidth=0.8)
    for (engine, pairs), (colour, marker) in zip(points.items(), STYLES):
        if not pairs:
            continue
        measured, spreads = zip(*pairs)
        axes.vlines(measured, [spread.low for spread in spreads], [spread.high for spread in spreads], colour, linewidth=1)
        axes.plot(measured, [spread.mean for spread in spreads], marker, color=colour, markersize=4, label=engine.capitalize())
    axes.set(title=title, xlabel="measured", ylabel="predicted: mean and range", xlim=(0, top), ylim=(0, top), aspect="equal")
    axes.legend(frameon=False, loc="upper left")


def draw(engines, path):
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    times, losses = figure.subplots(1, 2)
    draw_panel(times, "Time to finish or fail, s", TIME_SLACK,
               {engine: [(row.time, row.prediction.time) for row in rows] for engine, rows in engines.items()})
    draw_panel(losses, "Lost work, core-seconds", LOST_WORK_SLACK,
               {engine: [(row.lost_work, row.prediction.lost_work) for row in rows if row.lost_work is not None]
                for engine, rows in engines.items()})
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "faultline"}):
        figure.savefig(path, metadata={"Date": None})
