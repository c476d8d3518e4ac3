"""Reviewing edges, as in the paper's appendix D: a seeded draw, raters' agreement, adjudication, and the merge."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.governance.sheets import ADJUDICATION, RATER, Row
from cotc_graph_agent.knowledge.plausibility import Rules
from cotc_graph_agent.knowledge.schema import Edge, Source

LEAST_KAPPA = 0.6
_VERDICTS = {"accept": True, "yes": True, "reject": False, "no": False}


def draw(source: Source, share: float, seed: int, *, whole_diseases: bool) -> list[Row]:
    """A share of the edges, or every edge of a share of the diseases."""
    generator, diseases = random.Random(seed), list(source.diseases.values())
    if whole_diseases:
        diseases = generator.sample(diseases, max(round(share * len(diseases)), 1))
    edges = [
        (d, edge)
        for d in diseases
        for edge in d.edges
        if not edge.against and source.findings[edge.finding].kind != "course"
    ]
    if not whole_diseases:
        edges = generator.sample(edges, max(round(share * len(edges)), 1))
    return [
        {
            "disease": disease.id,
            "finding": source.findings[edge.finding].key or edge.finding,
            "percent": f"{100 * (edge.frequency or 0.5):g}",
            "label": source.findings[edge.finding].label,
            "basis": f"{edge.file}:{edge.line}",
        }
        for disease, edge in sorted(edges, key=lambda pair: pair[0].id)
    ]


def _verdict(cell: str, row: Row) -> bool | None:
    if cell and cell.lower() not in _VERDICTS:
        raise InputError(f"{row['disease']}, {row['finding']}: the verdict {cell!r} is unclear; write accept or reject")
    return _VERDICTS.get(cell.lower())


def joined(sheets: list[list[Row]]) -> list[Row]:
    """Raters may each fill in a copy, blind to the others."""
    rows: dict[tuple[str, str], Row] = {}
    for row in (row for sheet in sheets for row in sheet):
        held = rows.setdefault((row["disease"], row["finding"]), row)
        for name, cell in row.items():
            decisive = name.startswith(RATER) or name in (ADJUDICATION, "percent")
            if decisive and cell and held.get(name) and held[name].lower() != cell.lower():
                raise InputError(
                    f"{row['disease']}, {row['finding']}: the sheets differ in `{name}`; give each rater a column"
                )
            held[name] = held.get(name) or cell
    return list(rows.values())


@dataclass
class Tally:
    raters: list[str]
    accepted: list[Row]
    rejected: list[Row]
    disputed: list[Row]
    unrated: list[Row]
    kappa: float | None  # Cohen's for two raters, Fleiss's for more


def _kappa(verdicts: list[list[bool]]) -> float | None:
    from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

    table = np.array(verdicts, int)
    if table.size == 0 or table.shape[1] < 2 or table.min() == table.max():
        return None
    if table.shape[1] == 2:
        return float(
            cohens_kappa(np.bincount(2 * table[:, 0] + table[:, 1], minlength=4).reshape(2, 2), return_results=False)
        )
    return float(fleiss_kappa(aggregate_raters(table)[0]))


def tally(rows: list[Row]) -> Tally:
    columns = sorted({name for row in rows for name, cell in row.items() if name.startswith(RATER) and cell})
    result, complete = Tally([name.removeprefix(RATER) for name in columns], [], [], [], [], None), []
    for row in rows:
        verdicts = [_verdict(row.get(name, ""), row) for name in columns]
        ruling = _verdict(row.get(ADJUDICATION, ""), row)
        rated = bool(verdicts) and None not in verdicts
        complete += [list(map(bool, verdicts))] * rated
        if ruling is None and rated and len(set(verdicts)) == 1:
            ruling = verdicts[0]
        if ruling is not None:
            (result.accepted if ruling else result.rejected).append(row)
        else:
            (result.disputed if rated else result.unrated).append(row)
    result.kappa = _kappa(complete)
    return result


def overlay_text(result: Tally, source: Source) -> str:
    """An overlay that adds the accepted edges, and removes the rejected ones that the base holds."""
    rules, fields = Rules(source), defaultdict[str, dict[str, list[str]]](lambda: defaultdict(list))
    for accepted, row in [*((True, row) for row in result.accepted), *((False, row) for row in result.rejected)]:
        disease, finding = source.diseases.get(row["disease"]), source.aliases.get(row["finding"], row["finding"])
        where = f"{row['disease']}, {row['finding']}"
        if disease is None or finding not in source.findings:
            raise InputError(
                f"{where}: not in this knowledge base; correct the row, or give the --kb that it came from"
            )
        held = next((edge for edge in disease.edges if edge.finding == finding), None)
        if not accepted:
            fields[disease.id]["remove"] += [row["finding"]] * bool(held)
            continue
        if not re.fullmatch(r"\d+(\.\d+)?", row["percent"]) or float(row["percent"]) > 100:
            raise InputError(f"{where}: the percentage {row['percent']!r} is not from 0 to 100; correct it")
        edge = Edge(finding, float(row["percent"]) / 100, "", 0)
        if fault := next(rules.broken_by(disease, edge), None):
            raise InputError(f"{where}: {fault}")
        if not held or abs((held.frequency or 0) - (edge.frequency or 0)) > 1e-6:
            fields[disease.id]["findings"].append(
                f"{row['finding']} {row['percent']}{'!' * bool(held and held.cardinal)}"
            )
    return "".join(
        f"\n[{disease}]\n" + "".join(f"{name}: {', '.join(items)}\n" for name, items in changes.items() if items)
        for disease, changes in fields.items()
        if any(changes.values())
    )
