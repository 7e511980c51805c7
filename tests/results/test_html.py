"""Results in a notebook."""

from xml.etree import ElementTree

import pytest

import gpueval as ge

TRUTH = [0, 1, 1, 0]
NAME = "<script>alert('&')</script>"
MODELS = {NAME: [0.1, 0.9, 0.4, 0.3], "plain": [0.6, 0.7, 0.2, 0.1]}
OPTIONS = {"task": "binary", "class_names": ["<no>", "<yes>"], "exclude_classes": [0]}
RESULTS = {
    "confusion": lambda: ge.confusion(TRUTH, MODELS, **OPTIONS),
    "sweep": lambda: ge.sweep(TRUTH, MODELS, by={"<i>": ["<a>", "<b>"] * 2}, **OPTIONS),
    "point": lambda: ge.sweep(TRUTH, MODELS, **OPTIONS).best_threshold("f1"),
    "report": lambda: ge.evaluate(TRUTH, MODELS, metrics={"<b>": "f1"}, **OPTIONS),
    "bootstrap": lambda: ge.bootstrap(TRUTH, MODELS, task="binary", n_resamples=9),
    "interval": lambda: ge.delong(TRUTH, MODELS),
    "comparison": lambda: ge.compare(TRUTH, MODELS, task="binary", metric="accuracy"),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_a_notebook_shows_the_printed_words_and_no_name_becomes_markup(make):
    result = make()
    page = ElementTree.fromstring(result._repr_html_().replace("<br>", " "))
    tags = {element.tag for element in page.iter()}
    assert {"table"} <= tags <= {"div", "p", "table", "caption", "thead", "tbody", "tr", "th", "td"}
    assert " ".join(page.itertext()).split() == str(result).split()
    assert NAME in page.itertext()
