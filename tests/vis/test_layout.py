from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pm4py_ext.vis._layout import compute_layered_layout

sizes = st.lists(st.tuples(st.floats(5, 150), st.floats(5, 40)), min_size=8, max_size=8)
edges = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=16)


@given(sizes, edges)
def test_boxes_are_apart_and_edges_join_them_without_hitting_one(sizes, edges):
    layout = compute_layered_layout(sizes, edges, roots=[0])
    halves = np.array(sizes) / 2
    assert (layout.centres - halves >= 0).all()
    assert (layout.centres + halves <= (layout.width, layout.height)).all()
    for a, b in combinations(range(8), 2):
        assert (abs(layout.centres[a] - layout.centres[b]) >= halves[a] + halves[b]).any()
    for (source, target), route in zip(edges, layout.routes, strict=True):
        for node, end in [(source, route[0]), (target, route[-1])]:
            assert (abs(end - layout.centres[node]) <= halves[node] + 2).all()
        assert not (abs(route[:, None] - layout.centres) < halves - 1e-6).all(axis=2).any()


@given(sizes, edges)
def test_the_edges_of_an_acyclic_graph_point_down(sizes, edges):
    edges = [(a, b) for a, b in edges if a < b]
    y = compute_layered_layout(sizes, edges).centres[:, 1]
    assert all(y[a] < y[b] for a, b in edges)
