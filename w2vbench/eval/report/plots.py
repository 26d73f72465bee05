"""The report's figures, as SVG."""

import io
import warnings
from collections.abc import Iterator, Sequence
from statistics import fmean

from w2vbench._runtime.extras import missing_extra
from w2vbench.eval.datasets.tasks import NO_OFFSET
from w2vbench.eval.evaluation import Evaluation, Picture, SetScore
from w2vbench.eval.report.tables import ACCURACIES, COMPARED_METHODS, TITLES
from w2vbench.eval.statistics import group_by
from w2vbench.eval.trainers.runner import Training, median_seconds

try:
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("the HTML report", "html"), name=error.name) from error

WIDTH = 9.5  # inches
LEGEND_CHARACTERS = 130  # that fit in the width
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "osD^vP"
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "w2vbench",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "legend.frameon": False,
}


def draw_all(evaluation: Evaluation, training: Training | None) -> dict[str, list[tuple[str, str]]]:
    """Return the figures of each part of the page, as their titles and SVG."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        painter = _Painter(evaluation)
        parts = {
            "speed": painter.speed(training) if training else iter(()),
            "scores": painter.scores(),
            "sections": painter.sections(),
            "losses": painter.losses(training) if training else iter(()),
            "offsets": painter.offsets(evaluation.pictures),
        }
        return {part: [(title, _svg(f)) for title, f in drawn] for part, drawn in parts.items()}


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has fonts that matplotlib lacks
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "<svg" + text.getvalue().partition("<svg")[2]


def _panels(count: int, across: int, height: float, names: int = 0) -> tuple[Figure, list[Axes]]:
    """Return a figure of `count` panels, `across` in a row, with room for a legend of `names`."""
    across = min(across, count)
    down = -(-count // across)
    figure = Figure((WIDTH, down * height + 0.1 * names + 0.2 * bool(names)), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


class _Painter:
    """Draws the figures, with one colour and marker for each model."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.names = [model.name for model in evaluation.models]
        self.covered = [score for score in evaluation.scores if score.scope == "covered"]
        # Speed is plotted against scores on the same items.
        self.shared = [s for s in evaluation.scores if s.scope == "shared"] or self.covered

    def _style(self, model: str) -> dict[str, str]:
        index = self.names.index(model)
        return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}

    def _legend(
        self, figure: Figure, axes: Axes, names: Sequence[str], no_offset: bool = False
    ) -> None:
        handles = [axes.plot([], [], linestyle="", **self._style(name))[0] for name in names]  # type: ignore[arg-type]
        if no_offset:
            handles += axes.plot([], [], "x", color="grey")
        labels = [*names, *["with no offset"] * no_offset]
        columns = max(1, LEGEND_CHARACTERS // (max(map(len, labels)) + 6))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)

    def speed(self, training: Training) -> Iterator[tuple[str, Figure]]:
        panels = {}
        for task, method in (("similarity", "Spearman"), ("analogy", "3CosAdd")):
            scores = [s for s in self.shared if (s.task, s.method) == (task, method)]
            # Drop sets of low coverage, such as those in another language: they only add noise.
            best = max((score.known / score.total for score in scores), default=0)
            scores = [s for s in scores if s.value is not None and s.known / s.total >= best / 2]
            if scores:
                panels[task] = group_by(scores, lambda score: score.model)
        if not panels:
            return
        seconds = {runs[0].name: median_seconds(runs) for runs in training.best_runs()}
        figure, all_axes = _panels(len(panels), 2, 3.4, len(self.names))
        for axes, (task, by_model) in zip(all_axes, panels.items(), strict=True):
            for model, scores in by_model.items():
                mean = fmean(score.value or 0 for score in scores)
                axes.plot(seconds[model], mean, markersize=9, **self._style(model))  # type: ignore[arg-type]
            sets = f"mean of {len(scores)} sets" if len(scores) > 1 else scores[0].set
            axes.set(xscale="log", xlabel="seconds from text file to vectors")
            axes.set_title(f"{task.capitalize()}: {scores[0].method}, {sets}")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set(major_formatter=lambda x, _: f"{x:g}", minor_formatter=NullFormatter())
            axes.set_xlim(min(seconds.values()) / 1.7, max(seconds.values()) * 1.7)
            axes.margins(y=0.3)
            axes.set_ylim(min(0, axes.get_ylim()[0]), axes.get_ylim()[1] * 1.1)
            if task in ACCURACIES:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
        self._legend(figure, all_axes[0], self.names)
        yield "Speed against quality", figure

    def scores(self) -> Iterator[tuple[str, Figure]]:
        known = [score for score in self.covered if score.value is not None]
        no_offset = {(s.model, s.set, s.task): s.value for s in known if s.method == NO_OFFSET}
        shown = [score for score in known if score.method in COMPARED_METHODS]
        for task, scores in group_by(shown, lambda score: score.task).items():
            labels = list(dict.fromkeys(map(_row_label, scores)))
            figure, axes = self._rows(labels, task, has_no_offset=task in ("analogy", "relations"))
            for score in scores:
                y = self._y_position(labels.index(_row_label(score)), score.model)
                style = self._style(score.model)
                if score.interval:
                    axes.plot(score.interval, [y, y], color=style["color"], linewidth=1.2)
                self._mark(
                    axes, score.model, y, score.value, no_offset.get((score.model, score.set, task))
                )
            yield TITLES[task], figure

    def sections(self) -> Iterator[tuple[str, Figure]]:
        asked = [score for score in self.covered if score.task == "analogy"]
        for name, scores in group_by(asked, lambda score: score.set).items():
            found = {(score.model, score.method): score.sections for score in scores}
            labels = list(scores[0].sections)
            if len(labels) < 2 or all(20 * score.known < score.total for score in scores):
                continue
            figure, axes = self._rows(labels, "analogy", has_no_offset=True)
            for model in self.names:
                for row, label in enumerate(labels):
                    values = (found[model, m][label].value for m in ("3CosAdd", NO_OFFSET))
                    self._mark(axes, model, self._y_position(row, model), *values)
            yield f"{name}: 3CosAdd by section", figure

    def _rows(self, labels: list[str], task: str, has_no_offset: bool) -> tuple[Figure, Axes]:
        height = 0.5 + len(labels) * (0.11 + 0.065 * len(self.names))
        figure, (axes,) = _panels(1, 1, height, len(self.names))
        axes.set_yticks(range(len(labels)), [label[:60] for label in labels])
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.grid(axis="y", visible=False)
        for row in range(0, len(labels), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
        if task in ACCURACIES:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        self._legend(figure, axes, self.names, has_no_offset)
        return figure, axes

    def _y_position(self, row: int, model: str) -> float:
        return row + 0.8 * ((self.names.index(model) + 0.5) / len(self.names) - 0.5)

    def _mark(self, axes: Axes, model: str, y: float, *values: float | None) -> None:
        style = self._style(model)
        for value, marker in zip(values, (style["marker"], "x"), strict=True):
            if value is not None:
                axes.plot(value, y, marker, color=style["color"], markersize=4.5)

    def losses(self, training: Training) -> Iterator[tuple[str, Figure]]:
        runs = [run for run in training.results if run.measurement.losses]
        # Objectives have losses of different sizes, so each model has a panel.
        by_model = group_by(runs, lambda run: run.model)
        if not by_model:
            return
        names = list(dict.fromkeys(run.name for run in runs))
        figure, all_axes = _panels(len(by_model), 2, 2.6, len(names))
        for axes, (model, own) in zip(all_axes, by_model.items(), strict=True):
            for run in own:
                losses = run.measurement.losses
                epochs = range(1, len(losses) + 1)
                axes.plot(epochs, losses, markersize=3, linewidth=1, **self._style(run.name))  # type: ignore[arg-type]
            axes.set(title=model, xlabel="epoch", ylabel="mean loss")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        self._legend(figure, all_axes[0], names)
        yield "Loss by epoch", figure

    def offsets(self, pictures: Sequence[Picture]) -> Iterator[tuple[str, Figure]]:
        if not pictures:
            return
        figure, all_axes = _panels(len(pictures), 2, 4)
        for axes, picture in zip(all_axes, pictures, strict=True):
            colour = self._style(picture.model)["color"]
            for words, points in zip(picture.pairs, picture.points, strict=True):
                start, end = (tuple(point) for point in points)
                arrow = {"arrowstyle": "->", "color": colour, "alpha": 0.7}
                axes.annotate("", end, start, arrowprops=arrow)  # type: ignore[arg-type]
                axes.plot(*zip(start, end, strict=True), ".", color=colour)
                for word, point, rise in zip(words, (start, end), (-10, 4), strict=True):
                    axes.annotate(word, point, (0, rise), textcoords="offset points", ha="center")  # type: ignore[arg-type]
            axes.set(title=picture.model, xticks=[], yticks=[])
            axes.margins(0.12)
        first = pictures[0]
        yield f"{first.set}, {first.section}: the first two principal components", figure


def _row_label(score: SetScore) -> str:
    return f"{score.set}, {score.method}"
