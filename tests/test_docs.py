"""Every example in the manual and the docstrings runs, and the manual builds."""

import doctest
import re

import numpy as np
import pytest
import scipy.stats
from sphinx.cmd.build import build_main
from support import ROOT, close

import bayeff as bf


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.M)


def run(page):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(ROOT.glob("docs/*.md")) if blocks(page, "python")],
    ids=lambda page: page.stem,
)
def test_a_pages_examples_run_without_an_error_or_a_warning(page):
    run(page)


def test_the_readme_prints_what_it_shows(capsys):
    def table(text):
        rows = re.findall(r"^(?:Intercept|NV|PI|EH)((?: +[-.\d]+){7})$", text, re.M)
        return np.array([row.split() for row in rows], float)

    run(ROOT / "README.md")
    printed, shown = table(capsys.readouterr().out), table(blocks(ROOT / "README.md", "text")[0])
    close(printed[:, :3], shown[:, :3])
    # The draws can differ between versions of NumPy.
    close(printed[:, 3:] / shown[:, 4:5], shown[:, 3:] / shown[:, 4:5], atol=0.4)


@pytest.mark.parametrize("name", [n for n in bf.__all__ if ">>>" in getattr(bf, n).__doc__])
def test_a_docstrings_examples(name):
    names = {"bf": bf, "np": np, "scipy": scipy}
    examples = doctest.DocTestParser().get_doctest(getattr(bf, name).__doc__, names, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


def test_the_manual_builds_without_a_warning(tmp_path):
    assert build_main(["-W", "-q", str(ROOT / "docs"), str(tmp_path)]) == 0
    reference = (tmp_path / "api.html").read_text("utf-8")
    assert all(f"bayeff.{name}" in reference for name in bf.__all__)
