"""pm4py's Inductive Miner, with the same result in every process."""

from collections import Counter
from typing import Any

from pm4py_ext.discovery.nets.structure import Net, decode_transitions
from pm4py_ext.logs.sequences import Variants
from pm4py_ext.petri.net import encode_net


def mine_inductive_net(variants: Variants, noise_threshold: float) -> Net:
    from pm4py.algo.discovery.inductive.dtypes.im_ds import IMDataStructureUVCL
    from pm4py.algo.discovery.inductive.variants.im import IMUVCL
    from pm4py.algo.discovery.inductive.variants.imf import IMFUVCL
    from pm4py.objects.conversion.process_tree.variants import to_petri_net
    from pm4py.objects.process_tree.utils.generic import fold, tree_sort

    # The miner iterates over sets of labels. Those of integers keep their order between runs.
    counts = Counter(dict(zip(variants.as_tuples(), variants.counts.tolist(), strict=True)))
    parameters = {"noise_threshold": noise_threshold, "multiprocessing": False}
    miner = (IMFUVCL if noise_threshold else IMUVCL)(parameters)
    tree = miner.apply(IMDataStructureUVCL(counts), parameters)
    _convert_labels_to_text(tree)
    tree = fold(tree)
    tree_sort(tree)
    return decode_transitions(encode_net(*to_petri_net.apply(tree)))


def _convert_labels_to_text(tree: Any) -> None:
    """pm4py's tree utilities need text labels."""
    if tree.label is not None:
        tree.label = str(tree.label)
    for child in tree.children:
        _convert_labels_to_text(child)
