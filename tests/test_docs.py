"""Every example in the docs and the docstrings runs."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest

from nearfit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def fences(page, language):
    """The fenced code of a page, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"(?ms)^```{language}\n(.*?)^```$", text)
    return ["\n" * text.count("\n", 0, fence.start(1)) + fence[1] for fence in found]


def example_commands(page):
    """The commands that need no file but the examples and what earlier commands wrote."""
    lines = "".join(fences(page, "(?:sh|bash)")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("nearfit ") and "examples/" in line]


def pages_with(examples):
    return [pytest.param(page, id=page.name) for page in PAGES if examples(page)]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", pages_with(lambda page: fences(page, "python")))
def test_python_examples(page):
    namespace = {"__name__": "__main__"}
    for code in fences(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", pages_with(example_commands))
def test_commands(page):
    for line in example_commands(page):
        assert main(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    module = importlib.import_module(name)
    result = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE, verbose=False)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", pages_with(lambda page: "![" in page.read_text(encoding="utf-8")))
def test_pictures_exist(page):
    for link in re.findall(r"!\[[^]]*]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).is_file(), link
