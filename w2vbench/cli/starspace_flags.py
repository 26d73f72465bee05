"""The original's flags, and a few more, in its syntax: `-flag value` or `--flag value`."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from w2vbench.starspace.settings import ORIGINAL, SPECS, check_setting
from w2vbench.starspace.tasks import FILE_FORMATS, Kind

SETTING_BY_FLAG = {spec.flag: name for name, spec in SPECS.items()}


class Option(NamedTuple):
    """A flag that is not a setting of the model."""

    kind: type
    default: Any
    text: str
    choices: Sequence[Any] = ()


OPTIONS = {
    "model": Option(str, None, "the model's file; train also writes it with .tsv added"),
    "trainFile": Option(str, None, "examples to train on"),
    "testFile": Option(str, None, "examples to rank"),
    "validationFile": Option(str, None, "examples for early stopping"),
    "initModel": Option(str, None, "a model to continue training"),
    "basedoc": Option(str, None, "candidates, one a line, in place of the labels"),
    "predictionFile": Option(str, None, "where test writes each example's best candidates"),
    "knownFiles": Option(str, None, "more true answers for filtered ranks, with commas between"),
    "defaults": Option(str, "original", "whose defaults to start from", ("original", "w2vbench")),
    "trainMode": Option(int, None, "0 classification, 1 recommendation, 2 article, 3 sentence, "
                        "4 link, 5 words (default: 0, or the model's)", range(len(Kind))),
    "fileFormat": Option(str, None, "fastText (the default, unless the model has its own) or "
                         "labelDoc", FILE_FORMATS),
    "encoding": Option(str, "utf-8", "of the input files and of standard input"),
    "compressFile": Option(str, "", "gzip reads TRAINFILE00.gz and so on", ("", "gzip")),
    "numGzFile": Option(int, 1, "how many of those there are", range(1, 10**6)),
    "trainWord": Option(bool, False, "also train on neighbouring words"),
    "wordWeight": Option(float, 0.5, "the weight of that task"),
    "K": Option(int, 5, "candidates for each example in the predictionFile", range(1, 1 << 31)),
    "excludeLHS": Option(bool, False, "never rank the labels of the query"),
    "pairsPerExample": Option(int, None, "most pairs of an example that test ranks (default: all "
                              "in mode 0, else 1)", range(1, 1 << 31)),
    "rehearse": Option(bool, False, "with new labels, also train on made-up examples of the old"),
    "incompleteTsv": Option(bool, None, "write the .tsv even if it lacks n-grams or a second table "
                            "(default: 1 with the original's defaults, else 0)"),
    "saveEveryEpoch": Option(bool, False, "save after each epoch"),
    "saveTempModel": Option(bool, False, "add _epochN to the names of those saves"),
    "verbose": Option(bool, False, "print each epoch's loss"),
    "debug": Option(bool, False, "the same as -verbose"),
}  # fmt: skip
TRUTH = {"1": True, "true": True, "0": False, "false": False}


class Flags(NamedTuple):
    """A parsed command line."""

    options: dict[str, Any]  # the value of every option, by its flag
    settings: dict[str, Any]  # only the settings that were given, by their Python names

    @property
    def defaults(self) -> dict[str, Any]:
        """The settings that `-defaults` chooses, where they differ from those of `Settings`."""
        return dict(ORIGINAL) if self.options["defaults"] == "original" else {}


def parse_flags(arguments: Sequence[str]) -> Flags:
    """Parse pairs of flag and value. Raise `ValueError` for an unknown flag or a bad value."""
    flags = Flags({name: option.default for name, option in OPTIONS.items()}, {})
    for index in range(0, len(arguments), 2):
        given, name = arguments[index], arguments[index].lstrip("-")
        if given == name or not (name in OPTIONS or name in SETTING_BY_FLAG):
            raise ValueError(f"unknown flag {given}{_suggestion(name)}")
        if index + 1 == len(arguments):
            raise ValueError(f"{given} needs a value")
        text = arguments[index + 1]
        if name in SETTING_BY_FLAG:
            setting = SETTING_BY_FLAG[name]
            value = _converted(text, type(SPECS[setting].default))
            flags.settings[setting] = check_setting(setting, value, given)
        else:
            flags.options[name] = _option_value(OPTIONS[name], text, given)
    return flags


def _converted(text: str, kind: type) -> Any:
    """Return the text as a value of this type, or unchanged if it is not one."""
    if kind is bool:
        return TRUTH.get(text.lower(), text)
    with suppress(ValueError):
        return kind(text)
    return text


def _option_value(option: Option, text: str, flag: str) -> Any:
    value, choices = _converted(text, option.kind), option.choices
    if type(value) is option.kind and (not choices or value in choices):
        return value
    if isinstance(choices, range):
        wanted = f"a whole number from {choices[0]} to {choices[-1]:,}"
    elif choices:
        wanted = " or ".join(map(repr, choices))
    else:
        wanted = "true or false" if option.kind is bool else "a number"
    raise ValueError(f"{flag} must be {wanted}, not {text!r}")


def _suggestion(name: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, [*OPTIONS, *SETTING_BY_FLAG], 1)
    return f"; did you mean -{close[0]}?" if close else ""


def flags_help() -> str:
    """Return the description of every flag, for --help."""

    def shown(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:.9g}"

    lines = {
        name: option.text + (f" (default: {shown(option.default)})" if option.default else "")
        for name, option in OPTIONS.items()
    }
    for name, spec in SPECS.items():
        ours = f"; w2vbench's: {shown(spec.default)}" if name in ORIGINAL else ""
        text = spec.text[0].lower() + spec.text[1:].removesuffix(".")
        lines[spec.flag] = f"{text} (default: {shown(spec.original)}{ours})"
    return "\n".join(
        textwrap.fill(f"  -{name:<19}{text}", 100, subsequent_indent=" " * 22)
        for name, text in lines.items()
    )
