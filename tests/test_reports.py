import csv
import io
import re

import pytest
from support import MODELS, endometrial, read

import bayeff as bf

HOSTILE = ["<script>x</script>", r"$a_b^{$ & 5% \input #", "=1+1, |*[x](y)*"]


def hostile():
    data = read("trial")
    data["site"] = data.site.map(dict(zip("ABC", HOSTILE, strict=True)))
    return bf.Binomial.from_formula("y ~ site", data).fit()


@pytest.mark.parametrize("name", ["logistic", "sigmoid", "ranking", "distribution"])
def test_an_html_report_stands_alone(name, tmp_path):
    results = MODELS[name]().fit(seed=7)
    text = results.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    sources = re.findall(r'src="([^"]{0,22})', text)
    assert sources and set(sources) == {"data:image/png;base64,"}
    for part in ("Estimates", "maximum likelihood", "Diagnostics", "Methods", bf.__version__):
        assert part in text


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex"])
def test_text_stays_text_in_a_report(suffix, tmp_path):
    text = hostile().report(tmp_path / f"report{suffix}").read_text(encoding="utf-8")
    live = {".html": "<script>", ".md": r"<script>|(?<!\\)\[x\]", ".tex": r"\\input|(?<!\\)5%|<s"}
    assert "script" in text and not re.search(live[suffix], text)
    linked = set(re.findall(r"report-figures/[\w.-]+", text))
    assert linked == {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*")}


def test_text_stays_text_in_a_summary():
    summary = hostile().summary()
    assert all(label in summary.as_text() for label in HOSTILE)
    assert "<script>" not in summary.as_html() + summary._repr_html_()
    assert r"\input" not in summary.as_latex()
    cells = [cell for row in csv.reader(io.StringIO(summary.as_csv())) for cell in row]
    assert "'" + HOSTILE[2] in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_long_name_is_never_cut():
    name = "x" * 90
    data = read("trial").rename(columns={"age": name})
    text = str(bf.LogisticGLM.from_formula(f"y ~ {name}", data).fit().summary())
    assert name in text.splitlines()


def test_a_long_ranking_shows_its_ends_and_says_so():
    model = bf.BradleyTerry.from_formula(
        "result ~ pair(visitor, opponent)", bf.datasets.icehockey()
    )
    assert "top and bottom 20 of 58" in str(model.fit().summary(method="wald"))


def test_the_report_of_an_improper_posterior_says_so(tmp_path):
    text = endometrial(link="cauchit").fit().report(tmp_path / "report.md").read_text()
    assert "improper" in text and "Wald intervals" in text and "credible" not in text


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.html, \.md or \.tex"):
        endometrial().fit().report(tmp_path / "report.pdf")
