"""The examples in the docs and docstrings, and the stub of the extension."""

import ast
import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bykey as bk
from bykey import _core
from places import HAS_GPU

ROOT = Path(__file__).parents[2]


def doc_examples():
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            line = text.count("\n", 0, block.end(0) - len(block[0])) + 1
            yield pytest.param(block[1], id=f"{page.name}:{line}")


@pytest.mark.parametrize("code", list(doc_examples()))
def test_doc_example_runs_outside_the_checkout(code, tmp_path):
    if re.search(r"[\"']cuda", code) and not HAS_GPU:
        pytest.skip("there is no GPU")
    for library in re.findall(r"^import (\w+)", code, re.MULTILINE):
        if importlib.util.find_spec(library) is None:
            pytest.skip(f"there is no {library}")
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path, timeout=120)


def test_docstring_examples():
    names = [f"bykey.{module.name}" for module in pkgutil.iter_modules(bk.__path__)]
    names = [name for name in names if "mpi" not in name]  # Importing those starts MPI.
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_stub_names_what_the_extension_has():
    def defined(body):
        return {
            node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)
        }

    stub = defined(ast.parse(Path(bk.__file__).with_name("_core.pyi").read_text()).body)
    assert public(stub) == public(vars(_core))
    for name, node in stub.items():
        if isinstance(node, ast.ClassDef) and not node.bases:
            assert public(defined(node.body)) == public(vars(getattr(_core, name)))
