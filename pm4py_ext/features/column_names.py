"""What a column's name suggests. A check acts on a name only where the data agree with it."""

import re
from collections.abc import Hashable

from pm4py_ext.logs.keys import CASE_PREFIX, Label

_IDENTIFIER_NOUNS = {"id", "key", "no", "nr", "number", "ref", "serial"}
_CODE_NOUNS = {"actor", "code", "id", "postcode", "resource", "user", "zip"}
_XES_ORGANIZATION_KEYS = {"org:group", "org:resource", "org:role"}
_STATUS_NOUNS = {"decision", "outcome", "phase", "resolution", "result", "stage", "state", "status"}
_STATUS_FLAG = re.compile(r"(case)?(is)?(closed|completed?|done|finished|open|resolved)")
_PROGRESS_NAME = re.compile(r"(case|current|final|last|latest)+(phase|stage|state|status)")
_ADVERSE_OUTCOME = re.compile(r"abort|cancel|declin|refus|reject")
_EARLIER_CASE = re.compile(r"earlier|former|initial|original|past|prev(ious)?|prior")
_TYPE_SUFFIXES = {"code", "flag", "id", "label", "name", "text"}
_IRREGULAR_PARTICIPLES = {"lost": "los", "paid": "pa", "sent": "sen", "won": "w"}


def split_words(name: Hashable) -> list[str]:
    """The words of a name, in lower case and without the `case:` prefix."""
    text = str(name).removeprefix(CASE_PREFIX)
    return [word.lower() for word in re.findall(r"[A-Z]{2,}|[A-Z]?[a-z]+", text)]


def suggests_identifier(name: Hashable) -> bool:
    words = split_words(name)
    return words[:1] == ["id"] or (words[-1:] != [] and words[-1] in _IDENTIFIER_NOUNS)


def suggests_code(name: Hashable) -> bool:
    """Whether the head noun is a kind of code: `clerk_id`, but not `lines_of_code`."""
    words = split_words(name)
    is_quantity = not {"of", "per"}.isdisjoint(words)
    return name in _XES_ORGANIZATION_KEYS or not (is_quantity or _CODE_NOUNS.isdisjoint(words[-1:]))


def suggests_status(name: Hashable, is_flag: bool) -> bool:
    """Whether it names this case's status. `is_flag`: the column has at most two values."""
    is_status_flag = is_flag and _STATUS_FLAG.fullmatch("".join(split_words(name))) is not None
    return is_status_flag or _find_head_word(name) in _STATUS_NOUNS


def suggests_progress(name: Hashable) -> bool:
    """Whether it can hardly name anything but the case's own status, as `last_phase` does."""
    return _PROGRESS_NAME.fullmatch("".join(split_words(name))) is not None


def suggests_outcome(name: Hashable, is_flag: bool, activity: Label) -> bool:
    """Whether it says that `activity` has occurred: `is_approved`, but not `needs_approval`."""
    head = _find_head_word(name).removeprefix("is")
    stems = _ADVERSE_OUTCOME.findall(str(name).lower()) if head else []
    if is_flag and (head in _IRREGULAR_PARTICIPLES or head.endswith("ed")):
        stems.append(_IRREGULAR_PARTICIPLES.get(head, head[: max(len(head) - 3, 3)]))
    return any(word.startswith(tuple(stems)) for word in split_words(activity))


def _find_head_word(name: Hashable) -> str:
    """The last word that is not a type suffix, or "" if the name refers to an earlier case."""
    words = [word for word in split_words(name) if word not in _TYPE_SUFFIXES]
    return words[-1] if words and not any(map(_EARLIER_CASE.fullmatch, words)) else ""
