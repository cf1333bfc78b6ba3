"""A large log from Parquet on workers with 8 GB in all. Run: python -m benchmarks.cluster [EVENTS]

The log repeats one simulated batch of cases under new ids, so pandas on that batch gives the
answers to expect. Every case has its events in two files.
"""

import argparse
import logging
import os
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pm4py
import psutil
from distributed import Client, LocalCluster, SchedulerPlugin

import pm4py_ext as px
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, TIMESTAMP_KEY

WORKER_COUNT, TOTAL_MEMORY = 2, 8 * 10**9
EVENTS_PER_FILE = 1_000_000
SITE = "case:site"


class TaskMonitor(SchedulerPlugin):
    """Counts finished tasks, and kills the worker that finishes task number `stop_after`."""

    name = "monitor"

    def __init__(self, process_ids, stop_after):
        self.process_ids, self.stop_after = process_ids, stop_after
        self.tasks, self.stopped = 0, None

    def transition(self, key, start, finish, *args, worker=None, **details):
        if (start, finish) == ("processing", "memory"):
            self.tasks += 1
            if self.tasks == self.stop_after:
                self.stopped = worker
                psutil.Process(self.process_ids[worker]).kill()


@contextmanager
def monitor_tasks(client, stop_after=None):
    """A `TaskMonitor` on the client's own `LocalCluster`."""
    monitor = TaskMonitor(client.run(os.getpid), stop_after)
    client.cluster.scheduler.add_plugin(monitor)
    try:
        # On a busy machine, the cluster would give a worker up before it had restarted.
        with dask.config.set({"distributed.deploy.lost-worker-timeout": "600s"}):
            yield monitor
    finally:
        client.cluster.scheduler.remove_plugin(monitor.name)


@contextmanager
def track_peak_memory():
    """The most bytes that this process, and all its children together, were seen to hold."""
    peaks, done, client = {"client": 0, "workers": 0}, threading.Event(), psutil.Process()

    def sample_memory():
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                workers = sum(child.memory_info().rss for child in client.children(recursive=True))
                peaks["workers"] = max(peaks["workers"], workers)
            peaks["client"] = max(peaks["client"], client.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        yield peaks
    finally:
        done.set()


def simulate_batch(events):
    """Purchases at four sites, with about this many events."""
    cases = events * 1000 // len(px.simulate_procurement_log(1000))
    batch = px.simulate_procurement_log(cases)[[CASE_ID_KEY, ACTIVITY_KEY, TIMESTAMP_KEY, "amount"]]
    return batch.assign(**{SITE: batch[CASE_ID_KEY].factorize()[0] % 4})


def write_files(batch, events, directory):
    """Each file has the first events of one copy's cases, and the last of the copy before."""
    opening = batch.groupby(CASE_ID_KEY).cumcount() < 2
    halves = batch[opening], batch[~opening]
    copies = -(-events // len(batch))
    for number in range(copies + 1):
        parts = [
            half.assign(**{CASE_ID_KEY: f"{copy:04}-" + half[CASE_ID_KEY]})
            for copy, half in zip((number, number - 1), halves, strict=True)
            if 0 <= copy < copies
        ]
        pd.concat(parts).to_parquet(directory / f"{number:04}.parquet", index=False)
    return copies


def build_calls(small):
    """Calls that turn a log into numbers."""
    model = pm4py.discover_petri_net_inductive(small, noise_threshold=0.2)
    return {
        "fitness_alignments": lambda log: list(px.fitness_alignments(log, *model).values()),
        "block_chart_distance": lambda log: [px.block_chart_distance(log, small)],
        "value_traces": lambda log: px.value_traces(log, small, log).to_numpy(),
        "compare_logs": lambda log: px.compare_logs(log, site_key=SITE).pairs["distance"],
    }


def measure_call(title, client, call, stop_after=None):
    start = time.perf_counter()
    with track_peak_memory() as peaks, monitor_tasks(client, stop_after) as monitor:
        answer = np.asarray(call())
    print(
        f"{title}: {time.perf_counter() - start:.0f} s, workers {peaks['workers'] / 1e9:.1f} GB, "
        f"client {peaks['client'] / 1e9:.1f} GB",
        flush=True,
    )
    return answer, monitor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="?", type=int, default=100_000_000)
    events = parser.parse_args().events
    batch = simulate_batch(min(EVENTS_PER_FILE, events // 8))
    calls = build_calls(px.simulate_procurement_log(100, random_state=1))
    with (
        tempfile.TemporaryDirectory() as directory,
        # By default each worker queues up to 1 GiB for the others, too much for small ones.
        dask.config.set({"distributed.p2p.comm.buffer": "128 MiB"}),
        LocalCluster(
            n_workers=WORKER_COUNT,
            threads_per_worker=1,
            memory_limit=TOTAL_MEMORY // WORKER_COUNT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.WARNING,
            local_directory=directory,
        ) as cluster,
        Client(cluster) as client,
    ):
        (files := Path(directory, "log")).mkdir()
        copies = write_files(batch, events, files)
        log = dd.read_parquet(files)
        cases = copies * batch[CASE_ID_KEY].nunique()
        print(f"{len(log):,} events of {cases:,} cases in {copies + 1} files", flush=True)
        for number, (name, call) in enumerate(calls.items()):
            answer, monitor = measure_call(name, client, partial(call, log))
            expected = np.asarray(call(batch))
            repeats = copies if name == "value_traces" else 1
            np.testing.assert_allclose(np.sort(answer), np.sort(expected).repeat(repeats), 1e-6)
            if number == 0:
                title = f"{name}, with a worker killed midway"
                again, monitor = measure_call(title, client, partial(call, log), monitor.tasks // 2)
                assert monitor.stopped
                np.testing.assert_array_equal(again, answer)
                client.wait_for_workers(WORKER_COUNT, timeout=120)
    print("Every answer equals that of pandas on one batch.")


if __name__ == "__main__":
    main()
