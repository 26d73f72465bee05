"""Stored figures with their floors, and the check of new figures against them."""

from __future__ import annotations

import json
import math
import platform
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from w2vbench.eval.machine import describe_machine
from w2vbench.io.atomic import local_path, write_file
from w2vbench.io.files import FilePath, read_text

VERSION = 1
# On an unknown processor, a ratio may fall to this share of the lowest that is stored.
# Apple's BLAS runs the references on a matrix unit.
LOOSE_SHARE = 1 / 25 if sys.platform == "darwin" else 1 / 4


@dataclass(frozen=True)
class Figure:
    value: float
    floor: float


@dataclass
class Baseline:
    """Stored figures, each with the floor that a later run must reach. `baseline_of` makes one.

    Parameters
    ----------
    kind : {"vectors", "training", "w2vbench"}
        What was measured: files of vectors, a training run, or the library's own gate.
    quality : dict
        The scores, by name.
    speed : dict, optional
        The speed-ups, by kind of processor and then by name.
    """

    kind: str  # "w2vbench" for the library's own gate, "vectors" or "training"
    quality: dict[str, Figure]
    speed: dict[str, dict[str, Figure]] = field(default_factory=dict)  # by `platform_name`

    @classmethod
    def load(cls, path: FilePath) -> Baseline:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path
            The JSON file.

        Returns
        -------
        Baseline

        Raises
        ------
        ValueError
            If the file is not a baseline.
        """
        text = read_text(path, "utf-8")
        try:
            stored = json.loads(text)
            if stored["version"] > VERSION:
                raise ValueError("it is from a later version of w2vbench")
            speed = {name: _figures(figures) for name, figures in stored["speed"].items()}
            baseline = cls(stored["kind"], _figures(stored["quality"]), speed)
            if not (baseline.quality or any(speed.values())):
                raise ValueError("it holds no figures")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a baseline from --save-baseline: {cause}") from None
        return baseline

    def save(self, path: FilePath) -> None:
        """Write the baseline as JSON.

        Parameters
        ----------
        path : path
            Where to write. If it holds a baseline, its speeds on other processors are kept.

        Raises
        ------
        ValueError
            If there is no figure to store, or the file holds something else.
        """
        if not (self.quality or self.speed):
            raise ValueError(f"there is no score to store in {path}: the sets' words are unknown")
        is_filled = (file := local_path(path)) and file.exists() and file.stat().st_size
        old = Baseline.load(path) if is_filled else self
        speed = (old.speed if old.kind == self.kind else {}) | self.speed
        stored = {"version": VERSION, **asdict(Baseline(self.kind, self.quality, speed))}
        with write_file(path) as output:
            output.write((json.dumps(stored, indent=1, ensure_ascii=False) + "\n").encode())

    def speed_here(self) -> dict[str, Figure]:
        """Return this processor's figures, and for those that it lacks, loose ones."""
        lowest: dict[str, float] = {}
        for figures in self.speed.values():
            for name, figure in figures.items():
                lowest[name] = min(figure.value, lowest.get(name, math.inf))
        loose = {name: Figure(value, value * LOOSE_SHARE) for name, value in lowest.items()}
        return loose | self.speed.get(platform_name(), {})


def _figures(stored: Mapping[str, Mapping[str, float]]) -> dict[str, Figure]:
    return {name: Figure(float(at["value"]), float(at["floor"])) for name, at in stored.items()}


def figure(value: float, floor: float) -> Figure:
    """Round for a file that people read, and never lift the floor above the value."""
    return Figure(round(value, 4), math.floor(floor * 10_000) / 10_000)


def platform_name() -> str:
    """Name what speed ratios depend on: the processor, and the code of the references."""
    python = ".".join(platform.python_version_tuple()[:2])
    return f"{{processor}}; {{simd}}; Python {python}; gensim {{gensim}}".format_map(
        describe_machine()
    )


class Reading(NamedTuple):
    name: str
    value: float | None  # None if it was not measured
    stored: Figure

    @property
    def fell(self) -> bool:
        return self.value is None or not self.value >= self.stored.floor


@dataclass(frozen=True)
class Check:
    readings: list[Reading]
    note: str

    @property
    def fallen(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.fell]


def check(baseline: Baseline, quality: Mapping[str, float], speed: Mapping[str, float]) -> Check:
    def readings(
        stored: dict[str, Figure], now: Mapping[str, float], kind: str
    ) -> Iterator[Reading]:
        return (Reading(f"{name}{kind}", now.get(name), at) for name, at in stored.items())

    here, note = platform_name(), ""
    if here in baseline.speed:
        note = f"Speed floors are tight, since the baseline knows this platform ({here})."
    elif baseline.speed:
        note = f"Speed floors are loose, since the baseline does not know this platform ({here})."
    speeds = readings(baseline.speed_here(), speed, ": speed ratio")
    return Check([*speeds, *readings(baseline.quality, quality, "")], note)
