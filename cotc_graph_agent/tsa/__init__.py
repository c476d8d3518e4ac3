"""The Temporal-Statistics Adapter: question -> intent -> plan -> script -> trends and findings."""

from cotc_graph_agent.tsa.analysis import run_analysis
from cotc_graph_agent.tsa.cohort import Cohort, load_cohort
from cotc_graph_agent.tsa.planner import plan_analysis
from cotc_graph_agent.tsa.results import Analysis, Critical, Finding, Plan, Step, Trend

__all__ = [
    "Analysis",
    "Cohort",
    "Critical",
    "Finding",
    "Plan",
    "Step",
    "Trend",
    "load_cohort",
    "plan_analysis",
    "run_analysis",
]
