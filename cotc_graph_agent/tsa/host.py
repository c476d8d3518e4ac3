"""The host's side of the sandbox: runs the routines that a script names and keeps their results."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.results import NotApplicable, Trend
from cotc_graph_agent.tsa.sandbox import ScriptError, run_script
from cotc_graph_agent.tsa.script import EVERY_DEFAULT, EVERY_SERIES, reads_results
from cotc_graph_agent.tsa.toolbox import DEFAULT_ROUTINES, ROUTINES, implementation

BUDGET_SECONDS = 60.0  # no optional routine starts later; each one bounds its own size and iterations
MOST_JOINT_SERIES = 40
Group = tuple[str, ...]  # the handles that a routine gets in one run


class Host:
    def __init__(self, context: Context, empty: set[str]) -> None:
        self.context = context
        self.empty = empty  # handles with no result up to `as_of`
        self.report = Report()
        self.flags: list[str] = []
        self._done: dict[str, dict[Group, list[Trend]]] = defaultdict(dict)
        self._handles = list(context.tracks)
        self._singly = list(zip(self._handles))
        self._postponed: list[tuple[str, Sequence[Group]]] = []
        self._deadline = time.monotonic() + BUDGET_SECONDS

    def run(self, script: str) -> None:
        import numpy as np

        call = self._answer if reads_results(script) else self._postpone
        routines = {name: partial(call, [name]) for name in ROUTINES} | {EVERY_DEFAULT: partial(call, DEFAULT_ROUTINES)}
        with np.errstate(all="ignore"):  # results are checked for being finite instead
            failure = None
            try:
                run_script(script, {**routines, EVERY_SERIES: self._handles})
            except ScriptError as error:
                failure = error
            for name, groups in self._postponed:
                self._run_once(name, groups, self.report)
            if failure:
                self.flags.append("script-failed")
                self.report.skip("analysis script", f"{failure}; the default routines ran without it")
            # The ranking depends on these, so they run even when the script fails or leaves them out.
            left_out = Report()
            for name in DEFAULT_ROUTINES:
                self._run_once(name, self._singly, left_out)
        if failure:
            left_out.mark_unstable()
        self.report.extend(left_out)

    def _postpone(self, names: list[str], series: object) -> None:
        """A script that reads no result need not wait for one, so its worker is free again at once."""
        self._postponed += [(name, self._groups(name, series)) for name in names]

    def _answer(self, names: list[str], series: object) -> list[list[Any]]:
        """Gives the script a copy of each trend's handle, estimand, value and direction, so that it can branch."""
        rows = []
        for name in names:
            groups = self._groups(name, series)
            self._run_once(name, groups, self.report)
            rows += [
                [group[0], trend["estimand"], trend["value"], trend["direction"]]
                for group in groups
                for trend in self._done[name][group]
            ]
        return rows

    def _groups(self, name: str, series: object) -> Sequence[Group]:
        if series == self._handles and not ROUTINES[name].joint:
            return self._singly
        given = [series] if isinstance(series, str) else series
        if not isinstance(given, list | tuple) or set(map(type, given)) - {str}:
            raise TypeError(f"{name} takes a handle or a list of handles")
        if unknown := set(given).difference(self.context.tracks, self.empty):
            raise ValueError(f"{name}: no series has the handle {min(unknown)[:40]!r}")
        chosen = [handle for handle in dict.fromkeys(given) if handle not in self.empty]
        return [tuple(chosen)] if ROUTINES[name].joint else list(zip(chosen))

    def _run_once(self, name: str, groups: Sequence[Group], report: Report) -> None:
        routine, done, tracks = ROUTINES[name], self._done[name], self.context.tracks
        for group in [group for group in groups if group not in done]:
            before = report.size()
            try:
                if routine.cues and time.monotonic() > self._deadline:
                    raise NotApplicable("the analysis ran out of time; ask about fewer series")
                if not routine.fewest <= len(group) <= MOST_JOINT_SERIES:
                    raise NotApplicable(f"it needs {routine.fewest} to {MOST_JOINT_SERIES} series")
                given = [tracks[handle] for handle in group] if routine.joint else tracks[group[0]]
                implementation(name)(given, self.context, report)
            except Exception as error:  # libraries fail in many ways, and none may end a consultation
                report.cut_to(before)
                self._explain(name, group, error, report)
            done[group] = report.trends[before[0] :]

    def _explain(self, name: str, group: Group, error: Exception, report: Report) -> None:
        reason = str(error)
        if not isinstance(error, NotApplicable):
            reason = f"the fit failed ({type(error).__name__}); rely on the other trends of this series"
            self.flags.append("fit-failed")
        labels = ", ".join(self.context.tracks[handle].label for handle in group)
        report.skip(f"{name} of {labels or 'no series'}", reason)
