"""The BPI 2012 study of "Marginal Log-Likelihood Increments under Dirichlet-Smoothed Markov
Estimation", with our figures beside the paper's. Run: python -m valuation.study
"""

import argparse
from itertools import product

import pandas as pd
from sklearn.metrics import r2_score

import pm4py_ext as px
from benchmarks.public_data import load_public_log
from pm4py_ext.valuation.rules import build_regressor
from valuation.allocations import allocate_roles, split_periods
from valuation.published import FIGURES

WEIGHTINGS, PERIODS = ("case", "transition"), ("earlier", "later")


def measure_rules(roles):
    """Tables 1 to 3."""
    for weighting, period in product(WEIGHTINGS, PERIODS):
        options = {"weighting": weighting, "activities": roles.vocabulary}
        setting, test = f"{weighting} weighting, {period}", roles.test[period]
        loss = px.decompose_loss(roles.archive, test, **options)
        yield f"Table 2, {setting}", "loss (nats)", loss["loss"]
        yield f"Table 2, {setting}", "entropy (nats)", loss["entropy"]
        yield f"Table 2, {setting}", "ceiling (millinats)", 1000 * loss["ceiling"]

        logs = roles.candidates, roles.archive, roles.calibration["earlier"], test
        options |= {"training": roles.training, "fill": True}
        table = px.compare_acquisition_rules(*logs, **options)
        for rule in ("random", "forest", "ridge", "sequential", "auto", "oracle", "whole-pool"):
            yield f"Table 2, {setting}", f"{rule} (%)", 100 * table["efficiency"][rule]
        by_cases = px.compare_acquisition_rules(*logs, rules="forest", unit="cases", **options)
        for unit, rows in (("transitions", table), ("cases", by_cases)):
            lead = 1000 * rows["gain_over_random"]["forest"]
            yield "Table 1: forest over random (millinats)", f"{setting}, {unit}", lead
        leads = 1000 * table["gain_over_random"].drop("random")
        leads["oracle less sequential"] = leads["oracle"] - leads["sequential"]
        leads["sequential less static"] = leads["sequential"] - leads["static"]
        for rule, lead in leads.items():
            yield f"Table 3: over random (millinats), {setting}", rule, lead


def measure_values(roles):
    """Sections 5, 6 and 9.5, under case weighting."""
    options = {"activities": roles.vocabulary}
    logs = roles.candidates, roles.archive, roles.test["earlier"]
    both = px.compare_weightings(*logs, **options)
    values = both["case"]
    yield "Section 5", "Spearman", values.corr(both["transition"], method="spearman")
    yield "Section 5", "sign changes (%)", 100 * (values * both["transition"] < 0).mean()
    yield "Section 5", "deviation of the term (millinats)", 1000 * both["covariance_term"].std()
    yield "Section 5", "deviation of the value (millinats)", 1000 * values.std()

    labels = px.value_traces(roles.training, roles.archive, roles.calibration["earlier"], **options)
    for rule in ("forest", "ridge"):
        regressor = build_regressor(rule, 0, len(labels))
        regressor.fit(px.trace_descriptors(roles.training), labels)
        predicted = regressor.predict(px.trace_descriptors(roles.candidates))
        yield "Section 6", f"R² of the {rule}", r2_score(values, predicted)
    yield "Section 6", "ceiling on R²", px.descriptor_ceiling(*logs, **options)

    change = px.compare_references(*logs, roles.test["later"], **options)
    yield "Section 9.5", "total variation", change.total_variation
    yield "Section 9.5", "certified pairs", change.pairs["certified"].sum()
    yield "Section 9.5", "reversed pairs (%)", 100 * change.pairs["reversed"].mean()


def measure_interaction(roles):
    """Section 9.4."""
    options = {"activities": roles.vocabulary}
    logs = roles.candidates, roles.archive, roles.calibration["earlier"]
    for rule in ("forest", "ridge", "random"):
        batch = px.acquire_traces(*logs, rule=rule, training=roles.training, fill=True, **options)
        result = px.nonadditivity(batch.log, roles.archive, roles.test["earlier"], **options)
        realised = 100 * result["joint_gain"] / result["sum_of_values"]
        yield "Section 9.4", f"{rule}: gain over sum of values (%)", realised
        if rule == "forest":
            yield "Section 9.4", "forest: nonadditivity (nats)", abs(result["gap"])
            yield "Section 9.4", "forest: bound (nats)", result["bound"]


def measure_split(log, earlier, later):
    yield "Split", "events", len(log)
    yield "Split", "earlier cases", earlier.case_count
    yield "Split", "later cases", later.case_count
    cases = log["case:concept:name"].nunique()
    yield "Split", "purged cases", cases - earlier.case_count - later.case_count
    roles = allocate_roles(earlier, later, 0)
    yield "Split", "labels", len(roles.vocabulary) + 1
    yield "Split", "training cases", roles.training.case_count
    yield "Split", "candidates", roles.candidates.case_count
    for period in PERIODS:
        yield "Split", f"{period} calibration cases", roles.calibration[period].case_count
        yield "Split", f"{period} test cases", roles.test[period].case_count


def print_comparison(measurements):
    measured = pd.DataFrame(measurements, columns=["section", "figure", "value"])
    summary = measured.groupby(["section", "figure"], sort=False)["value"].agg(
        ["median", "min", "max"]
    )
    agreement = []
    for section in sorted(measured["section"].unique(), key=lambda name: (name != "Split", name)):
        print(f"\n{section:<64}{'paper':>8}{'measured':>9}  [min, max]")
        for figure, (median, minimum, maximum) in summary.loc[section].iterrows():
            paper, remark = FIGURES.get(section, {}).get(figure, ""), ""
            digits = len(paper.partition(".")[2]) if paper else 1
            if paper:
                agreement.append(round(minimum, digits) <= float(paper) <= round(maximum, digits))
                remark = "" if agreement[-1] else "  outside our range"
            spread = f"  [{minimum:.{digits}f}, {maximum:.{digits}f}]" if minimum < maximum else ""
            print(f"  {figure:<62}{paper:>8}{median:>9.{digits}f}{spread}{remark}")
    print(f"\n{sum(agreement)} of the paper's {len(agreement)} figures lie within our range.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allocations", type=int, default=10)
    allocations = parser.parse_args().allocations
    log = load_public_log("bpic2012", lifecycle="complete")
    earlier, later = split_periods(log)
    measurements = list(measure_split(log, earlier, later))
    for seed in range(allocations):
        roles = allocate_roles(earlier, later, seed)
        for measure in (measure_rules, measure_values, measure_interaction):
            measurements.extend(measure(roles))
    print_comparison(measurements)


if __name__ == "__main__":
    main()
