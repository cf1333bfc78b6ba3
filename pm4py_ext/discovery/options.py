"""The options of decision mining."""

from dataclasses import dataclass

from pm4py_ext._options import check_choice, check_count
from pm4py_ext.alignments.search import MAX_STATES
from pm4py_ext.discovery.nets.selection import NetOptions

#: The values of `state`.
STATES = ("opened", "fired")
MAX_ROWS = 150_000


@dataclass(frozen=True)
class DecisionOptions:
    """The parameters of `discover_decision_net` with these names, validated."""

    state: str = "opened"
    noise_threshold: float | None = None
    max_activities: int | None = None
    max_rows: int = MAX_ROWS
    max_states: int = MAX_STATES
    random_state: int = 0
    n_jobs: int | None = None
    show_progress_bar: bool | None = None

    def __post_init__(self) -> None:
        check_choice("state", self.state, STATES)
        self.build_net_options()
        check_count("max_rows", self.max_rows)
        check_count("max_states", self.max_states)
        if self.n_jobs not in (None, -1):
            check_count("n_jobs", self.n_jobs)

    def build_net_options(self) -> NetOptions:
        """The options of net discovery, which validate themselves."""
        return NetOptions(self.noise_threshold, self.max_activities, self.random_state, self.n_jobs)
