"""The README and the manual are true: code runs, output matches, links resolve, names are listed.

A page's ```python blocks run in order in one namespace. A ```text block directly after one is what
it prints. A ```py block needs a GPU, and is only compiled.
"""

import inspect
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import gpueval as ge
from gpueval import limits
from gpueval.formulas.counts import PER_CLASS, PER_MODEL
from gpueval.formulas.names import AREAS
from gpueval.inputs.options import SharedOptions

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FRAMEWORKS = ("jax", "lightning", "torch", "torchmetrics")  # which the test extra does not install

FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\s*```text\n(.*?)^```\n", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Block(NamedTuple):
    line: int
    source: str
    output: str | None

    def compiled(self, page):
        return compile("\n" * self.line + self.source, str(page), "exec")  # the page's line numbers


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    text = read(page)
    for fence in FENCE.finditer(text):
        if fence[1] == language:
            output = OUTPUT.match(text, fence.end())
            yield Block(text.count("\n", 0, fence.start()) + 1, fence[2], output and output[1])


def lines(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


@each_page
def test_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    code = list(blocks(page, "python"))
    for name in FRAMEWORKS:
        if any(re.search(rf"^(import|from) {name}\b", own.source, re.MULTILINE) for own in code):
            pytest.importorskip(name, reason=f"{page.name} needs {name}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "__main__"}
    for block in code:
        exec(block.compiled(page), namespace)
        printed = capsys.readouterr().out
        if block.output is not None:
            assert lines(printed) == lines(block.output), f"{page.name}, line {block.line}"


@each_page
def test_code_for_a_gpu_compiles(page):
    for block in blocks(page, "py"):
        block.compiled(page)


def prose(page):
    return FENCE.sub("", read(page))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if "://" not in link and not resolves(link)] == []


def unlisted(names, page="reference.md"):
    """Those names that the page never sets as code."""
    code = re.findall(r"`([^`]*)`", prose(DOCS / page))
    return set(names) - set(re.findall(r"\w+", " ".join(code)))


@pytest.mark.parametrize("module", ["gpueval", "gpueval.metrics", "gpueval.plot"])
def test_the_reference_lists_every_public_name(module):
    assert not unlisted(pytest.importorskip(module).__all__)


@pytest.mark.parametrize("name", ge.__all__)
def test_the_reference_lists_every_option_and_attribute(name):
    def options(function):
        parameters = inspect.signature(function).parameters.values()
        return [p.name for p in parameters if p.kind != p.VAR_KEYWORD and p.name != "self"]

    public = getattr(ge, name)
    if not inspect.isclass(public):
        assert not unlisted(options(public))
        return
    own = {*dir(public), *inspect.get_annotations(public)} - {*dir(dict), *dir(tuple)}
    members = [member for member in own if not member.startswith("_")]
    methods = [getattr(public, member, None) for member in members]
    assert not unlisted(members)
    assert not unlisted(o for method in filter(inspect.isroutine, methods) for o in options(method))


def test_the_reference_lists_every_metric_and_shared_option():
    assert not unlisted([*PER_CLASS, *PER_MODEL, *AREAS, *inspect.get_annotations(SharedOptions)])


def test_the_limits_page_gives_every_limit():
    page = read(DOCS / "limits.md")
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert {name for name, value in stated.items() if f"{value:,}" not in page} == set()
