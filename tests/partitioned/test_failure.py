import pandas as pd

import pm4py_ext as px
from benchmarks.cluster import monitor_tasks
from tests.partitioned.examples import build_both_frames, scramble_log


def test_a_worker_that_stops_midway_changes_nothing(cluster):
    spread, frame = build_both_frames(scramble_log(px.simulate_clinic_fleet(1, 50)), parts=6)

    def compare_sites(log):
        return px.compare_logs(log, site_key="case:site", permutations=0).sites

    with monitor_tasks(cluster) as whole:
        compare_sites(spread)
    with monitor_tasks(cluster, stop_after=whole.tasks // 4) as interrupted:
        actual = compare_sites(spread)
    cluster.wait_for_workers(2, timeout=120)
    assert interrupted.stopped not in {None, *cluster.nthreads()}
    pd.testing.assert_frame_equal(actual, compare_sites(frame), check_exact=True)
