"""The manual's code and the example scripts run."""

import doctest
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fastelm

ROOT = Path(__file__).parents[1]
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if "```python" in p.read_text("utf-8")
]
# What each guide says of its result, given the variables that its code leaves.
GUIDES = {
    "csv-to-onnx": lambda g: np.allclose(g.prices, g.model.predict(g.new)),
    "rare-events": lambda g: np.allclose(g.said[1:], g.seen[1:], rtol=0.4),
    "credit": lambda g: (
        g.rises and g.is_exact and np.allclose(g.served, g.model.predict_proba(g.new))
    ),
    "counts": lambda g: np.isclose(g.expected_claims.sum(), g.claims.sum(), rtol=0.005),
    "forecasting": lambda g: 0.7 < g.model.report.estimated_error / g.error < 1.6,
    "intervals": lambda g: 0.87 < g.covered < 0.93 and g.holds > 0.88,
    "surrogates": lambda g: g.simulate(g.found.x) < 0.39790 and g.after < g.before,
    "from-boosters": lambda g: g.model.score(g.X_new, g.y_new) > 0.9,
    "time-to-event": lambda g: np.abs(g.fitted - g.true).max() < 0.05,
}
EXAMPLES = {
    "optimise_a_surrogate": r"smooth nodes.*\n.*minimum -1\.0316[23]",
    "poisson_equation": r"largest error \d\.\de-(0[7-9]|1\d)",
    "quickstart": r"digits: held-out accuracy 0\.9[6-9].*\ndiabetes: held-out R² 0\.[34]",
    "rank_and_stability": r"(?s)H +\(150, 200\) +149.*\n\n(Reproduces[^\n]*\n){4}"
    r"(Reproduces[^\n]*\n(Does not[^\n]*\n){2}Reproduces[^\n]*\n){2}",
    "genetic_example_3": r"default, init='random': 1\.000(.*\n)+Reproduces",
    "three_solvers": r"GA: 1\.00\d of the optimum; α/V: accuracy 0\.(8[89]|9)",
    "outliers_and_bands": r"least_squares: R² on clean new rows -.*\n"
    r"quantile: R² on clean new rows 0\.7.*\n.*band holds (7[6-9]|8[0-3])\.",
    # The paper's figure, then the literal and the default method; later columns are baselines.
    "back_allocation_tables": r"\| iris \(3\) \| 98\.33 (\| 9[5-8]\.[^|]*){2}\|",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    exec(compile("\n".join(blocks), str(page), "exec"), names := {"__name__": "__main__"})
    if page.parent.name == "guides":
        assert GUIDES[page.stem](SimpleNamespace(**names))
        shown = re.findall(r"figures/(\w+\.png)", page.read_text("utf-8"))
        assert set(shown) == {picture.name for picture in tmp_path.glob("*.png")}


DOCUMENTED = [
    value
    for module in (fastelm, fastelm.diagnostics, fastelm.onnx, fastelm.sklearn)
    for name in module.__all__
    if ">>>" in (value := getattr(module, name)).__doc__
]


@pytest.mark.parametrize("value", DOCUMENTED, ids=lambda value: value.__name__)
def test_a_docstrings_example_gives_what_it_shows(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "fastelm": fastelm}
    example = doctest.DocTestParser().get_doctest(value.__doc__, names, value.__name__, None, 0)
    assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("script", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda s: s.stem)
def test_an_example_prints_its_finding(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(EXAMPLES[script.stem], capsys.readouterr().out)
