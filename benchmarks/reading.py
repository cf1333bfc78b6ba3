"""`read_log` beside pm4py, pandas and r4pm, in wall-clock and CPU seconds."""

import csv
import gzip
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd
import pm4py
import r4pm

import pm4py_ext as px
from benchmarks.public_data import get_public_path, load_public_log


def measure_call(call, repeat_count):
    """The wall-clock and CPU seconds of the fastest run."""
    runs = []
    for _ in range(repeat_count):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        call()
        runs.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    return min(runs)


def print_row(title, path, peer_name, read_with_peer, repeat_count):
    wall, cpu = measure_call(lambda: px.read_log(path), repeat_count)
    peer_wall, peer_cpu = measure_call(lambda: read_with_peer(str(path)), repeat_count)
    print(
        f"| {title} | {wall:.2f} s | {peer_name} | {peer_wall:.2f} s "
        f"| {peer_wall / wall:.1f} | {peer_cpu / cpu:.1f} |"
    )


def write_csv_files(directory):
    """Yields each file's title and path."""
    path = directory / "log.csv"
    load_public_log("road_traffic").to_csv(path, index=False)
    yield "Road Traffic, CSV", path
    log = load_public_log("bpic2012")
    log.to_csv(path, index=False)
    yield "BPI 2012, CSV", path
    log.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    yield "BPI 2012, quoted CSV", path
    content = gzip.decompress(get_public_path("logs/hospital_billing.csv.gz").read_bytes())
    content = content.replace(b"case_id,activity", b"case:concept:name,concept:name", 1)
    path.write_bytes(content.replace(b"timestamp", b"time:timestamp", 1))
    yield "Hospital Billing, CSV", path


def read_with_pandas(path):
    return pm4py.format_dataframe(pd.read_csv(path))


def read_with_pm4py(path):
    parser = pm4py.util.constants.DEFAULT_XES_PARSER
    return pm4py.read_xes(path, variant=parser, show_progress_bar=False)


def read_with_r4pm(path):
    return r4pm.df.import_xes(path)[0].to_pandas()


def main():
    warnings.simplefilter("ignore")
    print("| File | `read_log` | Peer | Peer's time | Speed-up | Speed-up in CPU time |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for title, path in write_csv_files(Path(directory)):
            print_row(title, path, "pandas", read_with_pandas, 5)
    path = get_public_path("logs/bpic2012.xes.gz")
    print_row("BPI 2012, XES", path, "pm4py", read_with_pm4py, 1)
    print_row("BPI 2012, XES", path, "r4pm", read_with_r4pm, 1)


if __name__ == "__main__":
    main()
