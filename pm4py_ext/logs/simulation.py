"""Simulated logs whose true rules and groups are known."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pm4py_ext._options import check_count
from pm4py_ext.logs.keys import ACTIVITY_KEY, CASE_ID_KEY, RESOURCE_KEY, TIMESTAMP_KEY
from pm4py_ext.logs.sequences import compute_starts, take_sequences

_FIRST_DAY = pd.Timestamp("2024-01-01", tz="UTC")
_HOUR = 3600
_YEAR = 365 * 24 * _HOUR

_APPROVAL_LIMIT = 10_000
_TENDER_THRESHOLD = 5_000
_MIN_ACCEPTED_QUALITY = 60

# Every step that a purchase can take, in order, with the role that performs it.
_PURCHASE_STEPS = (
    ("Create Requisition", "requester"),
    ("Reject Requisition", "manager"),
    ("Revise Requisition", "requester"),
    ("Reject Requisition", "manager"),
    ("Revise Requisition", "requester"),
    ("Approve Requisition", "manager"),
    ("Run Tender", "buyer"),
    ("Order From Catalogue", "buyer"),
    ("Send Purchase Order", "buyer"),
    ("Receive Goods", "warehouse"),
    ("Inspect Goods", "warehouse"),
    ("Accept Goods", "warehouse"),
    ("Return Goods", "warehouse"),
    ("Receive Replacement", "warehouse"),
    ("Receive Invoice", "accountant"),
    ("Pay Invoice", "accountant"),
    ("Close Purchase", "buyer"),
)

# Each cluster's two ways through the diagnostic pair, and the probability of the first.
# A string is one instant: "bc" is b and c at the same time.
_CLINIC_CLUSTERS = {
    "C1": (["b"], ["c"], 0.5),
    "C2": (["b"], ["c"], 0.9),
    "C3": (["bc"], ["bc"], 0.5),
    "C4": (["b", "c"], ["c", "b"], 0.5),
}


def simulate_procurement_log(cases: int = 2000, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate purchases whose three choices follow fixed data rules.

    - A requisition is approved when `budget_status` is "approved" and `amount` is at most
      10,000. Otherwise it is rejected and revised, at most twice.
    - An `amount` above 5,000 goes to tender; the rest is ordered from the catalogue.
    - Goods with a `quality_score` of 60 or more are accepted; the rest are returned.

    Parameters
    ----------
    cases : int
        The number of purchases, spread over the year 2024.
    random_state : int
        Seed of the simulation.

    Returns
    -------
    DataFrame
        10 to 15 events a case, in 16 columns.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.simulate_procurement_log(50).shape[1]
    16
    """
    cases = check_count("cases", cases)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))

    # One column for each version of the requisition. The third always passes.
    amounts = np.empty((cases, 3))
    amounts[:, 0] = rng.lognormal(np.log(5_500), 0.7, cases)
    amounts[:, 1] = amounts[:, 0] * rng.uniform(0.6, 1.0, cases)
    amounts[:, 2] = np.minimum(amounts[:, 1], _APPROVAL_LIMIT) * rng.uniform(0.6, 1.0, cases)
    amounts = amounts.round(2)
    funded = rng.random((cases, 3)) < (0.75, 0.8, 1.0)
    rejections = (funded & (amounts <= _APPROVAL_LIMIT)).argmax(axis=1)
    tender = amounts[np.arange(cases), rejections] > _TENDER_THRESHOLD
    quality = rng.integers(40, 101, cases)
    accepted = quality >= _MIN_ACCEPTED_QUALITY

    names, roles = (np.array(column) for column in zip(*_PURCHASE_STEPS, strict=True))
    taken = np.ones((cases, len(names)), dtype=bool)
    taken[:, 1:5] = rejections[:, None] > (0, 0, 1, 1)
    taken[:, names == "Run Tender"] = tender[:, None]
    taken[:, names == "Order From Catalogue"] = ~tender[:, None]
    taken[:, names == "Accept Goods"] = accepted[:, None]
    taken[:, np.isin(names, ["Return Goods", "Receive Replacement"])] = ~accepted[:, None]
    case, step = np.nonzero(taken)
    version = np.cumsum(taken & (names == "Revise Requisition"), axis=1)[case, step]

    def draw_per_case(*values: object) -> NDArray[np.generic]:
        return rng.choice(np.array(values), cases)[case]

    def mask_before(activity: str, values: NDArray[np.generic]) -> pd.Series:
        return pd.Series(values).where(step >= names.tolist().index(activity))

    staff = np.char.add(roles[step], rng.choice([" 1", " 2", " 3"], len(case)))
    waits = 60 + rng.exponential(8 * _HOUR, len(case))
    return pd.DataFrame(
        {
            CASE_ID_KEY: _format_ids("P", cases)[case],
            ACTIVITY_KEY: names[step],
            TIMESTAMP_KEY: _simulate_timestamps(rng, taken.sum(axis=1), waits),
            RESOURCE_KEY: staff,
            "org:role": roles[step],
            "case:department": draw_per_case(
                "Finance", "IT", "Marketing", "Operations", "Research"
            ),
            "case:category": draw_per_case("hardware", "software", "services", "supplies"),
            "case:priority": draw_per_case("low", "normal", "high"),
            "case:region": draw_per_case("north", "south", "east", "west"),
            "amount": amounts[case, version],
            "budget_status": np.where(funded[case, version], "approved", "pending"),
            "quantity": draw_per_case(*range(1, 51)),
            "supplier": mask_before("Send Purchase Order", draw_per_case("S1", "S2", "S3", "S4")),
            "delivery_days": mask_before("Receive Goods", draw_per_case(*range(2, 31))),
            "quality_score": mask_before("Inspect Goods", quality[case]),
            "payment_terms": mask_before(
                "Receive Invoice", draw_per_case("net 14", "net 30", "net 60")
            ),
        }
    )


def simulate_clinic_fleet(
    sites_per_cluster: int = 5, cases: int = 500, *, random_state: int = 0
) -> pd.DataFrame:
    """Simulate clinics in four clusters that differ only in their diagnostic step.

    Every visit runs `a; w; ·; (g*h); z`, with concurrent events sharing a timestamp. In place
    of the dot, C1 does `b` or `c` evenly, C2 does `b` nine times in ten, C3 does both at once,
    and C4 does both in turn, in either order.

    Parameters
    ----------
    sites_per_cluster : int
        The number of clinics in each cluster.
    cases : int
        The number of visits to each clinic.
    random_state : int
        Seed of the simulation.

    Returns
    -------
    DataFrame
        The events, with `case:site` and the true `case:cluster`.

    Examples
    --------
    >>> import pm4py_ext as px
    >>> px.simulate_clinic_fleet(2, 10)["case:site"].nunique()
    8
    """
    sites_per_cluster = check_count("sites_per_cluster", sites_per_cluster)
    cases = check_count("cases", cases)
    rng = np.random.default_rng(check_count("random_state", random_state, minimum=0))

    routes = [
        ["a", "w", *middle, "gh", "z"]
        for first, second, _ in _CLINIC_CLUSTERS.values()
        for middle in (first, second)
    ]
    labels = np.array([label for route in routes for block in route for label in block])
    opens_block = np.array(
        [label == block[0] for route in routes for block in route for label in block]
    )
    route_starts = compute_starts(np.array([len("".join(route)) for route in routes]))

    site_count = len(_CLINIC_CLUSTERS) * sites_per_cluster
    site = np.repeat(np.arange(site_count), cases)
    cluster = site // sites_per_cluster
    first_probability = np.array([probability for _, _, probability in _CLINIC_CLUSTERS.values()])
    route = 2 * cluster + (rng.random(len(site)) >= first_probability[cluster])
    starts, steps = take_sequences(route_starts, route)
    case = np.repeat(np.arange(len(site)), np.diff(starts))

    waits = opens_block[steps] * rng.integers(2 * 60, 30 * 60, len(steps))
    # Tied events are written in a random order, so that row order says nothing about them.
    shuffled = np.argsort(np.cumsum(opens_block[steps]) + rng.random(len(steps)) / 2)
    return pd.DataFrame(
        {
            CASE_ID_KEY: _format_ids("V", len(site))[case],
            ACTIVITY_KEY: labels[steps][shuffled],
            TIMESTAMP_KEY: _simulate_timestamps(rng, np.diff(starts), waits, in_order=False),
            "case:site": _format_ids("site ", site_count)[site[case]],
            "case:cluster": np.array(list(_CLINIC_CLUSTERS))[cluster[case]],
        }
    )


def _format_ids(prefix: str, count: int) -> pd.Index:
    digits = len(str(count))
    return pd.Index([f"{prefix}{number:0{digits}}" for number in range(1, count + 1)])


def _simulate_timestamps(
    rng: np.random.Generator,
    lengths: NDArray[np.int64],
    waits: NDArray[np.number],
    *,
    in_order: bool = True,
) -> pd.DatetimeIndex:
    """Start each case within the year, and let each later event wait its number of seconds."""
    arrivals = rng.integers(0, _YEAR, len(lengths))
    if in_order:
        arrivals.sort()
    clock = np.cumsum(waits.astype(np.int64))
    seconds = clock + np.repeat(arrivals - clock[compute_starts(lengths)[:-1]], lengths)
    return _FIRST_DAY + pd.to_timedelta(seconds, unit="s")
