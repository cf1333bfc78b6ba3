import numpy as np

import pm4py_ext as px
from pm4py_ext.logs.encoding import encode_log
from tests.odd_logs import build_log

TEST = encode_log(build_log(*["abde"] * 99, "acde")).select_cases(np.array([98, 99]))


def test_values(battery):
    def call(log, **keys):
        of_three = (
            px.value_traces,
            px.joint_gain,
            px.acquisition_efficiency,
            px.decompose_trace_values,
            px.descriptor_ceiling,
            px.nonadditivity,
            px.compare_weightings,
        )
        return [
            *(function(log, log, log, **keys) for function in of_three),
            px.attainable_gain(log, log, **keys),
            px.decompose_loss(log, log, **keys),
            px.trace_descriptors(log, **keys),
            px.explain_trace_values(log, None, log, **keys).to_numpy(),
            px.trace_interactions(log, None, log, **keys).head(50),
            px.compare_references(log, None, log, log, **keys).pairs,
            px.bootstrap_gain(log, None, log, resamples=9, **keys),
            px.value_archive(log, log, **keys),
            px.value_archive(log, log, method="shapley", **keys),
            px.sample_shapley_values(log, log, permutations=3, **keys),
        ]

    battery(call)


def test_acquire_traces(battery):
    def call(log, **keys):
        batch = px.acquire_traces(log, None, log, **keys)
        return batch.steps.to_numpy(), len(batch.log), repr(batch)

    battery(call)


def test_sample_log(battery):
    def call(log, **keys):
        sample = px.sample_log(log, **keys)
        return sample.cases, len(sample.log), sample._repr_html_()

    battery(call)


def test_compare_acquisition_rules(battery):
    options = {"rules": ["auto", "ridge", "oracle"], "random_batches": 9}
    battery(
        lambda log, **keys: px.compare_acquisition_rules(log, log, log, TEST, **options, **keys)
    )
