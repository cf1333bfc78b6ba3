"""Time, peak memory and page size of the command, from the file to the page.

Run: python -m benchmarks.report [--baseline CHECKOUT] [FILE ...]. With a checkout of another
version, each log is run with both.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.public_data import get_public_path

FILE_NAMES = [
    "sepsis.xes.gz",
    "bpic2020_international.xes.gz",
    "bpic2011_hospital.xes.gz",
    "bpic2012.xes.gz",
    "hospital_billing.csv.gz",
    "road_traffic.xes.gz",
]


def measure_command(checkout, log_path):
    """Seconds, peak gigabytes and the page's megabytes, with the package in `checkout`."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "report.html")
        command = [sys.executable, "-m", "pm4py_ext", log_path, "--output", output]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        return time.perf_counter() - start, usage.ru_maxrss / 2**20, output.stat().st_size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=FILE_NAMES, metavar="FILE")
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    for name in options.files:
        path = get_public_path(f"logs/{name}")
        seconds, gigabytes, megabytes = measure_command(Path(__file__).parents[1], path)
        line = f"{name:32}{seconds:6.1f} s {gigabytes:5.2f} GB, page {megabytes:4.1f} MB"
        if options.baseline:
            baseline_seconds = measure_command(options.baseline, path)[0]
            line += f", {seconds / baseline_seconds:.2f} of the baseline's {baseline_seconds:.1f} s"
        print(line, flush=True)


if __name__ == "__main__":
    main()
