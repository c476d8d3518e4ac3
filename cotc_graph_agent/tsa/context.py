"""What a routine may know besides its series."""

from dataclasses import dataclass

from cotc_graph_agent.tsa.cohort import Cohort
from cotc_graph_agent.tsa.results import NotApplicable
from cotc_graph_agent.tsa.track import YEAR, Track


@dataclass(frozen=True)
class Context:
    tracks: dict[str, Track]  # by handle
    age: float | None  # at `as_of`
    sex: str | None
    cohort: Cohort | None

    def age_at(self, track: Track, index: int = -1) -> float | None:
        return None if self.age is None else max(0.0, self.age + track.days[index] / YEAR)

    def need_cohort(self) -> Cohort:
        if self.cohort is None:
            raise NotApplicable("it needs a cohort of other patients; give one with --cohort")
        return self.cohort
