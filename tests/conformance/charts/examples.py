"""Models for the tests of charts and comparisons."""

from hypothesis import strategies as st

import pm4py_ext as px


def build_clinic(**middles):
    return px.poset_model({f"a;w;{middle};(g*h);z": weight for middle, weight in middles.items()})


CLINICS = {
    "C1": build_clinic(b=0.5, c=0.5),
    "C2": build_clinic(b=0.9, c=0.1),
    "C3": build_clinic(**{"(b*c)": 1}),
    "C4": build_clinic(**{"b;c": 0.5, "c;b": 0.5}),
}
TOGETHER = px.poset_model("a;(b*c)")
IN_TURN = px.poset_model({"a;b;c": 0.5, "a;c;b": 0.5})

words = st.lists(st.sampled_from(["a", "b", "c", "a*b"]), min_size=1, max_size=5).map(tuple)
#: Dicts from block word to count. Small counts make equal laws, and so merged states, common.
counted_words = st.dictionaries(words, st.integers(1, 3), min_size=1, max_size=5)
memories = st.sampled_from([1, 2, 3, "faithful"])


def build_model(counts):
    total = sum(counts.values())
    return px.poset_model(
        {";".join(f"({block})" for block in word): n / total for word, n in counts.items()}
    )
