import ast
import subprocess
import sys
from pathlib import Path

import w2vbench

# A module may import from its own layer and from earlier ones.
LAYERS = [
    "_runtime",
    "arrays",
    "backends",
    "engine",
    "cluster",
    "compat",
    "command_line",
    "callbacks",
    "ppmi",
    "starspace",
    "vector_files",
    "cli",
    "eval",
    "__main__",
]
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
        for name in imported_by(path):
            package, *rest = name.split(".")
            assert package != "gensim" or layer in MAY_IMPORT_GENSIM, (path, name)
            if package == "w2vbench" and not (rest and rest[0].startswith("_")):
                other = rest[0] if rest and rest[0] in LAYERS else "compat"  # the public names
                assert LAYERS.index(other) <= LAYERS.index(layer), (path, name)


def test_the_engine_loads_without_gensim():
    code = (
        "import sys, w2vbench.engine.training, w2vbench.cli, w2vbench.starspace.cli; "
        "sys.exit('gensim' in sys.modules or 'sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
