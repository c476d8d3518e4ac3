"""A fitted straight line with its uncertainty: what every slope estimator gives."""

import math
from dataclasses import dataclass

from scipy.special import stdtr, stdtrit

PRIOR_FREEDOM = 3  # an analyte's usual variation counts as this many residuals


@dataclass(frozen=True)
class Line:
    slope: float
    slope_error: float
    centre: float  # the time at which the errors of level and slope are uncorrelated
    level: float  # at `centre`
    level_error: float
    freedom: float
    correlation: float = 0.0  # of the residuals, one mean gap apart

    def at(self, time: float) -> float:
        return self.level + self.slope * (time - self.centre)

    @property
    def p(self) -> float:
        if self.slope_error == 0:
            return float(self.slope == 0)
        return float(2 * stdtr(self.freedom, -abs(self.slope) / self.slope_error))

    @property
    def reach(self) -> float:
        """Half a 95% interval, in standard errors."""
        return float(stdtrit(self.freedom, 0.975))

    def interval(self) -> tuple[float, float]:
        margin = self.reach * self.slope_error
        return self.slope - margin, self.slope + margin

    def crossing(self, limit: float) -> tuple[float, float, float] | None:
        """When the line meets `limit`, with Fieller's 95% interval; None if the slope could be zero."""
        gap, slope_margin, level_margin = (
            limit - self.level,
            self.reach * self.slope_error,
            self.reach * self.level_error,
        )
        steepness = self.slope**2 - slope_margin**2
        if steepness <= 0:
            return None
        middle = self.centre + gap * self.slope / steepness
        half = math.sqrt((gap * slope_margin) ** 2 + steepness * level_margin**2) / steepness
        return self.centre + gap / self.slope, middle - half, middle + half
