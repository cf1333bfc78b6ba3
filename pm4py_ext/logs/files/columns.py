"""Finding the header of a table, and which columns hold the case, activity and time."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import pandas as pd

from pm4py_ext.errors import LogError
from pm4py_ext.logs import keys
from pm4py_ext.logs.encoding import varies_within_cases
from pm4py_ext.logs.timestamps import MISSING_PATTERN, has_dates, match_pattern, sample_values

#: From pm4py's column name for a role to the file's columns that have this role.
Roles: TypeAlias = dict[str, list[str]]

HEADER_SEARCH_ROWS = 50
ROLE_OPTIONS = {
    keys.CASE_ID_KEY: "case_id_key",
    keys.ACTIVITY_KEY: "activity_key",
    keys.TIMESTAMP_KEY: "timestamp_key",
    keys.START_TIMESTAMP_KEY: "start_timestamp_key",
    keys.LIFECYCLE_KEY: "lifecycle_key",
}
# These patterns match names in lower case, without spaces and punctuation.
_TIME = "(timestamp|datetime|time|date|zeit|datum|(?<=ed)(at|on))"
TIME_ROLES = {
    keys.TIMESTAMP_KEY: "(event|activity|complete|completed|completion|end|ended|finish|finished)?",
    keys.START_TIMESTAMP_KEY: "(start|started|begin)",
}
_CLOCK = r"(?i)\d\d?:\d\d[\d:., ]*([AP]M)?"
_USUAL_NAMES = {
    keys.CASE_ID_KEY: "(case|trace|fall|processinstance)(id|key|name|number|no|nr|identifier)?",
    keys.ACTIVITY_KEY: "(activity|task|aktivität)(name|label|id|en|de)?|event(name)?|action",
    keys.TIMESTAMP_KEY: f"{TIME_ROLES[keys.TIMESTAMP_KEY]}{_TIME}|zeitstempel|end|ende|complete",
    keys.START_TIMESTAMP_KEY: f"{TIME_ROLES[keys.START_TIMESTAMP_KEY]}{_TIME}?",
    keys.LIFECYCLE_KEY: "lifecycle(id|transition)?",
    keys.RESOURCE_KEY: "res?source(id)?",
}


def match_columns(names: Sequence[str], expected: str) -> list[str]:
    """The column of this name, or else those that differ only in case and punctuation."""
    if expected in names:
        return [expected]
    return [name for name in names if _normalize_name(name) == _normalize_name(expected) != ""]


@lru_cache(2**12)
def _normalize_name(name: str) -> str:
    return re.sub(r" \(column \d+\)$|[\W_]", "", str(name).casefold())


def _filter_names(names: Sequence[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, _normalize_name(name))]


def _find_candidates(names: Sequence[str], role: str) -> list[str]:
    return _filter_names(names, _normalize_name(role)) or _filter_names(names, _USUAL_NAMES[role])


def find_header(rows: Sequence[Sequence[object]], chosen: Roles) -> tuple[int, list[str]]:
    """The index of the first row that names most key columns, and its names made distinct."""
    scores, top = [], [[str(cell or "") for cell in row] for row in rows[:HEADER_SEARCH_ROWS]]
    for row in top:
        cells = list(filter(None, row))
        count = sum(any(match_columns(cells, names[0])) for names in chosen.values())
        count += sum(any(_find_candidates(cells, x)) for x in ROLE_OPTIONS.keys() - chosen)
        # A single match may as well be a value, or part of a title.
        scores.append((count if count > 1 else 0, len(cells)))
    if not any(cell_count for _, cell_count in scores):
        raise LogError("The file is empty. Export it again.")
    index, names = scores.index(max(scores)), [""]
    for position, name in enumerate(top[index], 1):
        names.append(f"{name} (column {position})".strip() if name in names else name)
    return index, names[1:]


def find_label_roles(names: Sequence[str], chosen: Roles, guess: bool = True) -> Roles:
    """The `chosen` roles and all others but the times. Only `guess` admits nonstandard names."""
    roles: Roles = {role: [] for role in chosen}
    for role, name in [(key, name) for key in chosen for name in chosen[key]]:
        if len(found := match_columns(names, name)) != 1:
            raise build_role_error(role, found or names, f"The file has no column {name!r}")
        roles[role] += found
    unused = [name for name in names if not any(name in found for found in roles.values())]
    for role in [role for role in _USUAL_NAMES if role not in roles]:
        is_guessed = guess and role not in TIME_ROLES
        found = _find_candidates(unused, role) if is_guessed else [x for x in unused if x == role]
        if len(found) == 1:
            roles[role] = found
        elif role in (keys.CASE_ID_KEY, keys.ACTIVITY_KEY):
            raise build_role_error(role, found or names)
    return roles


def find_time_roles(table: pd.DataFrame, cases: np.ndarray, roles: Roles, guess: bool) -> Roles:
    """`roles` with the time columns. A date that is constant within each case is an attribute."""
    unused = [name for name in table if not any(name in found for found in roles.values())]
    roles, named = dict(roles), {}
    for role in [role for role in TIME_ROLES if guess and role not in roles]:
        clocks = _filter_names(unused, TIME_ROLES[role] + "(time|hour|zeit|uhrzeit)")
        clocks = [name for name in clocks if not has_dates(table[name])]
        found = _find_candidates(unused, role)
        found = [name for name in found if name not in clocks] or found
        if len(found) == 1 and _has_only_days(table[found[0]]):
            if len(clocks) == 1:
                roles[role] = found + clocks
                continue
            clocks = [x for x in unused if match_pattern(sample_values(table[x]), _CLOCK).any()]
            if clocks and role == keys.TIMESTAMP_KEY:
                raise build_role_error(role, [*found, *([*found, clock] for clock in clocks)])
        named[role] = found
        roles[role] = [x for x in found if x == role or not _is_case_date(cases, table[x], False)]
        if len(roles[role]) > 1:
            raise build_role_error(role, roles[role])
    if not roles.get(keys.TIMESTAMP_KEY):
        dated = [x for x in unused if not x.startswith(keys.CASE_PREFIX) and has_dates(table[x])]
        varying = [name for name in dated if not _is_case_date(cases, table[name], True)]
        found = roles.pop(keys.START_TIMESTAMP_KEY, []) or named.get(keys.TIMESTAMP_KEY, [])[:1]
        found = _filter_names(varying if guess else [], f"created{_TIME}?")[:1] or found
        if set(varying) - set(found):
            cause = "No column is clearly the time; timestamp_key=False orders the events by row"
            raise build_role_error(keys.TIMESTAMP_KEY, list(dict.fromkeys(varying + found)), cause)
        roles[keys.TIMESTAMP_KEY] = found
    return {role: found for role, found in roles.items() if found}


def _is_case_date(cases: np.ndarray, column: pd.Series, dropna: bool) -> bool:
    if dropna and column.dtype.kind != "M":
        column = column.mask(match_pattern(column.astype(str), MISSING_PATTERN))
    return has_dates(column) and not varies_within_cases(cases, column, dropna=dropna)


def _has_only_days(column: pd.Series) -> bool:
    has_clock = match_pattern(sample_values(column), ".*([1-9]0?:|:0?[1-9]).*")
    return has_dates(column) and not has_clock.any()


def build_role_error(role: str, candidates: Sequence[object], cause: str = "") -> LogError:
    option = ROLE_OPTIONS[role]
    cause = cause or f"The column names do not identify the {option.removesuffix('_key')}"
    return LogError(f"{cause}. Pass one of {', '.join(map(repr, candidates))} as {option}.")
