import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import w2vbench


@pytest.mark.parametrize(
    ("extra", "hidden", "module"),
    [
        ("html", "matplotlib", "eval.report.plots"),
        ("sklearn", "sklearn.base", "starspace.classifier"),
    ],
)
def test_a_module_names_its_missing_extra(monkeypatch, extra, hidden, module):
    monkeypatch.setitem(sys.modules, hidden, None)
    monkeypatch.delitem(sys.modules, f"w2vbench.{module}", raising=False)
    with pytest.raises(ImportError, match=re.escape(f"pip install '.[{extra}]'")):
        import_module(f"w2vbench.{module}")


def test_the_indexer_names_its_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "usearch.index", None)
    with pytest.raises(ImportError, match="the extra `usearch`"):
        w2vbench.UsearchIndexer(None)


def test_no_advice_names_a_package_that_is_not_on_pypi():
    root = Path(__file__).parents[1]
    files = [root / "README.md", *root.glob("docs/*.md"), *root.glob("w2vbench/**/*.py")]
    assert [file.name for file in files if "w2vbench[" in file.read_text("utf-8")] == []
