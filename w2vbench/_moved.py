"""Lets `pickle` find the classes and functions that have moved since a release pickled them.

A pickle names each class by its module. So when a module moves that a pickle of a public class
names, add it here, and add a case to `tests/test_released_files.py`.
"""

from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each former module, where its names are now. A package that is gone has None.
# A module that became a package, as `w2vbench.eval.report` did, cannot be listed, since Python
# finds the package first. Its `__init__.py` must have the names.
MOVED_MODULES = {
    "w2vbench.engine": None,
    "w2vbench.engine.analogy_files": "w2vbench.scoring.analogy_files",
    "w2vbench.engine.pair_files": "w2vbench.scoring.pair_files",
    "w2vbench.engine.saved_corpus": "w2vbench.corpus.encoded",
    "w2vbench.eval.comparison": "w2vbench.eval.trainers.runner",
    "w2vbench.eval.fetching": "w2vbench.eval.datasets.loading",
    "w2vbench.eval.gate": "w2vbench.eval.baseline",
    "w2vbench.eval.offsets": "w2vbench.eval.evaluation",
    "w2vbench.eval.plan": "w2vbench.eval.trainers.plan",
    "w2vbench.eval.quality": "w2vbench.eval.trainers.quality",
    "w2vbench.eval.registry": "w2vbench.eval.datasets.registry",
    "w2vbench.eval.sets": "w2vbench.eval.datasets.tasks",
    "w2vbench.eval.tables": "w2vbench.eval.report.tables",
    "w2vbench.eval.trial": "w2vbench.eval.trainers.trial",
}


class MovedModuleImporter:
    """An entry of `sys.meta_path` that imports a former module from its present location."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return how to import a former module, or None for any other name."""
        if name not in MOVED_MODULES:
            return None
        return ModuleSpec(name, self, is_package=MOVED_MODULES[name] is None)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Return None, which asks Python for an ordinary, empty module."""

    def exec_module(self, module: ModuleType) -> None:
        """Give a former module the names of the present one. A pickle may use private ones."""
        if present := MOVED_MODULES[module.__name__]:
            names = vars(import_module(present))
            vars(module).update({name: names[name] for name in names if name[:2] != "__"})
