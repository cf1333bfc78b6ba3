"""Suffixes as vectors, which are the regression targets of the trees."""

from dataclasses import replace

import numpy as np

from pm4py_ext.prediction.forest.trees import TARGET_COUNT
from pm4py_ext.prediction.suffixes import Floats, Indices, Suffixes, compute_dls_matrix

_LANDMARK_COUNT, _MAX_INDICATOR_COUNT, _MAX_COMPARED_LENGTH = 100, 64, 128
# The weights of the next label and of the labels to come, relative to a difference of 1 in DLS.
_NEXT_LABEL_WEIGHT, _OCCURRENCE_WEIGHT = 0.15, 0.1
_COVARIANCE_SAMPLE_SIZE, _SUFFIXES_PER_BLOCK = 4000, 10_000


def embed_suffixes(suffixes: Suffixes, indices: Indices, rng: np.random.Generator) -> Floats:
    """A vector for each suffix at `indices`, close to another if one prediction suits both.

    A suffix is described by its DLS to landmark suffixes, so a tree that predicts the vector well
    also predicts the expected DLS of a candidate well.
    """
    landmarks, counts = np.unique(rng.choice(indices, _LANDMARK_COUNT), return_counts=True)
    frequent = np.argsort(-np.bincount(suffixes.codes), kind="stable")[:_MAX_INDICATOR_COUNT]
    occurs = np.column_stack([suffixes.match_activities([code]) for code in frequent])
    truncated = replace(suffixes, lengths=np.minimum(suffixes.lengths, _MAX_COMPARED_LENGTH))
    landmark_texts = truncated.to_texts(landmarks)

    def describe_suffixes(selected: Indices) -> Floats:
        dls = compute_dls_matrix(landmark_texts, truncated.to_texts(selected)).T
        is_next = suffixes.get_codes_at(selected, 0, -1)[:, None] == frequent
        return np.hstack(
            [
                dls * np.sqrt(counts / _LANDMARK_COUNT),
                _NEXT_LABEL_WEIGHT * is_next,
                _OCCURRENCE_WEIGHT * occurs[selected],
            ]
        )

    sample = describe_suffixes(rng.choice(indices, min(4 * len(indices), _COVARIANCE_SAMPLE_SIZE)))
    axes = find_principal_axes(np.cov(sample, rowvar=False), TARGET_COUNT)
    distinct, inverse = np.unique(indices, return_inverse=True)
    blocks = np.array_split(distinct, len(distinct) // _SUFFIXES_PER_BLOCK + 1)
    vectors = np.vstack([describe_suffixes(block) @ axes for block in blocks])
    # Binary fractions add up exactly, so no result depends on the order of a sum.
    return (vectors * 4096).round()[inverse] / 4096


def embed_labels(labels: Indices, rng: np.random.Generator) -> Floats:
    """A vector for each of `labels`: an indicator, or a random projection of one if too long."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    if len(distinct) <= TARGET_COUNT:
        return np.eye(len(distinct))[inverse]
    return rng.choice([-0.25, 0.25], (len(distinct), TARGET_COUNT))[inverse]


def find_principal_axes(covariance: Floats, count: int) -> Floats:
    """The leading eigenvectors as columns, with signs that do not depend on the solver."""
    vectors = np.linalg.eigh(covariance)[1][:, ::-1][:, :count]
    largest = np.abs(vectors).round(9).argmax(axis=0)
    return vectors * np.sign(vectors[largest, np.arange(len(largest))])
