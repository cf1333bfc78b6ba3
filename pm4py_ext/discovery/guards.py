"""Rules as the guards of a data Petri net, in the syntax that pm4py and ProM share.

pm4py replaces `&&`, `||`, `true` and `false` anywhere in a guard and evaluates it as Python. It
returns False if the guard contains a dot or raises. A read variable without a value is None.
ProM parses Java's operators and literals, with octal escapes but no Unicode escapes.
"""

import keyword
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

from pm4py_ext.discovery.conditions import SUM_DECIMALS, Condition, Membership, Range, format_sum
from pm4py_ext.discovery.points import find_next_labels, is_ordinary_arc
from pm4py_ext.discovery.summaries import Rule
from pm4py_ext.features.state import Feature, FeatureKind, StateSchema, read_history
from pm4py_ext.logs.encoding import EncodedLog
from pm4py_ext.logs.keys import Label
from pm4py_ext.petri.conversion import MarkedNet
from pm4py_ext.petri.net import EncodedNet
from pm4py_ext.petri.serialization import deserialize_net, serialize_net

# A literal in ProM. In pm4py it is a read variable that no transition writes, and so None.
_NULL = "null"
_PROM_LETTER = re.compile("[0-9A-Z_a-z\xc0-\u1fff\u3040-\u318f\u3400-\u3d2d\u4e00-\u9fff]")
_BOOLEAN_WORD = re.compile("true|false")
# The first character of each sequence that pm4py, ProM or XML would not leave as it is.
_ESCAPED_CHARACTER = re.compile(r"""[."\\\x00-\x1f]|&(?=&)|\|(?=\|)|t(?=rue)|f(?=alse)""")
_NON_XML_CHARACTER = re.compile("[\ud800-\udfff\ufffe\uffff]")
_MAX_JAVA_INTEGER = 2**63 - 1


def name_variables(names: list[Any]) -> dict[Any, str]:
    """A distinct identifier for each name. A name that is a valid one is kept."""
    variables = {name: _build_identifier(name) for name in names}
    used = {name for name in names if variables[name] == name}
    for name in names:
        if variables[name] != name:
            while variables[name] in used:
                variables[name] += "_"
            used.add(variables[name])
    return variables


def find_writers(
    rules: list[Rule], schema: StateSchema, log: EncodedLog
) -> dict[Any, tuple[Label, ...]]:
    """The activities that change each feature of the rules, unless every activity does."""
    columns = {attribute.name: column for column, attribute in enumerate(schema.attributes)}
    writers = {}
    for name, feature in _list_features(rules).items():
        if feature.kind == FeatureKind.COUNT:
            writers[name] = (feature.source,)
        elif feature.is_recorded:
            is_known = ~np.isnan(read_history(schema, log).values[:, columns[feature.source]])
            events = log.starts[:-1] if feature.kind == FeatureKind.CASE else is_known
            writers[name] = tuple(log.activities[code] for code in np.unique(log.codes[events]))
    return writers


def build_data_petri_net(
    encoded: EncodedNet,
    name: str,
    rules: dict[str, tuple[Rule, ...]],
    variables: dict[Any, str],
    writers: dict[Any, tuple[Label, ...]],
) -> MarkedNet:
    """A new net and its markings, with guards from the `rules` of each place."""
    net, im, fm = deserialize_net(serialize_net(encoded, name))
    features: dict[Any, Feature] = {}
    types: dict[str, str] = {}
    for transition in net.transitions:
        labels = find_next_labels([transition], fm)
        places = sorted((a.source for a in transition.in_arcs if is_ordinary_arc(a)), key=str)
        clauses = [[r for r in rules.get(p.name, ()) if r.next_activity in labels] for p in places]
        if clauses := [clause for clause in clauses if clause]:
            read = _list_features([rule for clause in clauses for rule in clause])
            guard = _join_terms("&&", [_format_clause(clause, variables) for clause in clauses])
            read_types = {variables[name]: _get_java_type(read[name]) for name in read}
            if re.search(f"[=!]= {_NULL}", guard):
                read_types[_NULL] = "java.lang.String"
            transition.properties.update(guard=guard, readVariable=sorted(read_types))
            features, types = features | read, types | read_types
    for transition in net.transitions:
        if (label := transition.label) is not None:
            written = [variables[name] for name in features if label in writers.get(name, [label])]
            if written:
                transition.properties["writeVariable"] = sorted(written)
            # PNML has only text labels.
            transition.label = str(label)
    net.properties["variables"] = [{"type": types[name], "name": name} for name in sorted(types)]
    return net, im, fm


def _list_features(rules: list[Rule]) -> dict[Any, Feature]:
    conditions = (condition for rule in rules for condition in rule.conditions)
    return {feature.name: feature for condition in conditions for feature in condition.features}


def _build_identifier(name: Any) -> str:
    text = "".join(
        letter if f"_{letter}".isidentifier() and _PROM_LETTER.match(letter) else "_"
        for letter in unicodedata.normalize("NFKC", str(name))
    )
    text = _BOOLEAN_WORD.sub(lambda word: word[0].upper(), text)
    is_reserved = keyword.iskeyword(text) or text.lower() in ("true", "false", _NULL)
    return f"v_{text}" if is_reserved or text.startswith("__") or not text.isidentifier() else text


def _get_java_type(feature: Feature) -> str:
    if feature.categories and all(isinstance(value, bool) for value in feature.categories):
        return "java.lang.Boolean"
    has_text = any(isinstance(value, str) for value in feature.categories or ())
    return "java.lang.String" if has_text else "java.lang.Double"


def _join_terms(operator: str, terms: list[str]) -> str:
    return terms[0] if len(terms) == 1 else f"({f' {operator} '.join(terms)})"


def _format_clause(rules: list[Rule], variables: dict[Any, str]) -> str:
    """The disjunction of `rules`."""
    # Comparing None raises, which gives False. That is correct unless another rule could hold.
    may_raise = len(rules) == 1
    conjunctions = (
        [_format_condition(condition, variables, may_raise) for condition in rule.conditions]
        for rule in rules
    )
    return _join_terms("||", [_join_terms("&&", terms) for terms in conjunctions])


def _format_condition(condition: Condition, variables: dict[Any, str], may_raise: bool) -> str:
    names = [variables[feature.name] for feature in condition.features]
    # NaN is the only value that differs from itself.
    is_missing = [test for name in names for test in (f"{name} == {_NULL}", f"{name} != {name}")]
    is_known = [test for name in names for test in (f"{name} != {_NULL}", f"{name} == {name}")]
    if isinstance(condition, Range):
        tests = _format_range(condition, names)
        if tests:
            # NaN fails every comparison.
            is_known = [] if may_raise else is_known[::2]
    else:
        tests = _format_membership(condition, names[0])
        is_known = is_known if condition.negated else []
    if tests is None:
        return _join_terms("||", is_missing) if condition.missing else "false"
    if condition.missing:
        return _join_terms("||", [*is_missing, _join_terms("&&", tests or ["true"])])
    return _join_terms("&&", [*is_known, *tests])


def _format_range(condition: Range, names: list[str]) -> list[str] | None:
    """The tests that a known value must pass, or None if no value can."""
    if condition.low >= condition.high:
        return None
    # Neither tool can round a sum, so the bound moves by half the last decimal.
    tolerance = f" + 5e-{SUM_DECIMALS + 1}" * (len(names) > 1)
    return [
        f"{format_sum(names, condition.terms)} {operator} {_format_literal(bound)}{tolerance}"
        for operator, bound in ((">", condition.low), ("<=", condition.high))
        if math.isfinite(bound)
    ]


def _format_membership(condition: Membership, name: str) -> list[str] | None:
    """As `_format_range`."""
    literals = map(_format_literal, condition.categories)
    if condition.negated:
        return [f"{name} != {literal}" for literal in literals]
    tests = [f"{name} == {literal}" for literal in literals]
    return [_join_terms("||", tests)] if tests else None


def _format_literal(value: Label) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        text = _ESCAPED_CHARACTER.sub(lambda match: f"\\{ord(match[0]):03o}", value)
        return '"' + _NON_XML_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + '"'
    if float(value).is_integer() and abs(value) <= _MAX_JAVA_INTEGER:
        return str(int(value))
    sign, digits, exponent = Decimal(repr(float(value))).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
