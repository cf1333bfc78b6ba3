"""The result of a comparison of sites."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._display import DisplayMixin
from pm4py_ext._options import check_count
from pm4py_ext.conformance.comparison.analysis import SiteAnalysis
from pm4py_ext.conformance.comparison.summary import summarize_comparison
from pm4py_ext.errors import LogError, OptionError

_MAX_LISTED_SITE_COUNT = 20


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(DisplayMixin):
    """Sites compared pair by pair. Tables are site by site; what was not measured is NaN.

    Attributes
    ----------
    distances : DataFrame
        The distance between block charts, from 0 to π.
    noise : DataFrame
        The distance expected from sampling alone. It is 0 for a pair that holds a model.
    excess : DataFrame
        The distance above the noise, or 0. This says by how much two sites differ.
    excess_low, excess_high : DataFrame
        A 95% interval for the excess.
    p_values : DataFrame
        From the permutation test of each pair alone. A pair that holds a model has none.
    adjusted_p_values : DataFrame
        Corrected for all pairs by the maximum statistic. Use these for claims about the fleet.
    drift : Series
        The distance between each site's early and late half of cases.
    sites : DataFrame
        For each site its `cases` and `compared_cases`, its `drift` with `drift_excess` and
        `drift_p_value`, and its clock.
    follow_up : DataFrame
        For each site the `follow_up` that a case needs to be compared, and its `running_cases`.
        With `is_truncating`, cases are cut to that length; else only finished cases count. A pair
        uses the shortest truncating row of its two sites.
    pairs : DataFrame
        The tables above with a row for each pair, the largest excess first.
    permutations : int
        The number of permutations behind each p-value.
    findings : list of str
        The sentences of the printout.
    """

    _analysis: SiteAnalysis

    @property
    def permutations(self) -> int:
        return self._analysis.permutations

    @cached_property
    def distances(self) -> pd.DataFrame:
        return self._analysis.expand_pairs(self._analysis.between_sites.distances)

    @cached_property
    def noise(self) -> pd.DataFrame:
        return self._analysis.expand_pairs(self._analysis.between_sites.noise)

    @cached_property
    def excess(self) -> pd.DataFrame:
        return self._analysis.expand_pairs(self._analysis.between_sites.excess)

    @cached_property
    def excess_low(self) -> pd.DataFrame:
        return self._analysis.expand_pairs(self._analysis.between_sites.excess_bounds[0])

    @cached_property
    def excess_high(self) -> pd.DataFrame:
        return self._analysis.expand_pairs(self._analysis.between_sites.excess_bounds[1])

    @cached_property
    def p_values(self) -> pd.DataFrame:
        return self._expand_p_values(self._analysis.between_sites.p_values)

    @cached_property
    def adjusted_p_values(self) -> pd.DataFrame:
        return self._expand_p_values(self._analysis.between_sites.adjusted_p_values)

    @property
    def drift(self) -> pd.Series:
        return self.sites["drift"]

    @property
    def sites(self) -> pd.DataFrame:
        return self._analysis.site_table

    @cached_property
    def pairs(self) -> pd.DataFrame:
        table = self._analysis.pair_table
        return table.sort_values(["excess", "distance"], ascending=False, ignore_index=True)

    @cached_property
    def follow_up(self) -> pd.DataFrame:
        sites = self._analysis.sites
        windows = pd.DataFrame(sites.plan.windows).take(sites.plan.window_indices)
        windows["follow_up"] = pd.to_timedelta(windows["follow_up"], unit="s")
        return windows.set_axis(sites.names).join(sites.table["running_cases"])

    @property
    def findings(self) -> list[str]:
        return [part for part in self._printout if isinstance(part, str)]

    def clusters(self, n: int | None = None) -> pd.Series:
        """Group the sites by average linkage on their excess.

        Parameters
        ----------
        n : int, optional
            The number of groups. Without it, groups are kept only if the tests tell them apart
            and they recur in random halves of the cases. Otherwise all sites form one group.

        Returns
        -------
        Series
            Each site's group, numbered from 1. With `permutations=0` there is no excess, so
            distances are used and logs need `n`.
        """
        from pm4py_ext.conformance.comparison.clusters import cut_linkage

        analysis, names = self._analysis, self._analysis.sites.names
        if n is not None and check_count("n", n) > len(names):
            raise OptionError(f"n must be at most {len(names)}, the number of sites; got {n}.")
        labels = (
            analysis.supported_clusters if n is None else cut_linkage(analysis.linkage_distances, n)
        )
        return pd.Series(labels, names, name="cluster", copy=True)

    def linkage(self) -> NDArray[np.float64]:
        """The tree that `clusters(n)` cuts, as SciPy's linkage matrix."""
        from pm4py_ext.conformance.comparison.clusters import build_linkage

        return build_linkage(self._analysis.linkage_distances)

    def differences(self, a: Hashable, b: Hashable) -> pd.DataFrame:
        """Rank the steps at which two sites differ, the most significant first.

        Parameters
        ----------
        a, b : site names

        Returns
        -------
        DataFrame
            A row for each `next_block` whose rate differs after a `state` that both sites reach:
            `probability_a` and `probability_b`; the `kind`, which is "concurrency" where one site
            does at once what the other does in turn and else "branch rate"; a `reading` in words;
            `visits_a` and `visits_b`, the state's visits per case; and a `p_value` adjusted for
            the number of steps.
        """
        first, second = self._find_site(a), self._find_site(b)
        if np.isnan(self.distances.iat[first, second]):
            raise LogError(
                f"Sites {a!r} and {b!r} share no stratum with finished cases. "
                "Pass a coarser stratify or none, or check completed."
            )
        return self._analysis.rank_steps(first, second)

    def _find_site(self, site: Hashable) -> int:
        names = self._analysis.sites.names.tolist()
        if site not in names:
            listed = ", ".join(map(repr, names[:_MAX_LISTED_SITE_COUNT]))
            more = ", …" if len(names) > _MAX_LISTED_SITE_COUNT else ""
            raise OptionError(f"There is no site {site!r}. The sites are {listed}{more}.")
        return names.index(site)

    def _expand_p_values(self, p_values: NDArray[np.float64]) -> pd.DataFrame:
        is_tested = self._analysis.sites.is_log & (self.permutations > 0)
        return self._analysis.expand_pairs(p_values, np.where(is_tested, 1.0, np.nan))

    @cached_property
    def _printout(self) -> list[str | pd.DataFrame]:
        return summarize_comparison(self._analysis)

    def _get_display_parts(self) -> list[str | pd.DataFrame]:
        return self._printout
