"""The host's side of the sandbox: runs the routines that a script names and keeps their results."""

import time
from functools import partial
from typing import Any

import numpy as np

from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import NotApplicable
from cotc_graph_agent.tsa.sandbox import ScriptError, run_script
from cotc_graph_agent.tsa.script import EVERY_SERIES
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES, implementation

BUDGET_SECONDS = 60.0  # no optional routine starts later; each one bounds its own size and iterations
MOST_JOINT_SERIES = 40


class Host:
    def __init__(self, context: Context, empty: set[str]) -> None:
        self.context = context
        self.empty = empty  # handles with no result up to `as_of`
        self.report = Report()
        self.flags: list[str] = []
        self._done: dict[tuple[str, tuple[str, ...]], Report] = {}
        self._deadline = time.monotonic() + BUDGET_SECONDS

    def run(self, script: str) -> None:
        routines = {name: partial(self.call, name) for name in ROUTINES}
        with np.errstate(all="ignore"):  # results are checked for being finite instead
            try:
                run_script(script, {**routines, EVERY_SERIES: list(self.context.tracks)})
            except ScriptError as error:
                self.flags.append("script-failed")
                self.report.skip("analysis script", f"{error}; the default routines ran without it")
            # The ranking depends on these, so they run even when the script fails or leaves them out.
            for name in DEFAULT_ROUTINES:
                for handle in self.context.tracks:
                    self._once(name, (handle,), unstable="script-failed" in self.flags)

    def call(self, name: str, series: object) -> list[list[Any]]:
        """Gives the script a copy of each trend's handle, estimand, value and direction, so that it can branch."""
        given = [series] if isinstance(series, str) else series
        if not isinstance(given, list | tuple) or not all(isinstance(handle, str) for handle in given):
            raise TypeError(f"{name} takes a handle or a list of handles")
        if unknown := set(given) - self.context.tracks.keys() - self.empty:
            raise ValueError(f"{name}: no series has the handle {min(unknown)[:40]!r}")
        chosen = tuple(dict.fromkeys(handle for handle in given if handle not in self.empty))
        groups = [chosen] if ROUTINES[name].joint else [(handle,) for handle in chosen]
        return [
            [group[0], trend["estimand"], trend["value"], trend["direction"]]
            for group in groups
            for trend in self._once(name, group).trends
        ]

    def _once(self, name: str, group: tuple[str, ...], unstable: bool = False) -> Report:
        if (name, group) not in self._done:
            report = self._done[name, group] = self._run(name, group)
            if unstable:
                report.mark_unstable()
            self.report.extend(report)
        return self._done[name, group]

    def _run(self, name: str, group: tuple[str, ...]) -> Report:
        routine, tracks, report = ROUTINES[name], [self.context.tracks[handle] for handle in group], Report()
        try:
            if routine.cues and time.monotonic() > self._deadline:
                raise NotApplicable("the analysis ran out of time; ask about fewer series")
            if not routine.fewest <= len(tracks) <= MOST_JOINT_SERIES:
                raise NotApplicable(f"it needs {routine.fewest} to {MOST_JOINT_SERIES} series")
            implementation(name)(tracks if routine.joint else tracks[0], self.context, report)
            return report
        except NotApplicable as error:
            reason = str(error)
        except Exception as error:  # libraries fail in many ways, and none may end a consultation
            reason = f"the fit failed ({type(error).__name__}); rely on the other trends of this series"
            self.flags.append("fit-failed")
        failed = Report()
        failed.skip(f"{name} of {', '.join(track.label for track in tracks) or 'no series'}", reason)
        return failed
