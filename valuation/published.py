"""The paper's figures, as text so that their precision is kept.

They are medians over its five allocations where it gives one, and else from its first allocation.
"""

_TABLE_2_COLUMNS = (
    "loss (nats)", "entropy (nats)", "ceiling (millinats)", "random (%)", "forest (%)",
    "ridge (%)", "sequential (%)", "oracle (%)", "whole-pool (%)",
)  # fmt: skip
_TABLE_2 = {
    "case weighting, earlier": "0.928 0.698 230 43 61 69 82 86 55",
    "case weighting, later": "0.957 0.753 204 48 54 65 81 85 61",
    "transition weighting, earlier": "1.156 0.991 165 70 30 30 70 79 89",
    "transition weighting, later": "1.168 1.002 166 71 44 47 71 79 90",
}

FIGURES = {
    "Split": {
        "events": "164506",
        "earlier cases": "7097",
        "later cases": "5235",
        "purged cases": "755",
        "labels": "24",
        "training cases": "2129",
        "candidates": "2129",
        "earlier calibration cases": "710",
        "earlier test cases": "710",
        "later calibration cases": "2617",
        "later test cases": "2618",
    },
    "Table 1: forest over random (millinats)": {
        "case weighting, earlier, transitions": "39.6",
        "case weighting, later, transitions": "26.0",
    },
    **{
        f"Table 2, {setting}": dict(zip(_TABLE_2_COLUMNS, row.split(), strict=True))
        for setting, row in _TABLE_2.items()
    },
    "Table 3: over random (millinats), case weighting, earlier": {
        "forest": "39.6",
        "shortest": "39.2",
        "fewest-distinct": "43.2",
        "longest": "-216.0",
        "permuted-labels": "-244.9",
        "oracle less sequential": "9",
        "sequential less static": "36",
    },
    "Table 3: over random (millinats), case weighting, later": {
        "forest": "26.0",
        "shortest": "13.8",
        "fewest-distinct": "0.7",
    },
    "Table 3: over random (millinats), transition weighting, earlier": {"oracle": "14.4"},
    "Table 3: over random (millinats), transition weighting, later": {"oracle": "14.9"},
    "Section 5": {
        "Spearman": "-0.315",
        "sign changes (%)": "33.1",
        "deviation of the term (millinats)": "2.23",
        "deviation of the value (millinats)": "1.59",
    },
    "Section 6": {
        "R² of the forest": "0.870",
        "R² of the ridge": "0.623",
        "ceiling on R²": "0.951",
    },
    "Section 9.4": {
        "forest: gain over sum of values (%)": "6.8",
        "ridge: gain over sum of values (%)": "7.1",
        "random: gain over sum of values (%)": "27.6",
        "forest: nonadditivity (nats)": "2.34",
        "forest: bound (nats)": "80.0",
    },
    "Section 9.5": {
        "total variation": "0.0807",
        "certified pairs": "0",
        "reversed pairs (%)": "18.8",
    },
}
