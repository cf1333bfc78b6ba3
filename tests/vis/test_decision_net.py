from xml.etree import ElementTree

import pm4py
import pytest

import pm4py_ext as px
from tests.odd_logs import AWKWARD_LABELS, build_log


def read_svg_texts(path):
    return [node.text for node in ElementTree.parse(path).findall(".//{*}text")]


@pytest.fixture(scope="module")
def procurement():
    return px.discover_decision_net(px.simulate_procurement_log(400))


def test_the_picture_holds_activities_and_rules(procurement, tmp_path):
    px.save_vis_decision_net(procurement, tmp_path / "net.svg")
    texts = read_svg_texts(tmp_path / "net.svg")
    assert {t.label for t in procurement.net.transitions} - {None} <= set(texts)
    assert any(text.startswith("→ Run Tender (100% of ") for text in texts)


def test_each_decision_has_one_svg_id(procurement, tmp_path):
    px.save_vis_decision_net(procurement, tmp_path / "net.svg")
    ids = [node.get("id", "") for node in ElementTree.parse(tmp_path / "net.svg").iter()]
    expected = [f"decision-{number}" for number in procurement.decisions["number"]]
    assert sorted(name for name in ids if name.startswith("decision-")) == sorted(expected)


def test_a_wide_net_loses_its_rarest_transitions_unless_complete():
    labels = [f"activity_number_{index}" for index in range(14)]
    tree = pm4py.parse_process_tree(f"X({', '.join(map(repr, labels))})")
    log = build_log(*[[label] for count, label in enumerate(labels, 1) for _ in range(count)])
    model = px.discover_decision_net(log, tree, completed="all")
    figures = [px.draw_decision_net(model, rules=False, complete=flag) for flag in (False, True)]
    reduced, complete = ({text.get_text() for text in f.axes[0].texts} for f in figures)
    assert figures[0].get_figwidth() * 72 <= 1000 and complete >= set(labels)
    assert labels[-1] in reduced and labels[0] not in reduced


@pytest.mark.parametrize(("ending", "magic"), [("png", b"\x89PNG"), ("PDF", b"%PDF")])
def test_other_formats(procurement, tmp_path, ending, magic):
    px.save_vis_decision_net(procurement, tmp_path / f"net.{ending}", rules=False)
    assert (tmp_path / f"net.{ending}").read_bytes().startswith(magic)


def test_an_unknown_format_writes_nothing(procurement, tmp_path):
    with pytest.raises(px.OptionError, match=r"\.svg"):
        px.save_vis_decision_net(procurement, tmp_path / "net.dot")
    assert not list(tmp_path.iterdir())


def test_labels_stay_text(tmp_path):
    net = px.discover_decision_net(build_log(*[["go", label] for label in AWKWARD_LABELS]))
    px.save_vis_decision_net(net, tmp_path / "net.svg")
    assert {label.replace("\n", " ") for label in AWKWARD_LABELS} <= set(
        read_svg_texts(tmp_path / "net.svg")
    )
