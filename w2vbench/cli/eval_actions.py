"""Carries out the options of `python -m w2vbench.eval`."""

import importlib
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from w2vbench._runtime.machine import simd_level
from w2vbench.backends.devices import check_device
from w2vbench.cli.common import check_output, training_settings
from w2vbench.corpus.discovery import files_at
from w2vbench.eval import REPORT_FORMATS
from w2vbench.eval.baseline import Baseline, Check, baseline_of, check_report
from w2vbench.eval.datasets.loading import Sets, load_sets
from w2vbench.eval.datasets.registry import REGISTRY
from w2vbench.eval.datasets.tasks import Analogies, WordPairs, analogy_set, pair_set
from w2vbench.eval.evaluation import check_sets, evaluate
from w2vbench.eval.report import Report, align, holds_report
from w2vbench.eval.trainers.peers import split_command
from w2vbench.eval.trainers.plan import DEMONSTRATION_EPOCHS, LIBRARIES, Plan, read_suite
from w2vbench.eval.trainers.runner import train
from w2vbench.io.atomic import write_file
from w2vbench.io.files import FileDecodeError
from w2vbench.vector_files import VectorFile

DEMONSTRATION_NOTE = (
    "This is a small demonstration: on so little text, scores are low and noisy.\n"
    "Pass --corpus FILE or --corpus text8 for a real comparison."
)
BASELINE_NEEDS = {
    "vectors": "files of vectors",
    "training": "the options of training that it was saved with",
    "w2vbench": "`eval/gate.py` in a checkout of w2vbench",
}
MAX_NAMED_FAILURES = 5  # in the error message; the table above it has all


def run(arguments: Namespace) -> None:
    """Train or load the vectors, score them, write the reports, and check or save a baseline."""
    if arguments.list_sets:
        rows = [
            [e.name, e.kind, e.language, e.citation, e.licence, f"{e.size:,}"]
            for e in REGISTRY.values()
        ]
        print(align([["set", "kind", "language", "by", "licence", "items"], *rows], 5))
        return
    simd_level()
    check_device(arguments.device)
    plan, set_names = _plan(arguments) if arguments.task == "training" else (None, None)
    _check_outputs(arguments, plan)
    baseline = Baseline.load(arguments.check) if arguments.check else None
    if baseline and baseline.kind != arguments.task:
        needs = BASELINE_NEEDS.get(baseline.kind, "a later version of w2vbench")
        raise ValueError(f"{arguments.check} is a baseline to check with {needs}")

    report = _measure(arguments, plan, set_names)
    renderers = {
        "json": report.as_json,
        "csv": report.as_csv,
        "markdown": lambda: report.as_markdown(arguments.sections),
        "html": report.as_html,
    }
    try:
        for kind, render in renderers.items():
            if path := vars(arguments)[kind]:
                with write_file(path) as file:
                    file.write(render().encode(errors="replace"))
        if arguments.save_baseline:
            baseline_of(report, arguments.tolerance).save(arguments.save_baseline)
    finally:  # so neither a closed pipe nor a full disk loses both the files and the tables
        print(report.as_text(arguments.sections))
    if _is_demonstration(arguments):
        print(DEMONSTRATION_NOTE)
    if baseline:
        print()
        conclude(check_report(baseline, report))


def _is_demonstration(arguments: Namespace) -> bool:
    return not (arguments.vectors or arguments.corpus or arguments.suite)


def _plan(arguments: Namespace) -> tuple[Plan, list[str] | None]:
    names = None
    if arguments.suite:
        plan, names = read_suite(arguments.suite, arguments.data_dir, bool(arguments.peer))
    else:
        corpus = arguments.corpus
        defaults = {} if corpus else {"epochs": DEMONSTRATION_EPOCHS}
        options = {
            name: vars(arguments)[name] for name in ("models", "libraries", "sources", "seeds")
        }
        plan = Plan(
            {(Path(corpus).name or corpus) if corpus else "Wikipedia and news samples": corpus},
            settings=training_settings(arguments, **defaults),
            **{name: value for name, value in options.items() if value is not None},
        )
    peers = dict(plan.peers)
    for command in arguments.peer or []:
        program = Path([*split_command(command), "peer"][0]).name
        peers[_unused(program, [*peers, *LIBRARIES])] = command
    encoding = arguments.encoding or plan.encoding
    return replace(plan, peers=peers, encoding=encoding, device=arguments.device), names


def _unused(name: str, taken: Iterable[str]) -> str:
    """Return the name, with a number after it if it is taken."""
    names = set(taken)
    numbered = (f"{name} {number}" for number in range(2, len(names) + 3))
    return next(option for option in (name, *numbered) if option not in names)


def _check_outputs(arguments: Namespace, plan: Plan | None) -> None:
    """Check before the work that every output can be written, and that none is an input."""
    inputs = [*arguments.vectors, *(arguments.pairs or []), *(arguments.analogies or [])]
    inputs += [arguments.suite, arguments.check]
    for corpus in filter(None, plan.corpora.values() if plan else []):
        inputs += files_at(os.fspath(corpus))
    for kind in REPORT_FORMATS:
        if path := vars(arguments)[kind]:
            check_output(path, f"a report from --{kind}", partial(holds_report, kind), inputs)
            inputs.append(path)
    if path := arguments.save_baseline:
        check_output(path, "a baseline", lambda old: bool(Baseline.load(old)), inputs)
    if arguments.html:
        importlib.import_module("w2vbench.eval.report.plots")  # fails early without matplotlib


def _measure(arguments: Namespace, plan: Plan | None, set_names: list[str] | None) -> Report:
    options: dict[str, Any] = {
        "restrict_vocab": arguments.restrict_vocab or None,
        "case_insensitive": not arguments.case_sensitive,
        "device": arguments.device,
    }
    if plan is None:
        files = _vector_files(arguments)
        models = {next(iter(files)): list(files.values())} if arguments.as_seeds else files
        return Report(evaluate(models, _sets(arguments, None), **options))
    sets = _sets(arguments, set_names)
    runs = arguments.runs
    # A check trains afresh, because kept runs would hide a regression in the trainer.
    if arguments.suite and not (runs or arguments.check):
        runs = arguments.suite.with_suffix(".runs")
    training = train(plan, runs, _announce, arguments.scheduler)
    _announce("scoring")
    evaluation = evaluate(training.vectors, sets, references=training.references, **options)
    return Report(evaluation, training, machine=training.machine)


def _vector_files(arguments: Namespace) -> dict[str, VectorFile]:
    """Return the files by their base names, or by their paths if base names repeat."""
    paths = arguments.vectors
    is_distinct = len({Path(path).name for path in paths}) == len(set(paths))
    files: dict[str, VectorFile] = {}
    for path in paths:
        files[_unused(Path(path).name if is_distinct else path, files)] = VectorFile(
            path,
            arguments.format,
            arguments.encoding or "utf-8",
            arguments.unicode_errors,
            arguments.allow_numbers_in_keys,
        )
    return files


def _sets(arguments: Namespace, suite_names: list[str] | None) -> Sets:
    encoding = arguments.sets_encoding or arguments.encoding or "utf-8"
    columns = arguments.columns and [int(c) if c.isdecimal() else c for c in arguments.columns]
    skip = arguments.skip_rows
    own: list[WordPairs | Analogies] = []
    try:
        own += [pair_set(path, encoding, columns, skip) for path in arguments.pairs or []]
        own += [analogy_set(path, encoding, skip) for path in arguments.analogies or []]
    except FileDecodeError as error:  # --encoding would garble the keys of UTF-8 vectors
        raise ValueError(f"{error}; for your own sets, the option is --sets-encoding") from None
    # The demonstration needs no network.
    usual = "bundled" if _is_demonstration(arguments) and not arguments.data_dir else "all"
    names = arguments.sets or (usual if suite_names is None else suite_names)
    sets = load_sets(names, arguments.data_dir, arguments.offline)
    for found in own:
        taken = [*REGISTRY, *(other.name for other in sets.loaded)]
        sets.loaded.append(replace(found, name=_unused(found.name, taken)))
    check_sets(sets)
    return sets


def conclude(check: Check) -> None:
    """Print the table of a check, and raise `RuntimeError` if a figure is below its floor."""
    rows = [["figure", "", "now", "floor", "baseline"]]
    for found in check.readings:
        now = "not measured" if found.value is None else f"{found.value:.4f}"
        stored = f"{found.stored.floor:.4f}", f"{found.stored.value:.4f}"
        rows.append([found.name, "FELL" if found.fell else "ok", now, *stored])
    print("\n\n".join(filter(None, [align(rows, 2), check.note])), flush=True)
    if names := [found.name for found in check.fallen]:
        more = f"; and {len(names) - MAX_NAMED_FAILURES} more" * (len(names) > MAX_NAMED_FAILURES)
        raise RuntimeError(f"below the baseline: {'; '.join(names[:MAX_NAMED_FAILURES])}{more}")


def _announce(step: str) -> None:
    print(step, file=sys.stderr, flush=True)
