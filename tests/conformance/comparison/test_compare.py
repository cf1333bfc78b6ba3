import pickle

import pandas as pd
import pm4py
import pytest
from pm4py.objects.log.obj import Trace

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from tests.conformance.charts.examples import TOGETHER
from tests.conformance.comparison.test_permutation_tests import build_two_mixes
from tests.odd_logs import CASE, TIME, assert_same, build_log, build_plain_log
from tests.public_data import get_public_path, load_public_log

SITE = "case:site"


def collect_results(result):
    # What a clock shows depends on its zone.
    sites = result.sites.drop(columns="midnight_share")
    return [result.pairs, sites, result.clusters(), result.findings[:3]]


def test_battery_with_a_site_key(battery):
    battery(lambda log, **keys: collect_results(px.compare_logs(log, site_key=SITE, **keys)))


def test_battery_with_a_dict(battery):
    battery(lambda log, **keys: collect_results(px.compare_logs({1: log, 2: TOGETHER}, **keys)))


def test_a_site_key_equals_a_dict_of_its_sites():
    log = build_plain_log()
    sites = {name: encode_log(events) for name, events in log.groupby(SITE)}
    results = px.compare_logs(log, site_key=SITE, memory=2), px.compare_logs(sites, memory=2)
    assert_same(*map(collect_results, results))


def test_seed_determines_the_result_which_survives_pickling():
    first, again, other = (
        px.compare_logs(build_plain_log(), site_key=SITE, random_state=seed) for seed in (0, 0, 1)
    )
    assert_same(collect_results(pickle.loads(pickle.dumps(first))), collect_results(again))
    assert not first.noise.equals(other.noise)


def test_a_site_that_changes_within_a_case():
    log = build_log("ab", "ab", "ab").assign(team=["x", "y", "x", None, None, "z"])
    with pytest.raises(px.LogError, match=r"1 of 3 cases.*'c0000'.*\"first\".*\"last\""):
        px.compare_logs(log, site_key="team")
    for site, expected in (("first", {"x": 2, "z": 1}), ("last", {"x": 1, "y": 1, "z": 1})):
        assert px.compare_logs(log, site_key="team", site=site).sites["cases"].to_dict() == expected


@pytest.mark.parametrize("names", [[1, 2], [1, "1"], [True, False], [2.5, 3.0], ["a", "b"]])
def test_site_names_come_back_as_they_went_in(names):
    log = build_log("ab", "ac", site=names)
    for source in (log, log.astype({SITE: "category"})):
        result = px.compare_logs(source, site_key=SITE)
        assert sorted(map(repr, result.distances.columns.tolist())) == sorted(map(repr, names))
        assert len(result.differences(*names)) == 2
        assert "under 20 cases" in repr(result)


@pytest.mark.parametrize(
    ("logs", "options", "message"),
    [
        (build_plain_log(), {}, "site_key"),
        ([build_plain_log(), build_plain_log()], {}, "dict"),
        (TOGETHER, {"site_key": SITE}, "dict"),
        ({}, {}, "no site"),
        ({"x": build_plain_log()}, {}, "only the site 'x'"),
        ({"x": build_plain_log(), "y": build_plain_log()[:0]}, {}, "log 'y' has no cases"),
        ({"x": TOGETHER, "y": TOGETHER}, {"site_key": SITE}, "Leave them out"),
        ({"x": TOGETHER, "y": build_plain_log()}, {"stratify": SITE}, "a model has none"),
        (build_log("a", "b", site="xx"), {"site_key": SITE}, "only the site 'x'"),
        (build_log("a", "b", site=["x", None]), {"site_key": SITE}, "no value in 1 of 2.*c0001"),
        (build_plain_log(), {"site_key": "ward"}, "'ward'.*site_key"),
        (build_plain_log(), {"site_key": CASE, "max_sites": 47}, "48 sites.*max_sites"),
        (build_plain_log(), {"site_key": SITE, "site": "most"}, "site must be"),
        (build_plain_log(), {"site_key": SITE, "permutations": -1}, "permutations"),
        (build_plain_log(), {"site_key": SITE, "stratify": "decade"}, "'decade'.*'quarter'"),
        (build_plain_log(), {"site_key": SITE, "stratify": [SITE]}, "one column"),
        (build_plain_log(), {"site_key": SITE, "stratify": "amount"}, "'amount' changes within"),
        (
            build_plain_log().drop(columns=TIME),
            {"site_key": SITE, "stratify": "year"},
            "needs times",
        ),
    ],
)
def test_bad_input_is_named(logs, options, message):
    with pytest.raises(px.InputError, match=message):
        px.compare_logs(logs, **options)


def test_empty_traces_are_executions():
    log = pm4py.convert_to_event_log(build_log("ab"))
    log.append(Trace(attributes={"concept:name": "empty"}))
    found = px.compare_logs({"x": log, "y": build_log("ab")}).differences("x", "y")
    assert found.loc[0, ["next_block", "probability_a"]].tolist() == ["<END>", 0.5]


def test_an_object_centric_log_is_compared_as_its_model():
    ocel = pm4py.read_ocel2(str(get_public_path("logs/ocel2_example.sqlite")))
    result = px.compare_logs({"log": ocel, "model": px.discover_poset_model(ocel)})
    assert result.distances.loc["log", "model"] < 1e-12
    with pytest.raises(px.OptionError, match="dict"):
        px.compare_logs(ocel, site_key=SITE)


def test_the_printout_says_when_there_is_nothing_to_find():
    text = repr(px.compare_logs({name: build_plain_log() for name in ("<b>", "y", "z")}))
    assert "None of the 3 pairs differs" in text
    assert "no division into groups" in text
    assert "cannot see" in text
    assert "<b>" not in px.compare_logs({"<b>": build_log("a"), "y": build_log("b")})._repr_html_()


def test_the_printout_tells_drift_from_a_difference_between_sites():
    assert "Drift may explain" in repr(px.compare_logs(build_two_mixes()))
    drifting = build_log(*["ab"] * 50, *["ac"] * 50)
    later = build_log(*["ad"] * 100).assign(**{TIME: lambda f: f[TIME] + pd.Timedelta(days=999)})
    assert "cover different times" in repr(px.compare_logs({"x": drifting, "y": later}))


def test_the_printout_says_when_clocks_differ():
    daily = build_plain_log().assign(**{TIME: lambda frame: frame[TIME].dt.floor("D")})
    logs = {"fine": build_plain_log(), "daily": daily}
    assert "fine records to 1h and daily to 1D" in repr(px.compare_logs(logs))
    alike = px.compare_logs(logs, tick="1D")
    assert alike.distances.loc["fine", "daily"] == 0
    assert "clock" not in repr(alike) + repr(px.compare_logs(logs, concurrency="none"))


def test_one_call_answers_for_the_five_municipalities():
    result = px.compare_logs(
        {n: load_public_log(f"bpic2015_{n}") for n in range(1, 6)}, permutations=99
    )
    assert result.sites["drift_excess"].min() > result.excess.max(axis=None)
    for finding in ("10 of 10 pairs", "Closest are", "part most", "not explain", "midnight"):
        assert finding in repr(result)


def test_furthest_apart_is_qualified_and_no_larger_distance_is_quoted():
    early, late = ["abd", "abd", "acd"] * 40, ["aed"] * 120
    logs = {"x": build_log(*early, *late), "y": build_log(*["acd"] * 120, *late)}
    result = px.compare_logs(logs | {"tiny": build_log(*["z"] * 10)}, completed="all")
    excess = f"{result.excess.loc['x', 'y']:.2f}"
    assert f"Furthest apart are x and y ({excess} above" in repr(result)
    assert "leaving aside small sites" in repr(result)
    assert f"against {excess} between sites that differ" in repr(result)
