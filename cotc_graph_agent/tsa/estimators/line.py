"""A fitted straight line with its uncertainty: what every slope estimator gives."""

import math
from dataclasses import dataclass, field

# The scalar forms, at a third of the cost.
from scipy.special.cython_special import stdtr, stdtrit

PRIOR_FREEDOM = 3  # an analyte's usual variation counts as this many residuals


def two_sided_p(t_value: float, freedom: float) -> float:
    return 2 * stdtr(float(freedom), -abs(float(t_value)))


def reach_of(freedom: float) -> float:
    """Half a 95% interval, in standard errors."""
    return stdtrit(float(freedom), 0.975)


@dataclass(slots=True)
class Line:
    slope: float
    slope_error: float
    centre: float  # the time at which the errors of level and slope are uncorrelated
    level: float  # at `centre`
    level_error: float
    freedom: float
    reach: float = field(init=False)

    def __post_init__(self) -> None:
        self.reach = reach_of(self.freedom)

    def at(self, time: float) -> float:
        return self.level + self.slope * (time - self.centre)

    @property
    def p(self) -> float:
        if self.slope_error == 0:
            return float(self.slope == 0)
        return two_sided_p(self.slope / self.slope_error, self.freedom)

    def interval(self) -> tuple[float, float]:
        margin = self.reach * self.slope_error
        return self.slope - margin, self.slope + margin

    def crossing(self, limit: float) -> tuple[float, float, float] | None:
        """When the line meets `limit`, with Fieller's 95% interval; None if the slope could be zero."""
        gap = limit - self.level
        slope_margin, level_margin = self.reach * self.slope_error, self.reach * self.level_error
        steepness = self.slope**2 - slope_margin**2
        if steepness <= 0:
            return None
        middle = self.centre + gap * self.slope / steepness
        half = math.sqrt((gap * slope_margin) ** 2 + steepness * level_margin**2) / steepness
        return self.centre + gap / self.slope, middle - half, middle + half
