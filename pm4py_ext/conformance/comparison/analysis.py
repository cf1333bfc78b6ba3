"""The tests and tables of one comparison, computed on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext.conformance.charts.angles import DistanceOptions
from pm4py_ext.conformance.charts.states import StateSpace, find_states
from pm4py_ext.conformance.comparison.calculator import DistanceCalculator
from pm4py_ext.conformance.comparison.cases import SiteOptions
from pm4py_ext.conformance.comparison.permutation_tests import PairStatistics, run_permutation_tests
from pm4py_ext.conformance.comparison.reading import Sites
from pm4py_ext.conformance.comparison.samples import Sample, SamplePair, build_samples
from pm4py_ext.errors import OptionError
from pm4py_ext.stats.multiplicity import SIGNIFICANCE_LEVEL, TIE_TOLERANCE

# In steps read. Below this, NumPy takes less time than loading the kernel.
_MAX_UNCOMPILED_COST, _PAIR_COST = 10_000_000, 2000
_CLUSTER_SIGNIFICANCE = 0.01
_MAX_STEP_PERMUTATION_COUNT, _MAX_PERIOD_PERMUTATION_COUNT = 199, 99
# Each test has a random stream of its own, so results do not depend on the order of access.
_SITE_STREAM, _DRIFT_STREAM, _PERIOD_STREAM, _STEP_STREAM = range(4)


@dataclass(frozen=True, eq=False)
class SiteAnalysis:
    sites: Sites
    site_options: SiteOptions
    distance_options: DistanceOptions
    permutations: int
    random_state: int
    show_progress_bar: bool | None

    @cached_property
    def space(self) -> StateSpace:
        return find_states(self.sites.words, self.distance_options.memory)

    @cached_property
    def pair_indices(self) -> tuple[NDArray[np.intp], ...]:
        """The first and the second site of each pair, in the order of `between_sites`."""
        return np.triu_indices(len(self.sites.names), 1)

    @cached_property
    def compared_counts(self) -> NDArray[np.float64]:
        """By site: the number of cases in its own window, or NaN for a model."""
        windows = enumerate(self.sites.plan.window_indices)
        sizes = [self._samples[window][site].size for site, window in windows]
        return np.where(self.sites.is_log, sizes, np.nan)

    @cached_property
    def between_sites(self) -> PairStatistics:
        """Each site against each other."""
        rng, samples = self._create_generator(_SITE_STREAM), self._samples
        if self.permutations:
            samples = [[sample.draw_halves(rng) for sample in own] for own in samples]
        pairs = self._list_pairs(samples, *self.pair_indices)
        return self._run_tests(pairs, self.permutations, rng, self.show_progress_bar)

    @cached_property
    def within_sites(self) -> PairStatistics:
        """Each site's early half against its late half."""
        sites, cells = self.sites, self.sites.cells
        is_own = cells["window"] == sites.plan.window_indices[cells["site"]]
        cells = cells[is_own & sites.is_log[cells["site"]]]
        cells = cells.assign(site=2 * cells["site"] + cells["half"]).sort_values(
            "site", kind="stable"
        )
        halves = build_samples(cells, sites.is_log.repeat(2), sites.block_size)
        pairs = list(zip(halves[::2], halves[1::2], strict=True))
        return self._run_tests(pairs, self.permutations, self._create_generator(_DRIFT_STREAM))

    @cached_property
    def site_table(self) -> pd.DataFrame:
        sites, within = self.sites, self.within_sites
        drift = pd.DataFrame(
            {
                "drift": within.distances,
                "drift_excess": within.excess,
                "drift_p_value": within.p_values,
            }
        )
        drift[~sites.table["has_times"].to_numpy()] = np.nan
        counts = pd.DataFrame(
            {
                "cases": np.where(sites.is_log, sites.table["cases"], np.nan),
                "compared_cases": self.compared_counts,
            }
        )
        return counts.astype("Int64").join(drift).join(sites.clocks).set_axis(sites.names)

    @cached_property
    def pair_table(self) -> pd.DataFrame:
        """A row for each pair, in the order of `between_sites`."""
        between, names = self.between_sites, self.sites.names
        first, second = self.pair_indices
        return pd.DataFrame(
            {
                "a": names[first],
                "b": names[second],
                "distance": between.distances,
                "noise": between.noise,
                "excess": between.excess,
                "excess_low": between.excess_bounds[0],
                "excess_high": between.excess_bounds[1],
                "p_value": between.p_values,
                "adjusted_p_value": between.adjusted_p_values,
            }
        )

    @cached_property
    def linkage_distances(self) -> NDArray[np.float64]:
        """The condensed distances to cluster. A pair that was not measured gets the mean."""
        between = self.between_sites
        distances = between.excess if self.permutations else between.distances
        known = distances[~np.isnan(distances)]
        return np.nan_to_num(distances, nan=known.mean() if len(known) else 0.0)

    @cached_property
    def supported_clusters(self) -> NDArray[np.int64]:
        from pm4py_ext.conformance.comparison.clusters import find_supported_clusters

        between, is_log = self.between_sites, self.sites.is_log
        if is_log.any() and not self.permutations:
            raise OptionError(
                "With permutations=0 no test can support a grouping. "
                "Pass the number of groups, as in clusters(2), or allow permutations."
            )
        first, second = self.pair_indices
        level = np.clip(1 / (self.permutations + 1), _CLUSTER_SIGNIFICANCE, SIGNIFICANCE_LEVEL)
        # A log differs from a model if their distance exceeds the noise between its own halves.
        noise = 0.0 if is_log.all() else np.where(is_log, self.within_sites.noise, 0.0)
        noise = np.broadcast_to(noise, len(is_log))
        is_significant = np.where(
            is_log[first] & is_log[second],
            between.adjusted_p_values <= level,
            between.distances > noise[first] + noise[second] + TIE_TOLERANCE,
        )
        counts = np.nan_to_num(self.compared_counts, nan=np.nanmax([1, *self.compared_counts]))
        errors = np.nan_to_num(between.half_errors)
        return find_supported_clusters(
            self.linkage_distances, is_significant, errors, np.maximum(counts, 1)
        )

    def expand_pairs(self, values: NDArray[np.float64], diagonal: object = 0.0) -> pd.DataFrame:
        """Values by pair as a symmetric table by site."""
        names = self.sites.names
        square = np.empty((len(names), len(names)))
        square[self.pair_indices] = square.T[self.pair_indices] = values
        np.fill_diagonal(square, diagonal)
        return pd.DataFrame(square, names, names.rename(None))

    def test_within_periods(self, pairs: NDArray[np.intp]) -> PairStatistics:
        """The pairs with these indices, on cases that started in the same calendar period."""
        first, second = (sites[pairs] for sites in self.pair_indices)
        return self._run_tests(
            self._list_pairs(self._build_samples("period"), first, second),
            min(self.permutations, _MAX_PERIOD_PERMUTATION_COUNT),
            self._create_generator(_PERIOD_STREAM),
        )

    def rank_steps(self, first: int, second: int) -> pd.DataFrame:
        """`Comparison.differences` for the sites with these indices."""
        from pm4py_ext.conformance.comparison.differences import rank_differences

        (samples,) = self._list_pairs(self._samples, np.array([first]), np.array([second]))
        names = self.sites.names.tolist()
        return rank_differences(
            self.space,
            SamplePair(*samples),
            (names[first], names[second]),
            min(self.permutations, _MAX_STEP_PERMUTATION_COUNT),
            self._create_generator(_STEP_STREAM),
        )

    @cached_property
    def _samples(self) -> list[list[Sample]]:
        return self._build_samples(None if self.site_options.stratify is None else "stratum")

    def _build_samples(self, stratum_key: str | None) -> list[list[Sample]]:
        """A sample by window and site."""
        sites, cells = self.sites, self.sites.cells
        return [
            build_samples(cells[cells["window"] == x], sites.is_log, sites.block_size, stratum_key)
            for x in range(len(sites.plan.windows))
        ]

    def _list_pairs(
        self, samples: list[list[Sample]], first: NDArray[np.intp], second: NDArray[np.intp]
    ) -> list[tuple[Sample, Sample]]:
        indices = self.sites.plan.window_indices
        rows = np.column_stack([np.maximum(indices[first], indices[second]), first, second])
        return [(samples[window][a], samples[window][b]) for window, a, b in rows.tolist()]

    def _create_generator(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.random_state, stream])

    def _run_tests(
        self,
        pairs: list[tuple[Sample, Sample]],
        permutations: int,
        rng: np.random.Generator,
        show_progress_bar: bool | None = False,
    ) -> PairStatistics:
        cost = len(pairs) * (len(self.space.sources) + _PAIR_COST)
        is_compiled = permutations > 0 or cost > _MAX_UNCOMPILED_COST
        calculator = DistanceCalculator(self.space, self.distance_options, is_compiled=is_compiled)
        return run_permutation_tests(pairs, calculator, permutations, rng, show_progress_bar)
