"""The experiments of "Resolution limits for process comparison from event data", with our figures
beside the paper's. Run: python -m conformance.study [PART ...]

The clinics come from simulate_clinic_fleet, which stands in for the paper's Synthea modules.
docs/figures/comparison.md lists the settings that the paper leaves open.
Its screen of 59 logs and its eICU data are not rerun.
"""

import argparse

from conformance import clinic, routes, sweep

PARTS = {
    part.__name__: part
    for part in (
        sweep.run_exact_sweep,
        sweep.run_sampled_sweep,
        sweep.compute_silhouettes,
        clinic.compute_estimabilities,
        clinic.compare_partial_orders,
        clinic.compare_coarser_charts,
        clinic.compare_mined_models,
        clinic.vary_order_weights,
        clinic.compare_jittered_logs,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=3, help="fleets or shuffles for each figure")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")

    print("Our simulator stands in for Synthea.")
    missing = [miner for miner in routes.MINERS if miner not in routes.list_available_miners()]
    print(f"Miners that this pm4py lacks: {', '.join(missing) or 'none'}.")
    for name in options.parts or PARTS:
        print(f"\n{PARTS[name].__doc__:<68}{'paper':<16}ours")
        for figure, paper, ours in PARTS[name](options.repeats):
            print(f"  {figure:<66}{paper:<16}{ours}", flush=True)


if __name__ == "__main__":
    main()
