import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pm4py_ext.logs.sequences import compute_starts
from pm4py_ext.prediction.distributions import SuffixDistribution
from pm4py_ext.prediction.suffixes import Suffixes, compute_paired_dls, find_distinct_suffixes
from tests.naive import prediction as naive

LABELS = tuple(range(40))
sequences = st.lists(st.integers(0, 3), min_size=1, max_size=7).map(tuple)


def build_suffixes(listed):
    lengths = np.array([len(sequence) for sequence in listed])
    codes = np.array([code for sequence in listed for code in sequence], dtype=np.int32)
    return Suffixes(codes, compute_starts(lengths)[:-1], lengths)


def find_consensus(weighted):
    members, weights = np.arange(len(weighted)), np.array(list(weighted.values()), dtype=float)
    distribution = SuffixDistribution.from_weights(
        build_suffixes(weighted), 0 * members, members, weights
    )
    best = distribution.minimize_risk(len(LABELS), 1)
    return best.suffixes.to_labels(best.find_modes(), LABELS)[0]


@given(st.lists(st.lists(st.sampled_from([0, 1, 300, 0xD800]), max_size=6), min_size=2, max_size=2))
def test_similarity_is_the_literal_dls(pair):
    left, right = build_suffixes(pair).to_texts(np.arange(2))
    assert compute_paired_dls([left], [right])[0] == pytest.approx(naive.compute_dls(*pair))


def test_a_swapped_pair_is_not_edited_again():
    # The unrestricted Damerau distance would be 2.
    assert compute_paired_dls(["ca", ""], ["abc", ""]).tolist() == [0, 1]


@given(st.lists(sequences, min_size=1, max_size=8))
def test_distinct_suffixes_are_those_written_out(traces):
    whole = build_suffixes(traces)
    suffixes, after = find_distinct_suffixes(compute_starts(whole.lengths), whole.codes, 99)
    expected = [trace[cut + 1 :] for trace in traces for cut in range(len(trace))]
    assert suffixes.to_labels(after, LABELS) == expected
    assert suffixes.to_labels(np.arange(len(suffixes)), LABELS) == sorted(set(expected))
    assert suffixes.match_activities([2])[after].tolist() == [2 in suffix for suffix in expected]


@given(st.dictionaries(sequences, st.integers(1, 9), min_size=1, max_size=6))
def test_the_consensus_is_at_least_as_good_as_the_medoid(weighted):
    medoid = max(naive.compute_expected_dls(member, weighted) for member in weighted)
    assert naive.compute_expected_dls(find_consensus(weighted), weighted) >= medoid - 1e-9


@pytest.mark.parametrize("size", [3, 20, 40, 60])
def test_no_single_edit_improves_the_consensus(size):
    # Each place has labels of its own, in order, so that no swap can pay.
    rng = np.random.default_rng(size)
    drawn = [2 * np.flatnonzero(rng.random(7) < 0.7) for _ in range(size)]
    weighted = {(*(row + (rng.random(len(row)) < 0.3)).tolist(), 14): rng.random() for row in drawn}
    found = find_consensus(weighted)
    rivals = (
        naive.compute_expected_dls(edit, weighted)
        for edit in naive.iterate_single_edits(found, range(15))
    )
    assert max(rivals) == pytest.approx(naive.compute_expected_dls(found, weighted))


def test_the_consensus_need_not_be_a_member():
    assert find_consensus({(9, 2, 3): 1, (1, 8, 3): 1, (1, 2, 7): 1}) == (1, 2, 3)


def test_a_running_case_goes_on_unless_it_is_surely_over():
    assert find_consensus({(): 8, (1,): 2}) == (1,)
    assert find_consensus({(): 19, (1,): 1}) == ()
    assert find_consensus({(): 1}) == ()


def test_many_light_suffixes_outweigh_a_few_heavy_ones():
    light = {(1, 2, 3, 4, 5, 6, a, b): 1 for a in range(10, 40) for b in range(10, 40)}
    heavy = {(0, label): 4 for label in range(40)}
    assert find_consensus(heavy | light)[:6] == (1, 2, 3, 4, 5, 6)
