import pandas as pd
import pytest
from matplotlib import pyplot
from pytest import approx

import pm4py_ext as px
from tests.valuation.examples import build_frames, simulate_traces

LOGS = build_frames(simulate_traces(100, 1), simulate_traces(4, 2), simulate_traces(40, 3))


@pytest.mark.parametrize("values", [[-0.2, -1e-9, 0, 0.5], [0.0], [0.1] * 500 + [-3]])
def test_histogram_counts_harmful_cases_left_of_zero(values):
    bars = px.draw_trace_values(pd.Series(values)).axes[0].patches
    assert sum(bar.get_height() for bar in bars) == len(values)
    assert sum(bar.get_height() for bar in bars if bar.get_x() < 0) == sum(v < 0 for v in values)


@pytest.mark.parametrize("budget", [0, 100])
def test_curve_ends_at_the_batch_under_the_ceiling(budget):
    batch = px.acquire_traces(*LOGS, budget=budget)
    chosen, _, ceiling = px.draw_acquisition(batch).axes[0].lines
    assert chosen.get_xydata()[-1] == approx([batch.spent, 1000 * batch.gain])
    assert ceiling.get_ydata()[0] == approx(1000 * batch.ceiling)


def test_saving_and_viewing(tmp_path, monkeypatch):
    values, sample = px.value_traces(*LOGS), px.sample_log(LOGS[0])
    px.save_vis_trace_values(values, tmp_path / "values.png")
    px.save_vis_acquisition(sample, tmp_path / "gain.svg")
    assert (tmp_path / "values.png").read_bytes().startswith(b"\x89PNG")
    assert "10 cases" in (tmp_path / "gain.svg").read_text()
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf().axes[0].get_xlabel()))
    px.view_trace_values(values)
    px.view_acquisition(sample)
    assert shown == ["Fall in log loss (millinats)", "Spent (cases)"]


@pytest.mark.parametrize("invalid", [LOGS[0], pd.Series(dtype=float), pd.Series([float("nan")])])
def test_other_types_are_refused(invalid):
    for draw in (px.draw_trace_values, px.draw_acquisition):
        with pytest.raises(px.InputError):
            draw(invalid)
