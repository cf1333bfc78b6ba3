"""Time and memory for the benchmarks. Peak memory is read from Linux's /proc."""

import ctypes
import multiprocessing
import re
import resource
import time
import tracemalloc
from pathlib import Path
from typing import NamedTuple

import pm4py_ext as px


class Cost(NamedTuple):
    """What a call took. `megabytes` is how far it raised the process's resident memory."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    refused: bool

    def __str__(self):
        figures = f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} s of CPU {self.megabytes:6.0f} MB"
        return figures + "  refused" * self.refused


def measure_best_seconds(call, repeats=3, clock=time.perf_counter):
    """The shortest of several runs, which is the one least disturbed by other work."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        call()
        seconds.append(clock() - start)
    return min(seconds)


def measure_allocated_megabytes(call):
    """The peak of Python's and NumPy's allocations, which is exact even for small calls."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _read_peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure_cost(call):
    """The `Cost` of one call, which may be refused for the size of its input or for its model."""
    # Memory that was freed but kept would hide the call's own. Writing 5 resets the peak.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, refused = _read_peak_megabytes(), False
    start, cpu_seconds = time.perf_counter(), time.process_time()
    try:
        call()
    except (px.LimitError, px.ModelError):
        refused = True
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_seconds
    return Cost(seconds, cpu_seconds, _read_peak_megabytes() - before, refused)


def _measure_capped(sender, prepare, arguments, cpu_seconds, gigabytes):
    call = prepare(*arguments)
    resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + cpu_seconds,) * 2)
    resource.setrlimit(resource.RLIMIT_DATA, (gigabytes * 2**30,) * 2)
    sender.send(measure_cost(call))


def measure_in_new_process(prepare, *arguments, cpu_seconds=600, gigabytes=16):
    """The `Cost` of the call that `prepare(*arguments)` returns, or None if it fails or hits a cap.

    The process starts with pm4py imported, as a user's does, and with nothing of ours.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pm4py"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(
        target=_measure_capped, args=(sender, prepare, arguments, cpu_seconds, gigabytes)
    )
    process.start()
    process.join()
    return receiver.recv() if receiver.poll() else None
