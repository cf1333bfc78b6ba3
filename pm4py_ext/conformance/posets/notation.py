"""Reading the notation: `a;(b*c)`, `"any label"`, and `{a, b, c, d | 1<3, 2<3, 2<4}`."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from pm4py_ext.conformance.posets.decomposition import build_poset
from pm4py_ext.conformance.posets.poset import (
    EMPTY,
    INTEGER,
    Poset,
    compose_parallel,
    compose_series,
    create_leaf,
)
from pm4py_ext.errors import LimitError, ModelError

MAX_DEPTH = 200

_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<bare>[^\s;*⊗(){}|,+<>"'][^\n;*⊗(){}|,+<>"]*)
    | (?P<empty>\(\s*\))
    | (?P<order>\|[^{}]*\})
    | \S""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(["'\\n])""")
_PAIR = re.compile(r"\s*([0-9]{1,9})\s*<\s*([0-9]{1,9})\s*")
_MAX_DISPLAYED_LENGTH = 60


@dataclass
class _Bracket:
    """What has been read since an opening bracket, from the loosest operator to the tightest."""

    opening: str
    listed: list[Poset] = field(default_factory=list)
    steps: list[Poset] = field(default_factory=list)
    branches: list[Poset] = field(default_factory=list)

    def end_step(self) -> None:
        self.steps.append(
            compose_parallel(self.branches) if len(self.branches) > 1 else self.branches[0]
        )
        self.branches = []

    def end_item(self) -> list[Poset]:
        self.end_step()
        self.listed.append(compose_series(self.steps))
        self.steps = []
        return self.listed


def parse_poset(text: str, max_depth: int = MAX_DEPTH) -> Poset:
    """The poset that `text` denotes. `*` binds more tightly than `;`."""
    brackets = [_Bracket("")]
    expects_operand = True
    for match in _TOKEN.finditer(text):
        token, inner = match.group(), brackets[-1]
        if expects_operand and token in ("(", "{"):
            if len(brackets) > max_depth:
                raise LimitError(
                    f"The poset {format_abridged(text)} nests brackets more than {max_depth} deep. "
                    "Raise max_depth."
                )
            brackets.append(_Bracket(token))
        elif expects_operand:
            inner.branches.append(_parse_operand(match))
            expects_operand = False
        elif token in ("*", "⊗", ";") or (token, inner.opening) == (",", "{"):
            if token == ";":
                inner.end_step()
            elif token == ",":
                inner.end_item()
            expects_operand = True
        elif (token, inner.opening) == (")", "("):
            brackets.pop()
            brackets[-1].branches += inner.end_item()
        elif match.lastgroup == "order" and inner.opening == "{":
            brackets.pop()
            parts = inner.end_item()
            brackets[-1].branches.append(build_poset(parts, _parse_pairs(match, len(parts))))
        else:
            raise _build_syntax_error(text, match.start(), "';' or '*'")
    if expects_operand or len(brackets) > 1:
        raise _build_syntax_error(
            text, len(text), "an activity" if expects_operand else "a closing bracket"
        )
    return brackets[0].end_item()[0]


def format_abridged(text: object) -> str:
    """A poset or trace for an error message."""
    whole = str(text)
    return repr(
        whole if len(whole) <= _MAX_DISPLAYED_LENGTH else whole[:_MAX_DISPLAYED_LENGTH] + "…"
    )


def _parse_operand(match: re.Match[str]) -> Poset:
    if match.lastgroup in ("quoted", "bare"):
        return _parse_label(match.group().strip(), match.lastgroup)
    if match.lastgroup == "empty":
        return EMPTY
    raise _build_syntax_error(match.string, match.start(), "an activity")


# A model repeats few names many times, and its variants can share one event for each.
@lru_cache(maxsize=4096)
def _parse_label(token: str, form: str) -> Poset:
    if form == "quoted":
        return create_leaf(_ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), token[1:-1]))
    return create_leaf(int(token) if INTEGER.fullmatch(token) else token)


def _parse_pairs(match: re.Match[str], part_count: int) -> list[tuple[int, int]]:
    listed = match.group()[1:-1]
    pairs = []
    for item in listed.split(",") if listed.strip() else ():
        pair = _PAIR.fullmatch(item)
        if not pair or not all(1 <= int(number) <= part_count for number in pair.groups()):
            expected = f"pairs such as 1<2, of numbers from 1 to {part_count},"
            raise _build_syntax_error(match.string, match.start() + 1, expected)
        pairs.append((int(pair[1]) - 1, int(pair[2]) - 1))
    return pairs


def _build_syntax_error(text: str, position: int, expected: str) -> ModelError:
    found = format_abridged(text[position:]) if position < len(text) else "the end"
    return ModelError(
        f"Cannot read the poset {format_abridged(text)}: expected {expected} at character "
        f"{position + 1}, found {found}. Write ';' for sequence and '*' for parallel, put quotes "
        "around labels with other signs, and give alternatives as separate variants."
    )
