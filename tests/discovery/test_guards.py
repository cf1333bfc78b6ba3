import re

import numpy as np
import pandas as pd
import pm4py
from hypothesis import given
from hypothesis import strategies as st
from pm4py.objects.petri_net.data_petri_nets.semantics import evaluate_guard

import pm4py_ext as px
from pm4py_ext.discovery.conditions import Membership, Range
from pm4py_ext.discovery.guards import build_data_petri_net, name_variables
from pm4py_ext.discovery.points import find_next_labels
from pm4py_ext.discovery.summaries import Rule
from pm4py_ext.features.state import Feature, FeatureKind
from pm4py_ext.petri.net import encode_net
from tests.alignments.nets import build_net
from tests.discovery.examples import fit_procurement_net
from tests.odd_logs import AWKWARD_LABELS

RNG = np.random.default_rng(0)
# The tokens of ProM's guard grammar: operators, Java's number and string literals, identifiers.
PROM_TOKEN = re.compile(
    r"""[()+\- ]|&&|\|\||[=!<>]=|[<>]|\d+(?:e-?\d+)?|[A-Za-z_][A-Za-z_0-9]*"""
    r"""|"(?:[^"\\\n\r]|\\[0-3][0-7][0-7])*\""""
)
NUMBERS = [Feature(name, FeatureKind.CASE) for name in ("case:net.amount", "is_true", "Null")]
CATEGORY = Feature(
    "class", FeatureKind.CASE, None, (True, 7, 2.5, "true", "a.b", "x&&y||", *AWKWARD_LABELS)
)
FEATURES = [*NUMBERS, CATEGORY]
bounds = st.sampled_from([-np.inf, -1e-7, 0.0, 0.3, 35.5, 1e21, np.inf])
sums = st.sampled_from([((0, 1),), ((1, 1), (0, -1)), ((0, 1), (1, 1), (2, -1))])
conditions = st.builds(
    lambda terms, *rest: Range(terms, tuple(NUMBERS[column] for column, _ in terms), *rest),
    sums,
    bounds,
    bounds,
    st.booleans(),
) | st.builds(
    lambda *rest: Membership(((3, 1),), (CATEGORY,), *rest),
    st.frozensets(st.integers(0, len(CATEGORY.categories) - 1), max_size=8),
    st.booleans(),
    st.booleans(),
)
STATES = np.column_stack(
    [
        *RNG.choice([np.nan, -1, 0.1, 0.2, 0.3, 35.5, 36], (3, 150)),
        RNG.choice([np.nan] * 5 + list(range(len(CATEGORY.categories) + 1)), 150),
    ]
)


@given(conditions, conditions)
def test_merged_conditions_hold_where_both_do(first, second):
    if first.terms == second.terms:
        both = first.match_states(STATES) & second.match_states(STATES)
        assert (first.intersect_with(second).match_states(STATES) == both).all()


@given(st.lists(st.lists(conditions, min_size=1, max_size=2), min_size=1, max_size=2))
def test_guards_use_prom_syntax_and_evaluate_in_pm4py_after_pnml(tmp_path_factory, drawn):
    rules = tuple(Rule("b", tuple(own), 1, 1.0, None) for own in drawn)
    variables = name_variables([feature.name for feature in FEATURES])
    encoded = encode_net(*build_net([("b", "i", "o"), ("c", "i", "o")]))
    path = str(tmp_path_factory.getbasetemp() / "guards.pnml")
    pm4py.write_pnml(*build_data_petri_net(encoded, "net", {"i": rules}, variables, {}), path)
    (guarded,) = [t.properties for t in pm4py.read_pnml(path)[0].transitions if t.label == "b"]
    columns = {
        variables[f.name]: f.decode_values(STATES[:, n]).tolist() for n, f in enumerate(FEATURES)
    }
    for row, expected in enumerate(np.any([rule.match_states(STATES) for rule in rules], axis=0)):
        data = {name: values[row] for name, values in columns.items()}
        if row % 2:
            data = {name: value for name, value in data.items() if pd.notna(value)}
        assert evaluate_guard(guarded["guard"], guarded["readVariable"], data) == expected


def test_guards_replay_the_log_and_do_not_alter_the_net():
    model = fit_procurement_net()
    net, im, fm = model.to_data_petri_net()
    tables = px.discover_decision_datasets(
        px.simulate_procurement_log(40, random_state=1), net, im, fm
    )
    assert all("guard" not in transition.properties for transition in model.net.transitions)
    for place in net.places:
        for row in tables.get(place.name, pd.DataFrame()).to_dict("records"):
            data = {safe: row.get(name) for name, safe in model.guard_variables.items()}
            guards = {arc.target: arc.target.properties for arc in place.out_arcs}
            allowed = [
                transition
                for transition, own in guards.items()
                if evaluate_guard(own["guard"], own["readVariable"], data)
            ]
            assert len(allowed) == 1
            assert row["next_activity"] in find_next_labels(allowed)


def test_variable_names_stay_distinct():
    assert name_variables(["a:b", "a_b", "a b", 1]) == {
        "a:b": "a_b_",
        "a_b": "a_b",
        "a b": "a_b__",
        1: "v_1",
    }


def test_transitions_write_the_variables_that_their_events_record(tmp_path):
    pm4py.write_pnml(*fit_procurement_net().to_data_petri_net(), str(tmp_path / "net.pnml"))
    net = pm4py.read_pnml(str(tmp_path / "net.pnml"))[0]
    log = px.simulate_procurement_log()
    for name in ("amount", "quality_score"):
        writers = {
            t.label for t in net.transitions if name in t.properties.get("writeVariable", ())
        }
        assert writers == set(log.loc[log[name].notna(), "concept:name"])
    read = {name for t in net.transitions for name in t.properties.get("readVariable", ())}
    assert read == {variable["name"] for variable in net.properties["variables"]}
