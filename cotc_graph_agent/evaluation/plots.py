"""An evaluation's figures as pictures."""

from pathlib import Path
from typing import Any

from cotc_graph_agent.errors import InputError

_INK = "#1f6f8b"


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError('plots need matplotlib; install the extra with `pip install ".[plots]"`') from None
    return Figure(figsize=(7, 4.2), layout="constrained")


def _bars(axes: Any, figures: dict[str, dict[str, float]]) -> None:
    values = [figure["value"] for figure in figures.values()]
    errors = [
        [max(f["value"] - f["low"], 0) for f in figures.values()],
        [max(f["high"] - f["value"], 0) for f in figures.values()],
    ]
    axes.barh([name.replace("_", " ") for name in figures], values, xerr=errors, color=_INK)
    axes.set(xlim=(0, 1))
    axes.invert_yaxis()


def _accuracy(axes: Any, report: dict[str, Any]) -> None:
    _bars(axes, {name: figure for name, figure in report["figures"].items() if name != "questions"})
    axes.set(title="Figures, with 95% intervals")


def _rounds(axes: Any, report: dict[str, Any]) -> None:
    rounds, values, low, high = ([row[key] for row in report["by_round"]] for key in ("round", "value", "low", "high"))
    axes.fill_between(rounds, low, high, color=_INK, alpha=0.15, linewidth=0)
    axes.plot(rounds, values, "o-", color=_INK)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(title="Top-1 after each round", xlabel="Rounds of questions", ylim=(0, 1))


def _calibration(axes: Any, report: dict[str, Any]) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(*([row[key] for row in report["reliability"]] for key in ("claimed", "right")), "o-", color=_INK)
    for row in report["reliability"]:
        axes.annotate(f"n={row['n']}", (row["claimed"], row["right"]), xytext=(6, -12), textcoords="offset points")
    axes.set(title="Calibration of the leader", xlabel="Stated probability", ylabel="Share right")


def _ablations(axes: Any, report: dict[str, Any]) -> None:
    _bars(axes, {name: figures["top_1"] for name, figures in report["ablations"].items() if "top_1" in figures})
    axes.set(title="Top-1 by ablation, with 95% intervals")


def save_plots(report: dict[str, Any], folder: Path) -> None:
    drawings = {"figures": _accuracy, "by_round": _rounds, "reliability": _calibration, "ablations": _ablations}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in filter(report.get, drawings):
            figure = new_figure()
            drawings[name](figure.subplots(), report)
            figure.savefig(folder / f"{name}.png", dpi=130)
    except OSError as error:
        raise InputError(f"cannot write plots to {folder}: {error.strerror}; name another folder") from None
