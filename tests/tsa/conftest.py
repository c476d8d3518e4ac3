from datetime import datetime, timedelta

import pytest

from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.records.model import Point, Record, Series
from cotc_graph_agent.tsa import plan_analysis, run_analysis

DAY_ZERO = datetime(2024, 1, 1, 8)


class Result:
    def __init__(self, analysis):
        self.analysis = analysis
        self.flags, self.critical = analysis["flags"], analysis["critical"]
        self.reasons = " ".join(skip["reason"] for skip in analysis["skipped"])
        self.estimands = [trend["estimand"] for trend in analysis["trends"]]
        self.present, self.absent = (
            {finding["key"]: finding["weight"] for finding in analysis["findings"] if finding["status"] == status}
            for status in ("present", "absent")
        )

    def trend(self, estimand):
        (found,) = (trend for trend in self.analysis["trends"] if trend["estimand"] == estimand)
        return found


@pytest.fixture
def series():
    """series("creatinine", days, values). A value may be text such as "<0.01"."""

    def make(key, days, values, kind="numeric", **limits):
        analyte = load_analytes().get(key)
        points = [
            Point(
                time=DAY_ZERO + timedelta(float(day)),
                value=float(value[1:] if isinstance(value, str) else value),
                censored=value[0] if isinstance(value, str) else None,
                **limits,
            )
            for day, value in zip(days, values, strict=True)
        ]
        unit = analyte.unit if analyte else ""
        return Series(key=key, label=key, kind=kind, unit=unit, known=analyte is not None, points=points)

    return make


@pytest.fixture
def analyse():
    def run(*series, ask="", script=None, day=None, **options):
        record = Record(series=list(series))
        as_of = None if day is None else DAY_ZERO + timedelta(day)
        script = plan_analysis(ask, record)["script"] if script is None else script
        return Result(run_analysis(script, record, as_of=as_of, **options))

    return run
