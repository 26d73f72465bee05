"""`w2vbench starspace`: the original's two commands and its utilities."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from w2vbench.cli.common import Parser, check_output, input_lines, run_command
from w2vbench.cli.starspace_flags import Flags, flags_help, parse_flags
from w2vbench.io.files import BOM, open_text
from w2vbench.io.paths import suffix_of
from w2vbench.starspace.files import holds_model, holds_tsv
from w2vbench.starspace.model import MAX_PAIRS, Hits, StarSpace
from w2vbench.starspace.predictions import holds_predictions, write_predictions
from w2vbench.starspace.tasks import Kind, Name, Task
from w2vbench.starspace.training import Epoch

PROGRAM = "w2vbench starspace"
LINES_AT_ONCE = 4096
USAGE = f"""\
usage: {PROGRAM} train -trainFile FILE -model MODEL [flags]
       {PROGRAM} test -testFile FILE -model MODEL [flags]
       {PROGRAM} query_nn MODEL [K] [flags]                 the nearest words and labels
       {PROGRAM} query_predict MODEL [K] [BASEDOC] [flags]  the best labels or documents
       {PROGRAM} embed_doc MODEL [FILE] [flags]             the vector

The last three answer for each line of standard input, or of FILE. A MODEL that ends in .tsv is in
the original's format, which holds no settings: repeat the flags that it was trained with.

flags:
"""


def main(argv: Sequence[str]) -> int:
    """Run `w2vbench starspace` with these arguments, and return the exit status."""
    if {"-h", "-help", "--help"} & {*argv[:2], *argv[-1:]}:
        return run_command(PROGRAM, lambda: print(USAGE + flags_help()))
    try:
        if not argv or argv[0] not in COMMANDS:
            raise ValueError(f"the command must be one of {', '.join(COMMANDS)}")
        command, needed_flags, max_operands = COMMANDS[argv[0]]
        operands = list(takewhile(lambda text: text[:1] != "-", argv[1 : 1 + max_operands]))
        flags = parse_flags(argv[1 + len(operands) :])
        if max_operands and not operands:
            raise ValueError(f"{argv[0]} needs a MODEL")
        for name in needed_flags:
            if not flags.options[name]:
                raise ValueError(f"{argv[0]} needs -{name}")
    except ValueError as error:
        Parser(PROGRAM).error(str(error))
    return run_command(PROGRAM, lambda: command(flags, *operands))


def _train(flags: Flags) -> None:
    options, path = flags.options, flags.options["model"]
    if suffix_of(path) == ".tsv":
        raise ValueError(f"-model must not end in .tsv, because train adds that: {path}")
    files = [options["trainFile"]]
    if options["compressFile"]:
        files = [f"{files[0]}{number:02}.gz" for number in range(options["numGzFile"])]
    kept = f"{path}_interrupted"
    inputs = [*files, options["validationFile"]]
    _check_model_outputs(path, inputs)
    check_output(kept, "a StarSpace model", holds_model, inputs)
    allow_incomplete = options["incompleteTsv"]
    if allow_incomplete is None:
        allow_incomplete = options["defaults"] == "original"
    if options["initModel"]:
        model = _load(options["initModel"], flags)
    else:
        model = StarSpace(**flags.defaults | flags.settings)
    tasks = [_task(model, flags, files)]
    if options["trainWord"] and tasks[0].kind != "words":
        tasks.append(replace(tasks[0], kind="words", weight=options["wordWeight"]))

    def save(path: str) -> None:
        _check_model_outputs(path, inputs)
        model.save(path)
        if allow_incomplete or not model._lost_in_tsv():
            model.save_tsv(f"{path}.tsv", allow_incomplete=True)
        elif Path(f"{path}.tsv").expanduser().exists():  # it would be mistaken for this model's
            raise FileExistsError(
                f"{path} is saved, but {path}.tsv is from another model, and cannot hold this "
                f"one's {model._lost_in_tsv()}. Delete it, or pass -incompleteTsv 1"
            )

    def on_epoch(epoch: Epoch) -> None:
        if options["verbose"] or options["debug"]:
            print(_describe(epoch), file=sys.stderr)
        if options["saveEveryEpoch"]:
            save(f"{path}_epoch{epoch.number}" if options["saveTempModel"] else path)

    untrained = model._embeddings
    try:
        validation = options["validationFile"] or None
        model.train(*tasks, validation=validation, on_epoch=on_epoch, rehearse=options["rehearse"])
    except KeyboardInterrupt:
        if model._embeddings is not untrained:  # not as MODEL, since an older one may be better
            model.save(kept)
            print(f"{PROGRAM}: stopped; go on with -initModel {kept}", file=sys.stderr)
        raise
    save(path)
    dictionary = model._trained.dictionary
    notes = [f"{len(dictionary.words):,} words, {len(dictionary.labels):,} labels"]
    notes += map(_describe, model.history[-1:])
    if lost := model._lost_in_tsv():
        notes.append(f"only {path} is the whole model, as a .tsv cannot hold its {lost}")
        notes += [] if allow_incomplete else ["-incompleteTsv 1 writes one without them"]
    print("; ".join(notes), file=sys.stderr)


def _check_model_outputs(path: str, inputs: Sequence[str | None]) -> None:
    check_output(path, "a StarSpace model", holds_model, inputs)
    check_output(f"{path}.tsv", "a StarSpace model", holds_tsv, inputs)


def _describe(epoch: Epoch) -> str:
    loss = epoch.validation_loss
    validation = "" if loss is None else f", validation loss {loss:.6g}"
    return f"epoch {epoch.number}: loss {epoch.loss:.6g}{validation}"


def _test(flags: Flags) -> None:
    options = flags.options
    output, basedoc = options["predictionFile"], options["basedoc"] or None
    known_files = options["knownFiles"].split(",") if options["knownFiles"] else []
    if output:
        inputs = [options["testFile"], options["model"], basedoc, *known_files]
        check_output(output, "predictions", holds_predictions, inputs)
    model = _load(options["model"], flags)
    task = _task(model, flags, options["testFile"])
    evaluator = model._evaluator(task, basedoc, known_files)
    max_pairs = options["pairsPerExample"] or (
        MAX_PAIRS if evaluator.kind == Kind.CLASSIFICATION else 1
    )
    evaluation = evaluator.evaluate(max_pairs, options["excludeLHS"])
    print(evaluation, evaluation.as_original(), sep="\n")
    if output:
        show = _candidate_formatter(model, basedoc, task.encoding)
        shown = list(map(show, evaluator.candidates.names))
        write_predictions(output, evaluator, options["K"], options["excludeLHS"], shown)


def _query_nn(flags: Flags, path: str, k: str = "5") -> None:
    model, count = _load(path, flags), _count(k)
    for lines in _batches(None, flags.options["encoding"]):
        _print_hits(lines, model.nearest(lines, count), str)


def _query_predict(flags: Flags, path: str, k: str = "5", basedoc: str | None = None) -> None:
    model, count, encoding = _load(path, flags), _count(k), flags.options["encoding"]
    basedoc = basedoc or flags.options["basedoc"]
    candidates = model.candidates(basedoc, encoding)
    show = _candidate_formatter(model, basedoc, encoding)
    for lines in _batches(None, encoding):
        _print_hits(lines, model.predict(lines, count, candidates=candidates), show)


def _embed_doc(flags: Flags, path: str, source: str | None = None) -> None:
    model = _load(path, flags)
    layout = " ".join(["%.6g"] * model.settings.dim)
    for lines in _batches(source, flags.options["encoding"]):
        for line, vector in zip(lines, model.embed(lines).tolist(), strict=True):
            print(line, layout % tuple(vector), sep="\n")
        sys.stdout.flush()


# For each command: its function, its required flags, and its maximum number of operands.
COMMANDS: dict[str, tuple[Callable[..., None], tuple[str, ...], int]] = {
    "train": (_train, ("trainFile", "model"), 0),
    "test": (_test, ("testFile", "model"), 0),
    "query_nn": (_query_nn, (), 2),
    "query_predict": (_query_predict, (), 3),
    "embed_doc": (_embed_doc, (), 2),
}


def _load(path: str, flags: Flags) -> StarSpace:
    if suffix_of(path) == ".tsv":
        defaults = {name: value for name, value in flags.defaults.items() if name != "dim"}
        return StarSpace.load_tsv(path, **defaults | flags.settings)
    model = StarSpace.load(path)
    model.settings = replace(replace(model.settings, workers=-1), **flags.settings)
    return model


def _task(model: StarSpace, flags: Flags, files: Any) -> Task:
    options, fields = flags.options, {"encoding": flags.options["encoding"]}
    if options["trainMode"] is not None:
        fields["kind"] = Kind(options["trainMode"]).name.lower()
    if options["fileFormat"]:
        fields["file_format"] = options["fileFormat"]
    return model._task_like_first(None, file=files, **fields)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ValueError(f"K must be a positive whole number, not {text!r}")
    return int(text)


def _batches(path: str | None, encoding: str) -> Iterator[list[str]]:
    """Yield lists of the lines of a file, or else of standard input."""
    size = 1 if not path and sys.stdin.isatty() else LINES_AT_ONCE
    with open_text(path, encoding) if path else nullcontext(input_lines(encoding)) as lines:
        stripped = (line.removeprefix(BOM).rstrip("\r\n") for line in lines)
        yield from iter(lambda: list(islice(stripped, size)), [])


def _candidate_formatter(
    model: StarSpace, basedoc: str | None, encoding: str
) -> Callable[[Name], str]:
    """Return a function that gives the text of a candidate."""
    if not basedoc:
        return lambda label: f"{model.settings.label_prefix}{label}"
    lines = [line for batch in _batches(basedoc, encoding) for line in batch]
    return lambda index: " ".join(lines[int(index)].split())


def _print_hits(lines: list[str], hits: Hits, show: Callable[[Name], str]) -> None:
    for line, found in zip(lines, hits, strict=True):
        query = " ".join(line.split())
        for name, score in found:
            print(f"{query}\t{show(name)}\t{score:.6f}")
        if query and not found:
            print(f"{PROGRAM}: no known feature in {query!r:.80}", file=sys.stderr)
    sys.stdout.flush()
