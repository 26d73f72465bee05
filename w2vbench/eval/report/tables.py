"""Turns results into tables of text, which every kind of report lays out in its own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from w2vbench.eval import _PickledByName
from w2vbench.eval.datasets.registry import REGISTRY
from w2vbench.eval.datasets.tasks import NO_OFFSET
from w2vbench.eval.evaluation import Comparison, Evaluation, Score, SetScore
from w2vbench.eval.statistics import group_by
from w2vbench.eval.trainers.runner import Result, Training, median_seconds, median_speed_up

TITLES = {
    "similarity": "Word similarity",
    "analogy": "Analogies from one example: accuracy",
    "relations": "Analogies from all other pairs of the section: accuracy",
    "relation degrees": "How well pairs show a relation",
    "odd one out": "Odd one out",
    "sentences": "Sentence similarity",
}
ACCURACIES = ("analogy", "relations", "odd one out")
COMPARED_METHODS = ("Spearman", "3CosAdd", "LRCos", "accuracy", "mean Spearman", "SIF Spearman")
TRAINING_NOTE = (
    "Seconds run from text file to vectors. Speed-up is over gensim's faster run.\n"
    "Scores are Spearman's correlation and accuracy, with the share of items covered in brackets."
)
SKIPPED_NOTE = "* This run skipped part of the text, so speed-ups are not taken from it."


@dataclass(frozen=True)
class Table(_PickledByName):
    """A table of formatted cells."""

    title: str
    rows: list[list[str]]  # the first holds the headings
    text_columns: int  # the others are figures
    note: str = ""


def training_table(training: Training) -> Table:
    """Return the table of times, memory and quick scores, with a row for each trainer."""
    rows = [["model", "trainer", "seconds", "words/s", "speed-up", "peak MB"]]
    rows[0] += ["WordSim-353", "SimLex-999", "analogy"]
    groups = training.by_trainer()
    rows += map(_training_cells, groups)
    notes = [TRAINING_NOTE]
    if len(groups[0]) > 1:
        notes.append(f"Over {len(groups[0])} seeds, times are medians and scores are means.")
    if any(run.skipped_text for run in training.results):
        notes.append(SKIPPED_NOTE)
    return Table("Training", rows, 2, "\n".join(notes))


def _training_cells(runs: list[Result]) -> list[str]:
    def median_cell(values: Sequence[float | None], layout: str) -> str:
        known = [value for value in values if value is not None]
        return layout.format(median(known)) if known else "-"

    def quick_score(name: str, layout: str) -> str:
        scores = [run.scores[name] for run in runs]
        values = [score.value for score in scores if score.value is not None]
        shown = format(fmean(values), layout) if values else "-"
        return f"{shown} ({scores[0].known / scores[0].total:.0%})"

    first, seconds = runs[0], median_seconds(runs)
    return [
        first.label,
        f"{first.library}, {first.source}" + "*" * any(run.skipped_text for run in runs),
        f"{seconds:.2f}",
        median_cell([run.words_per_second for run in runs], "{:,.0f}"),
        median_cell([median_speed_up(runs)], "{:.1f}x"),
        median_cell([run.measurement.peak_bytes / 1e6 for run in runs], "{:,.0f}"),
        quick_score("wordsim353", ".3f"),
        quick_score("simlex999", ".3f"),
        quick_score("analogy", ".1%"),
    ]


def _figure(task: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{100 * value:{sign}.1f}" if task in ACCURACIES else f"{value:{sign}.3f}"


def _with_interval(
    task: str, value: float | None, interval: tuple[float, float] | None, sign: str = ""
) -> str:
    text = _figure(task, value, sign) + "%" * (
        task in ACCURACIES and value is not None and not sign
    )
    if interval is None:
        return text
    return f"{text} [{', '.join(_figure(task, end, sign) for end in interval)}]"


def _score_cell(score: SetScore) -> str:
    text = _with_interval(score.task, score.value, score.interval)
    return text if score.spread is None else f"{text} ±{_figure(score.task, score.spread)}"


def _coverage(score: SetScore | Score) -> str:
    return f"{score.known:,}/{score.total:,}"


def score_tables(evaluation: Evaluation) -> Iterator[Table]:
    """Yield a table for each task: each model on the items that it covers."""
    own = [score for score in evaluation.scores if score.scope == "covered"]
    by_task = group_by(own, lambda score: score.task)
    has_many = len(evaluation.models) > 1
    for task in filter(by_task.__contains__, TITLES):
        methods = list(dict.fromkeys(score.method for score in by_task[task]))
        rows = [["set", *["model"] * has_many, "covered", *methods]]
        for name, on_set in group_by(by_task[task], lambda score: score.set).items():
            for model, scores in group_by(on_set, lambda score: score.model).items():
                cells = [_coverage(scores[0]), *map(_score_cell, scores)]
                rows.append([name, *[model] * has_many, *cells])
        yield Table(TITLES[task], rows, 1 + has_many)


def section_tables(evaluation: Evaluation) -> Iterator[Table]:
    """Yield a table of the scores by section, for each set and task that has several."""
    own = [score for score in evaluation.scores if score.scope == "covered" and score.sections]
    has_many = len(evaluation.models) > 1
    for (name, task), on_set in group_by(own, lambda score: (score.set, score.task)).items():
        by_model = group_by(on_set, lambda score: score.model)
        methods = dict.fromkeys(score.method for score in on_set)
        rows = [["section", *["model"] * has_many, "covered", *methods]]
        for section in on_set[0].sections:
            for model, scores in by_model.items():
                parts = [score.sections[section] for score in scores]
                cells = [_with_interval(task, part.value, None) for part in parts]
                rows.append([section, *[model] * has_many, _coverage(parts[0]), *cells])
        if len(on_set[0].sections) > 1:
            yield Table(f"{name} by section. {TITLES[task]}", rows, 1 + has_many)


def comparison_tables(evaluation: Evaluation) -> Iterator[Table]:
    """Yield a table of paired tests for each model, reference and scope."""
    scores = {(s.model, s.set, s.task, s.method, s.scope): s for s in evaluation.scores}

    def cells(found: Comparison) -> list[str]:
        key = found.set, found.task, found.method, found.scope
        ours, theirs = scores[(found.model, *key)], scores[(found.reference, *key)]
        return [
            *(found.set, found.method, found.verdict),
            _coverage(ours) if found.scope == "shared" else f"{ours.total:,}",
            *(_with_interval(found.task, side.value, None) for side in (ours, theirs)),
            _with_interval(found.task, found.difference, found.interval, "+"),
        ]

    shown = [
        found
        for found in evaluation.comparisons
        if found.method in COMPARED_METHODS and found.difference is not None
    ]
    for (model, reference, scope), found in group_by(
        shown, lambda found: (found.model, found.reference, found.scope)
    ).items():
        terms = (
            f"on the {evaluation.shared_words:,} words that all models share"
            if scope == "shared"
            else "on the full sets: an unknown analogy is wrong, an unknown pair has cosine 0"
        )
        headings = ["set", "method", "verdict", "items", "model", "reference", "difference"]
        yield Table(f"{model} against {reference}, {terms}", [headings, *map(cells, found)], 3)


def _unknown_sets(evaluation: Evaluation) -> Iterator[str]:
    """Yield a note for each model that knows no item of any set, or of one of the user's sets."""
    for model in evaluation.models:
        own = (score for score in evaluation.scores if score.model == model.name)
        by_set = group_by(own, lambda score: score.set)
        missed = [name for name, scores in by_set.items() if not any(s.known for s in scores)]
        if len(missed) < len(by_set):  # then a missed published set is in another language
            missed = [name for name in missed if name not in REGISTRY]
        if missed:
            yield (
                f"No item of {', '.join(missed)} has all its words in {model.name}, "
                f"whose keys are such as {model.first_words}."
            )


def notes(evaluation: Evaluation) -> list[str]:
    """Return the footnotes that apply to an evaluation."""
    lines = [
        "In square brackets: the 95% bootstrap interval, where there are enough items for one."
    ]
    if any(model.seeds > 1 for model in evaluation.models):
        lines.append("After ±: the standard deviation over seeds.")
    if any(score.method == NO_OFFSET for score in evaluation.scores):
        lines.append("No offset: the answer is just the nearest neighbour of the third word.")
    if evaluation.comparisons:
        lines.append("Verdicts allow for the number of tests, so are stricter than each interval.")
    if evaluation.comparisons and any(model.seeds == 1 for model in evaluation.models):
        lines.append(
            "They are about these very vectors: training again with another seed may differ."
        )
    if any(score.task == "sentences" for score in evaluation.scores):
        names = ", ".join(model.name for model in evaluation.models if not model.has_counts)
        if names:
            lines.append(f"With no counts in {names}, SIF takes frequencies from the word order.")
    if cut := [
        model.name for model in evaluation.models if model.rows == evaluation.restrict_vocab
    ]:
        lines.append(
            f"Only the first {evaluation.restrict_vocab:,} rows of {', '.join(cut)} were used."
        )
    lines += _unknown_sets(evaluation)
    for reason, left in group_by(evaluation.left_out, evaluation.left_out.__getitem__).items():
        lines.append(f"Left out, {reason}: {', '.join(left)}.")
    return lines
