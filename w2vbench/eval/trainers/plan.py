"""What to train: corpora, models, settings and trainers, from options or from a TOML suite."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from w2vbench.backends.devices import check_device_options
from w2vbench.corpus.discovery import files_at
from w2vbench.eval import _PickledByName
from w2vbench.eval.trainers.peers import check_peer
from w2vbench.io.files import FilePath, read_text
from w2vbench.training.options import TRAINING_OPTIONS

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Recipe(NamedTuple):
    """How a named model is trained: its settings, and which of its vectors are scored."""

    settings: dict[str, Any]
    product: str = "wv"  # see `Trial`
    gensim_has_it: bool = False


_CONTEXTS = {"skip-gram": {"sg": 1}, "cbow": {"sg": 0}}
_VARIANTS = {
    "": Recipe({}, gensim_has_it=True),
    "-hs": Recipe({"hs": 1, "negative": 0}, gensim_has_it=True),
    "-softmax": Recipe({"softmax": True}),
    "-average": Recipe({}, "average_wv"),
}
RECIPES = {
    context + ending: recipe._replace(settings=settings | recipe.settings)
    for ending, recipe in _VARIANTS.items()
    for context, settings in _CONTEXTS.items()
} | {"ppmi-svd": Recipe({"negative": 1, "epochs": 1}, "ppmi")}
DEFAULT_MODELS = tuple(_CONTEXTS)
DEMONSTRATION_EPOCHS = 12  # gensim's four runs then take under a minute on two cores
LIBRARIES = ("w2vbench", "gensim")
USUAL_SOURCES = ("corpus_file", "iterable")
SOURCES = (*USUAL_SOURCES, "encoded")  # the last is tokenised once, outside the timing
DEFAULTS: dict[str, Any] = {name: default for name, _, default, _ in TRAINING_OPTIONS}
SETTING_TYPES = {name: kind for name, kind, _, _ in TRAINING_OPTIONS} | {
    "cbow_mean": int,
    "shrink_windows": bool,
    "max_final_vocab": int,
    "batch_words": int,
}


@dataclass(frozen=True)
class Plan(_PickledByName):
    """What to train: every model on every corpus, at every combination of the listed settings.

    Parameters
    ----------
    corpora : dict
        The corpora by name. Each is a path, "text8", or None for the bundled samples.
    models : sequence of str, optional
        Names such as "skip-gram", "cbow-hs" and "ppmi-svd"; by default skip-gram and CBOW.
    settings : dict, optional
        Arguments of `Word2Vec`, each with a value or a list of values to sweep.
    libraries : sequence of str, optional
        Which of "w2vbench" and "gensim" train; by default both.
    sources : sequence of str, optional
        How the corpus is passed: "corpus_file", "iterable" or "encoded"; by default the first two.
    peers : dict, optional
        Peers (outside training programs) by name, each a command with placeholders such as
        `{corpus}` and `{output}`.
    seeds : int, default=1
        The number of runs of each model, with seeds that count up from the setting `seed`.
    encoding : str, default="utf-8"
        The encoding of the text.
    device : {"cpu", "cuda"}, default="cpu"
        Where w2vbench trains.

    Raises
    ------
    ValueError
        If a name or a setting is unknown, or a library cannot train a model.
    """

    corpora: Mapping[str, FilePath | None]
    models: Sequence[str] = DEFAULT_MODELS
    settings: Mapping[str, Any] = field(default_factory=dict)
    libraries: Sequence[str] = LIBRARIES
    sources: Sequence[str] = USUAL_SOURCES
    peers: Mapping[str, str] = field(default_factory=dict)
    seeds: int = 1
    encoding: str = "utf-8"
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not self.corpora:
            raise ValueError("there is no corpus to train on")
        for name, known in {"models": RECIPES, "libraries": LIBRARIES, "sources": SOURCES}.items():
            given = getattr(self, name)
            if not given or not all(isinstance(value, str) and value in known for value in given):
                raise ValueError(f"{name} must be a list from {', '.join(known)}, not {given!r}")
        alone = [model for model in self.models if not RECIPES[model].gensim_has_it]
        if alone and "w2vbench" not in self.libraries:
            raise ValueError(f"gensim cannot train {alone[0]}")
        for model in self.models if "w2vbench" in self.libraries else ():
            settings, product, _ = RECIPES[model]
            check_device_options(self.device, "hs" in settings, "softmax" in settings, False)
            if self.device != "cpu" and product == "ppmi":
                raise ValueError(f"{model} runs only on the CPU")
        if "encoded" in self.sources and self.compares_libraries:
            raise ValueError(
                "the source 'encoded' leaves tokenising out of the time, so it cannot stand "
                "beside gensim or a peer; train with w2vbench alone"
            )
        if type(self.seeds) is not int or self.seeds < 1:
            raise ValueError(f"seeds must be a positive whole number, not {self.seeds!r}")
        for name, given in self.settings.items():
            _check_setting(name, given)
        for name, command in self.peers.items():
            if name in LIBRARIES or not isinstance(command, str):
                raise ValueError(f"the peer {name} needs a command, and a name of its own")
            check_peer(command, DEFAULTS | dict(self.settings))

    @property
    def compares_libraries(self) -> bool:
        """Whether gensim or a peer takes part."""
        return "gensim" in self.libraries or bool(self.peers)

    def grid(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each combination of settings, with a label of those that vary."""
        lists = {name: _listed(given) for name, given in {**DEFAULTS, **self.settings}.items()}
        for values in product(*lists.values()):
            settings = dict(zip(lists, values, strict=True))
            yield " ".join(f"{n}={v}" for n, v in settings.items() if len(lists[n]) > 1), settings


def _listed(given: Any) -> list[Any]:
    return list(dict.fromkeys(given)) if isinstance(given, (list, tuple)) else [given]


def _check_setting(name: str, given: Any) -> None:
    if name not in SETTING_TYPES:
        raise ValueError(f"there is no setting {name!r}; choose from {', '.join(SETTING_TYPES)}")
    kind = SETTING_TYPES[name]
    values = given if isinstance(given, (list, tuple)) else [given]
    if not values or any(type(v) is not kind and (kind, type(v)) != (float, int) for v in values):
        raise ValueError(f"{name} must be of type {kind.__name__} or a list of such, not {given!r}")


SUITE_KEYS: dict[str, type] = {
    **dict.fromkeys(("corpora", "settings", "peers"), dict),
    **dict.fromkeys(("models", "libraries", "sources", "sets"), list),
    "seeds": int,
    "encoding": str,
}


def read_suite(
    path: FilePath, data_dir: FilePath | None = None, has_peers: bool = False
) -> tuple[Plan, list[str] | None]:
    """Read a plan from a TOML file.

    Parameters
    ----------
    path : path
        The file. The paths of its corpora are relative to its folder.
    data_dir : path, optional
        A folder in which to look for corpora that are not in the file's folder.
    has_peers : bool, default=False
        Whether peers will be added, so that tokenising must count in the times.

    Returns
    -------
    plan : Plan
        What to train.
    sets : list of str, or None
        The data sets, if the file names any.

    Raises
    ------
    ValueError
        If the file has an unknown key or a wrong value.
    """
    text = read_text(path, "utf-8")
    try:
        suite = tomllib.loads(text)
        for key, value in suite.items():
            if key not in SUITE_KEYS:
                raise ValueError(f"there is no key {key!r}; choose from {', '.join(SUITE_KEYS)}")
            if not isinstance(value, SUITE_KEYS[key]):
                kind = SUITE_KEYS[key].__name__.replace("dict", "table")
                raise ValueError(f"{key} must be of type {kind}, not {value!r}")
        folders = [Path(path).parent, *([Path(data_dir)] if data_dir else [])]
        corpora = {name: _find(str(at), folders) for name, at in suite.pop("corpora", {}).items()}
        sets = list(map(str, suite.pop("sets"))) if "sets" in suite else None
        plan = Plan(corpora, **{"sources": ["corpus_file"], **suite})
        if not ("sources" in suite or has_peers or plan.compares_libraries):
            plan = replace(plan, sources=["encoded"])
        return plan, sets
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _find(corpus: str, folders: list[Path]) -> FilePath | None:
    for folder in folders:
        if files_at(str(found := folder / Path(corpus).expanduser())):
            return found
    if corpus not in ("text8", "bundled"):
        raise ValueError(f"there is no corpus {corpus} in {' or '.join(map(str, folders))}")
    return None if corpus == "bundled" else corpus
