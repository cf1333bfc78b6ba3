"""Why the paper's guidance fails on Sepsis. Run: python -m discovery.suffix_mask OUTPUT_DIRECTORY

The paper's mask differs from ours in two ways: it selects one decision, and that decision weights
every label. This switches each separately, on the FS-LSTM that suffix_grid saves in the directory.
"""

import argparse
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import pm4py_ext as px
from discovery.suffix_grid import NOISE_THRESHOLDS, load_predictor, load_split, replace_guide
from pm4py_ext.logs.encoding import encode_log
from pm4py_ext.prediction.guidance import Guide
from pm4py_ext.prediction.prefixes import read_prefixes


@dataclass(frozen=True, eq=False)
class SwitchedGuide(Guide):
    selects_one_decision: bool = False
    masks_all_labels: bool = False


def switch_guide(guide, selects_one_decision, masks_all_labels):
    fields = guide.lazy_net, guide.schema, guide.mask, guide.seed
    return SwitchedGuide(*fields, selects_one_decision, masks_all_labels)


def compute_parallel_share(guide, test):
    """Of the steps that the paper labels, the share whose next event is of a parallel branch."""
    prefixes = guide.add_net_history(read_prefixes(encode_log(test), guide.schema))
    prefixes = prefixes.select_rows(~prefixes.is_whole_case)
    labels = prefixes.history.activities[prefixes.events + 1]
    states = switch_guide(guide, True, False).start_states(prefixes)
    is_enabled = guide.relation.find_enabled_labels(states.markings)[np.arange(len(labels)), labels]
    is_parallel = [
        is_enabled[own.rows] & ~own.is_governed[np.arange(len(own.rows)), labels[own.rows]]
        for own in states.iterate_open_decisions()
    ]
    return np.concatenate(is_parallel).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument(
        "--logs", nargs="*", choices=NOISE_THRESHOLDS, default=["helpdesk", "sepsis"]
    )
    arguments, table = parser.parse_args(), {}
    for name in arguments.logs:
        predictor = load_predictor(arguments.output_directory, name, "fs-lstm", "none")
        guide, test = predictor.decoder.guide, load_split(name)[2]
        column = table[name] = {
            "next event in another branch": compute_parallel_share(guide, test),
            "DLS, no guidance": px.evaluate_suffix_prediction(predictor, test, guidance=0).dls,
        }
        for selects_one, masks_all in product((True, False), repeat=2):
            switched = replace_guide(predictor, switch_guide(guide, selects_one, masks_all))
            decisions = "one decision" if selects_one else "all decisions"
            labels = "all labels" if masks_all else "governed labels"
            scores = px.evaluate_suffix_prediction(switched, test, guidance=2)
            column[f"DLS, {decisions} on {labels}"] = scores.dls
    print(pd.DataFrame(table).round(3).to_string())


if __name__ == "__main__":
    main()
