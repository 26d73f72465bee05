"""Scores and compares word vectors and their trainers. `python -m w2vbench.eval` is the command.

Examples
--------
::

    evaluation = evaluate({"mine": "mine.vec", "theirs": keyed_vectors}, load_sets("en"))
    evaluation.score("mine", "simlex999").interval
    print(Report(evaluation).as_text())
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, SupportsIndex

from w2vbench.vector_files import VectorFile as VectorFile

if TYPE_CHECKING:
    from w2vbench.eval.baseline import Baseline as Baseline
    from w2vbench.eval.baseline import baseline_of as baseline_of
    from w2vbench.eval.baseline import check_report as check_report
    from w2vbench.eval.datasets.loading import load_sets as load_sets
    from w2vbench.eval.datasets.registry import REGISTRY as REGISTRY
    from w2vbench.eval.datasets.tasks import analogy_set as analogy_set
    from w2vbench.eval.datasets.tasks import pair_set as pair_set
    from w2vbench.eval.evaluation import Evaluation as Evaluation
    from w2vbench.eval.evaluation import evaluate as evaluate
    from w2vbench.eval.report import Report as Report
    from w2vbench.eval.trainers.plan import Plan as Plan
    from w2vbench.eval.trainers.plan import read_suite as read_suite
    from w2vbench.eval.trainers.runner import train as train

# These are here because `--help` shows them, and must not wait for gensim or SciPy to load.
MAX_WORDS = 300_000  # as in gensim's evaluation methods
REPORT_FORMATS = ("json", "csv", "markdown", "html")

# Loaded on first use, so that they add nothing to the memory of a trainer that is being measured.
_NAMES = {
    "baseline": ["Baseline", "baseline_of", "check_report"],
    "datasets.loading": ["load_sets"],
    "datasets.registry": ["REGISTRY"],
    "datasets.tasks": ["analogy_set", "pair_set"],
    "evaluation": ["Evaluation", "evaluate"],
    "report": ["Report"],
    "trainers.plan": ["Plan", "read_suite"],
    "trainers.runner": ["train"],
}
# The classes of the objects inside results. Pickles look them up here, so their names must stay.
_RESULT_CLASSES = {
    "baseline": ["Check", "Figure", "Reading"],
    "datasets.loading": ["Sets"],
    "datasets.tasks": ["Analogies", "OddOnesOut", "RatedRelations", "SentencePairs", "WordPairs"],
    "evaluation": ["Comparison", "ModelInfo", "Picture", "Score", "SetScore"],
    "report.tables": ["Table"],
    "trainers.runner": ["Result", "Training"],
    "trainers.trial": ["Measurement"],
}


class _PickledByName:
    """Makes a pickle name a class as `w2vbench.eval.X`, so that the class's module may move.

    Setting `__module__` would do that too, but would break `inspect.getsource` and type hints.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if type(self).__module__.startswith(f"{__name__}."):
            return _new, (type(self).__name__,), vars(self)
        return super().__reduce_ex__(protocol)  # a user's subclass


def _new(name: str, *fields: Any) -> Any:
    """Return an instance of the named class, without calling `__init__`. Pickles call this."""
    cls = __getattr__(name)
    return cls.__new__(cls, *fields)


def __getattr__(name: str) -> Any:
    for module, names in (*_NAMES.items(), *_RESULT_CLASSES.items()):
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *(name for names in _NAMES.values() for name in names)})
