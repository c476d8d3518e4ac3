"""Runs a script against a record and gathers what its routines found."""

from datetime import datetime, time
from itertools import chain
from operator import itemgetter

from cotc_graph_agent.records.model import Record
from cotc_graph_agent.tsa.cohort import Cohort
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.host import Host
from cotc_graph_agent.tsa.predicates.critical import critical_values
from cotc_graph_agent.tsa.results import Analysis, Finding
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import YEAR, handles, make_track, naive, times_of


def _now(as_of: datetime | None, times: list[datetime]) -> datetime | None:
    if as_of is None:
        return max(times, default=None)
    as_of = naive(as_of)
    if as_of.time() != time.min:
        return as_of
    # A bare date includes the results of that day.
    return max([as_of, *(moment for moment in times if moment.date() == as_of.date())])


def _parents(key: str) -> list[str]:
    analyte, *state = key.split(".")
    if key.startswith("symptom:") or not state:
        return []
    if state[0].startswith("very_"):
        return [key.replace(".very_", ".")]
    if state[1:] == ["progressive"]:
        return [f"{analyte}.{state[0]}", f"{analyte}.{'rising' if state[0] == 'high' else 'falling'}"]
    return [f"{analyte}.{state[0]}"] if state[1:] else []


def _most_specific(findings: list[Finding]) -> list[Finding]:
    """One finding a key. A state is left to its narrower forms unless it is firmer than all of them."""
    best: dict[str, Finding] = {}
    least = load_rules().weights.least
    for finding in sorted(findings, key=itemgetter("weight"), reverse=True):
        if finding["weight"] >= least:
            best.setdefault(finding["key"], finding)
    for finding in [finding for finding in best.values() if finding["status"] == "present"]:
        for key in _parents(finding["key"]):
            if key in best and (best[key]["status"] == "absent" or best[key]["weight"] <= finding["weight"]):
                del best[key]
    egfr = load_rules().egfr
    if any(found["status"] == "present" and key.startswith(f"{egfr.gives}.low") for key, found in best.items()):
        # The estimate reads the same creatinine with age and sex, so the plain range cannot contradict it.
        best = {key: f for key, f in best.items() if (key, f["status"]) != (f"{egfr.analyte}.high", "absent")}
    return sorted(best.values(), key=itemgetter("series", "key"))


def run_analysis(
    script: str,
    record: Record,
    *,
    age: float | None = None,
    sex: str | None = None,
    as_of: datetime | None = None,
    cohort: Cohort | None = None,
) -> Analysis:
    """Never raises for a failed fit or script. `age` is the age at `as_of`; it and `sex` default to the record's."""
    series = handles(record)
    own_times = {handle: times_of(one) for handle, one in series.items()}
    times = list(chain.from_iterable(own_times.values()))
    now = _now(as_of, times)
    if now is None or not times:
        when = now.isoformat() if now else None
        return {"trends": [], "findings": [], "critical": [], "as_of": when, "skipped": [], "flags": []}
    last = max(times) if as_of else now
    if age is None and record.age is not None:
        age = max(0.0, record.age + (now - last).days / YEAR)
    sex = sex or record.sex
    tracks = {handle: make_track(one, now, age, sex, own_times[handle]) for handle, one in series.items()}
    empty = {handle for handle, track in tracks.items() if not track.values}
    context = Context({handle: track for handle, track in tracks.items() if handle not in empty}, age, sex, cohort)

    host = Host(context, empty)
    host.report.skipped += cohort.skipped if cohort else []
    if later := sum(moment > now for moment in times) if last > now else 0:
        host.report.skip("results", f"dated after {now.date()}, which counts as now", later)
    if repeated := len(times) - later - sum(len(track.values) for track in tracks.values()):
        host.report.skip("results", "another result of the series has the same time; the last was used", repeated)
    for handle, one in series.items():
        if one.known and tracks[handle].analyte is None:
            host.report.skip(
                f"range of {one.label}", "not an analyte in its conventional unit; read it with load_record"
            )
    host.run(script)

    order = {track.key: place for place, track in enumerate(tracks.values())}
    return {
        "trends": sorted(host.report.trends, key=lambda trend: order.get(trend["series"], len(order))),
        "findings": _most_specific(host.report.findings),
        "critical": critical_values(context),
        "as_of": now.isoformat(),
        "skipped": host.report.skipped,
        "flags": list(dict.fromkeys(host.flags)),
    }
