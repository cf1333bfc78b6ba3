"""Which purchase cases are worth adding to a small archive? Run: python -m valuation.example"""

import pm4py_ext as px

CASE = "case:concept:name"


def main():
    log = px.simulate_procurement_log(2000)
    archive, candidates, reference, test = px.split_log(log, (0.005, 0.595, 0.2, 0.2))

    print("The archive's loss, and the part that more data could remove:")
    print(px.decompose_loss(archive, reference).to_string())

    values = px.value_traces(candidates, archive, reference)
    best = values.idxmax()
    print(f"\n{(values < 0).mean():.0%} of the candidates would do harm. The best is {best}:")
    reasons = px.explain_trace_values(candidates[candidates[CASE] == best], archive, reference)
    print(reasons.drop(columns=CASE).head(3).to_string(index=False))

    batch = px.acquire_traces(candidates, archive, reference, share=0.05)
    print(f"\n{batch}\n\nOn cases that the rule has not seen:")
    print(px.bootstrap_gain(batch.log, archive, test).round(4))

    rules = ["auto", "sequential", "static", "shortest", "random", "oracle"]
    table = px.compare_acquisition_rules(
        candidates, archive, reference, test, rules=rules, share=0.05
    )
    print(f"\n{table.round(4).to_string()}\n\n{px.sample_log(log, 0.1)}")


if __name__ == "__main__":
    main()
