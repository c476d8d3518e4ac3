"""The `clinical_rules` routine: whichever rules of `kb/trend_rules.kb` name this analyte."""

from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.predicates import egfr
from cotc_graph_agent.tsa.predicates.changes import apply_change_rule
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.rules import load_rules
from cotc_graph_agent.tsa.track import Track


def clinical_rules(track: Track, context: Context, report: Report) -> None:
    if track.analyte is None:
        return
    rules = load_rules()
    for rule in rules.changes:
        if rule.analyte == track.key:
            apply_change_rule(track, rule, report)
    if track.key == rules.egfr.analyte:
        egfr.from_creatinine(track, context, report)
    elif track.key == rules.egfr.gives:
        egfr.decline(track, context.tracks.get(rules.egfr.analyte), report)
