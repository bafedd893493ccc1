"""The speed benchmark's chart."""

from collections.abc import Mapping
from pathlib import Path

_COLOURS = ("#1f6feb", "#8b949e", "#d29922", "#a371f7")


def draw(ratios: Mapping[str, Mapping[str, float]], title: str, file: Path) -> None:
    """A group of bars for each kind of work, with a bar for each engine."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams["svg.fonttype"] = "none"
    engines = list(dict.fromkeys(engine for group in ratios.values() for engine in group))
    figure = Figure((9, 1.6 + 0.26 * sum(len(group) + 1 for group in ratios.values())), layout="constrained")
    axes, top, centres, legend = figure.subplots(), 0, [], {}
    for group in ratios.values():
        for row, (engine, ratio) in enumerate(group.items(), top):
            legend[engine] = axes.barh(row, ratio, 0.9, color=_COLOURS[engines.index(engine)])
            axes.bar_label(legend[engine], fmt="%.2f×", padding=3)
        centres.append(top + (len(group) - 1) / 2)
        top += len(group) + 1
    axes.set_yticks(centres, list(ratios))
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(title)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.savefig(file, metadata={"Creator": None, "Date": None} if file.suffix == ".svg" else None)
