"""Every example in the manual runs."""

import re
import runpy
from pathlib import Path

import pytest

import pm4py_ext as px

ROOT = Path(__file__).resolve().parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


def list_examples(page):
    return PYTHON_BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", list(filter(list_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in list_examples(page):
        exec(compile(example, page.name, "exec"), names)
    assert names["px"] is px


@pytest.mark.parametrize("area", ["discovery", "valuation", "conformance"])
def test_the_worked_example_prints_its_findings(area, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / area / "example.py"), run_name="__main__")
    assert capsys.readouterr().out


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: \S+\.(\w+)$", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert set(px.__all__) - set(listed) == {"END", "EOS", "START"}


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text()
