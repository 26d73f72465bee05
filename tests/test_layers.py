import ast
import re
import subprocess
import sys
from pathlib import Path

import w2vbench

# A module may import from its own layer and from earlier ones.
LAYERS = [
    {"_runtime", "_moved"},
    {"io"},
    {"corpus"},
    {"training", "linalg"},
    {"backends"},
    {"search"},
    {"scoring"},
    {"compat"},
    {"callbacks", "ppmi", "starspace", "vector_files"},
    {"eval"},
    {"cli", "__main__"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
MAY_IMPORT_GENSIM = {"compat", "callbacks", "eval"}
ROOT = Path(w2vbench.__file__).parent


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        level = LEVELS["__main__" if path.stem == "__main__" else layer]
        for name in imported_by(path):
            package, *rest = name.split(".")
            assert package != "gensim" or layer in MAY_IMPORT_GENSIM, (path, name)
            if package == "w2vbench" and not (rest and rest[0].startswith("_")):
                other = rest[0] if rest and rest[0] in LEVELS else "compat"  # the public names
                assert LEVELS[other] <= level, (path, name)


def test_training_and_the_commands_load_without_gensim():
    code = (
        "import sys, w2vbench.training.epoch, w2vbench.cli.main, w2vbench.cli.starspace; "
        "sys.exit('gensim' in sys.modules or 'sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_training_on_the_cpu_imports_no_other_backend():
    code = (
        "import sys, w2vbench; "
        "w2vbench.Word2Vec([['a', 'b']] * 9).wv.most_similar_batch(['a']); "
        "print(*[name for name in sys.modules if name.startswith('w2vbench.backends.')])"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[2] for name in loaded} & {"cpu", "cuda", "dask"} == {"cpu"}


def test_nothing_branches_on_the_class_of_a_source():
    check = re.compile(r"(?:isinstance|cast)\(.*\b(?:Text|Sentence|Encoded|Id)Source\b")
    found = [path.name for path in ROOT.rglob("*.py") for _ in check.finditer(path.read_text())]
    assert found == ["iterable.py"]  # in its own `__eq__`
