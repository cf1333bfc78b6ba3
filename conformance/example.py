"""Do twenty clinics run one process? Run: python -m conformance.example"""

import pm4py_ext as px


def main():
    fleet = px.simulate_clinic_fleet()
    print(f"{px.screen_concurrency(fleet)}\n")
    print(px.compare_logs(fleet, site_key="case:site"))

    print("\nThe same fleet, read as sequences:")
    flat = px.compare_logs(fleet, site_key="case:site", concurrency="none")
    print(*flat.findings[1:3], sep="\n")

    print("\nNo log of sequences could tell the last two groups apart:")
    together = px.poset_model("a;w;(b*c);(g*h);z")
    in_turn = px.poset_model({"a;w;b;c;(g*h);z": 0.5, "a;w;c;b;(g*h);z": 0.5})
    print(px.check_linearisation(together, in_turn))
    print(f"Trace distance: {px.trace_distance(together, in_turn):.3f}")
    print(f"Block chart distance: {px.block_chart_distance(together, in_turn):.3f}")


if __name__ == "__main__":
    main()
