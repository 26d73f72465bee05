"""Every timed case, defined once. The matrix, the gate and `make bench` all run these."""

from collections.abc import Callable, Iterator

from cases import commands, files, kernels, model, starspace, training, vectors
from cases.case import Case, Inputs

GROUPS: dict[str, Callable[[Inputs], Iterator[Case]]] = {
    "training": training.cases,
    "model": model.cases,
    "commands": commands.cases,
    "vectors": vectors.cases,
    "files": files.cases,
    "starspace": starspace.cases,
    "gate": kernels.gate_cases,
    "kernels": kernels.other_cases,
}
