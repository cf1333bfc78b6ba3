"""Time and peak memory of every public call, on four logs and through three kinds of log.

Run: python -m benchmarks.every_call [--logs ...] [--interfaces ...] [--calls PATTERN] [--first]
"""

import argparse
import re
import subprocess
import sys
import tempfile
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path

import pm4py

import pm4py_ext as px
from benchmarks.public_data import get_public_path, load_public_log, load_public_net
from benchmarks.timing import measure_cost, measure_in_new_process

CASE = "case:concept:name"
NET_OF_LOG = {
    "sepsis": "sepsis-0.2",
    "road_traffic": "road_traffic-0.2",
    "bpic2012": "bpic2012-0.2",
    "bpic2015_1": None,
}
INTERFACES = ("pandas", "EventLog", "Polars")
LOG_ARGUMENTS = {"log", "pool", "archive", "reference", "test", "few"}
#: For each list of arguments, which are attributes of `Inputs`, the calls that take it.
_CALLS_BY_ARGUMENTS = {
    "path": "read_log",
    "": "simulate_clinic_fleet simulate_procurement_log simulate_demo_log",
    "log": """split_log block_chart discover_poset_model screen_concurrency expected_dfg
        estimability dfg_kernel sequentialise stochastic_language linearisation_relations
        score_execution_notions trace_descriptors sample_log estimate_case_status
        discover_bottlenecks discover_change_points discover_petri_net evaluate_petri_nets""",
    "log limit": "explain_outcome",
    "log page": "write_report",
    "log middle": "split_log_at",
    "log net im fm": """conformance_diagnostics_alignments fitness_alignments
        discover_decision_datasets discover_decision_net precision_alignments
        summarize_deviations""",
    "net": "discover_decision_points",
    "pool": "train_suffix_predictor train_time_predictor",
    "pool reference": """block_chart_distance trace_distance earth_movers_distance
        check_linearisation attainable_gain decompose_loss value_archive""",
    "archive reference": "sample_shapley_values",
    "pool archive reference": """value_traces acquire_traces joint_gain acquisition_efficiency
        descriptor_ceiling decompose_trace_values explain_trace_values nonadditivity
        bootstrap_gain compare_weightings""",
    "few archive reference": "trace_interactions",
    "pool archive reference test": "compare_acquisition_rules compare_references",
    "sites": "compare_logs compare_durations",
    "log model": "fit_variant_weights",
    "net im fm log": "convert_to_poset_model",
    "notation": "poset_model",
    "model model_file": "write_model",
    "model_file": "read_model",
    "chart picture": "save_vis_block_chart",
    "comparison picture": "save_vis_comparison",
    "model picture": "save_vis_poset",
    "values picture": "save_vis_trace_values",
    "acquisition picture": "save_vis_acquisition",
    "decision_net picture": "save_vis_decision_net",
    "explanation picture": "save_vis_suffix_explanation",
    "bottlenecks picture": "save_vis_bottlenecks",
    "change_points picture": "save_vis_change_points",
    "deviations picture": "save_vis_deviations",
    "durations picture": "save_vis_duration_comparison",
    "outcome picture": "save_vis_outcome_explanation",
    "time_predictor few": "TimePredictor.predict TimePredictor.explain evaluate_time_prediction",
    "time_predictor few limit": "TimePredictor.predict_overdue",
    "predictor few activity": "SuffixPredictor.predict_outcome",
    "decision_net test": "DecisionNet.predict DecisionNet.evaluate",
    "predictor few": """SuffixPredictor.predict SuffixPredictor.predict_next_activity
        SuffixPredictor.explain evaluate_suffix_prediction""",
}
CALLS = {
    name: arguments.split()
    for arguments, names in _CALLS_BY_ARGUMENTS.items()
    for name in names.split()
}
TRAINING = {
    "discover_decision_net",
    "train_suffix_predictor",
    "train_time_predictor",
    "write_report",
}
TRAINED = {"decision_net", "predictor", "time_predictor", "explanation"}


class Inputs:
    """The arguments of all calls for one log, each made when it is first needed."""

    def __init__(self, name, directory):
        self.name, self.path = name, get_public_path(f"logs/{name}.xes.gz")
        self.picture, self._directory = directory / "picture.png", directory
        self.log = load_public_log(name, "complete" if name == "bpic2012" else None)
        self.middle = self.log["time:timestamp"].median()
        self.page, self.activity = directory / "report.html", self.log["concept:name"].iloc[-1]
        times = self.log.groupby(CASE)["time:timestamp"]
        self.limit = (times.max() - times.min()).quantile(0.8)
        parts = px.split_log(self.log, (0.05, 0.55, 0.2, 0.2))
        self.archive, self.pool, self.reference, self.test = parts
        self.few = self.test[self.test[CASE].isin(self.test[CASE].unique()[:200])]

    @cached_property
    def _net(self):
        if NET_OF_LOG[self.name]:
            return load_public_net(NET_OF_LOG[self.name])
        common = self.log["concept:name"].value_counts().index[:40]
        log = self.archive[self.archive["concept:name"].isin(common)]
        return pm4py.discover_petri_net_inductive(log, noise_threshold=0.2)

    @cached_property
    def _traces(self):
        return {t.attributes["concept:name"]: t for t in pm4py.convert_to_event_log(self.log)}

    @cached_property
    def model_file(self):
        px.write_model(self.model, self._directory / "model")
        return self._directory / "model"

    net = property(lambda self: self._net[0])
    im = property(lambda self: self._net[1])
    fm = property(lambda self: self._net[2])
    model = cached_property(lambda self: px.discover_poset_model(self.log))
    notation = cached_property(lambda self: self.model.to_dict())
    chart = cached_property(lambda self: px.block_chart(self.log))
    comparison = cached_property(lambda self: px.compare_logs(self.get_argument("sites", "pandas")))
    values = cached_property(lambda s: px.value_traces(s.pool, s.archive, s.reference))
    acquisition = cached_property(lambda s: px.acquire_traces(s.pool, s.archive, s.reference))
    predictor = cached_property(lambda self: px.train_suffix_predictor(self.archive))
    time_predictor = cached_property(lambda self: px.train_time_predictor(self.archive))
    bottlenecks = cached_property(lambda self: px.discover_bottlenecks(self.log))
    change_points = cached_property(lambda self: px.discover_change_points(self.log))
    deviations = cached_property(lambda self: px.summarize_deviations(self.log, *self._net))
    durations = cached_property(
        lambda self: px.compare_durations(self.get_argument("sites", "pandas"))
    )
    outcome = cached_property(lambda self: px.explain_outcome(self.log, self.limit))
    decision_net = property(lambda self: self.predictor.decision_net)
    explanation = cached_property(lambda self: self.predictor.explain(self.few.head(2)))

    def get_argument(self, argument, interface):
        if argument == "sites":
            return {
                site: self.get_argument(site, interface) for site in ("pool", "reference", "test")
            }
        value = getattr(self, argument)
        if argument not in LOG_ARGUMENTS or interface == "pandas":
            return value
        if interface == "Polars":
            import polars

            return polars.from_pandas(value)
        traces = [self._traces[case] for case in value[CASE].unique()]
        return pm4py.objects.log.obj.EventLog(traces)


def run_call(name, arguments):
    function = attrgetter(name)(px)
    if name == "convert_to_poset_model":
        return function(*arguments[:-1], log=arguments[-1])
    result = function(*arguments)
    # A comparison does its work when it is first looked at.
    return repr(result) if name == "compare_logs" else result


def prepare_call(name, arguments):
    return partial(run_call, name, arguments)


def list_uncovered_names():
    """Public functions that are not timed. Saving a picture stands for drawing and viewing it."""
    functions = {name for name in px.__all__ if name.islower()}
    return sorted({re.sub("^(draw|view)_", "save_vis_", name) for name in functions} - set(CALLS))


def measure_import_seconds():
    code = "import pm4py, time; t = time.perf_counter(); import pm4py_ext; "
    code += "print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]).split()[-1])


def time_calls(inputs, interface, names, first):
    for name in names:
        if interface != "pandas" and not {*LOG_ARGUMENTS, "sites"} & set(CALLS[name]):
            continue
        arguments = [inputs.get_argument(argument, interface) for argument in CALLS[name]]
        if first:
            cost = measure_in_new_process(prepare_call, name, arguments)
        else:
            cost = measure_cost(prepare_call(name, arguments))
        print(f"{inputs.name:13}{interface:9}{name:35}{cost or 'failed'}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=NET_OF_LOG, default=list(NET_OF_LOG))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--calls", default="", metavar="PATTERN", help="a regular expression")
    parser.add_argument("--first", action="store_true", help="make each call in a new process")
    parser.add_argument("--no-training", action="store_true", help="skip what trains a model")
    options = parser.parse_args()
    if list_uncovered_names():
        raise SystemExit(f"Add these to CALLS: {list_uncovered_names()}")
    names = [name for name in CALLS if re.search(options.calls, name)]
    if options.no_training:
        names = [name for name in names if name not in TRAINING and not TRAINED & set(CALLS[name])]
    if options.first:
        print(f"import pm4py_ext, after pm4py: {measure_import_seconds():.3f} s")
    for log in options.logs:
        with tempfile.TemporaryDirectory() as directory:
            inputs = Inputs(log, Path(directory))
            for interface in options.interfaces:
                time_calls(inputs, interface, names, options.first)


if __name__ == "__main__":
    main()
