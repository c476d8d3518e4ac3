"""The paper's three rules for an edge: anatomical consistency, temporal plausibility and severity bounds."""

from collections.abc import Iterator

from cotc_graph_agent.knowledge.schema import Disease, Edge, Source
from cotc_graph_agent.knowledge.stanzas import read_stanzas
from cotc_graph_agent.resources import KB_DIR


def lineage(source: Source, finding: str) -> list[str]:
    members = [finding]
    for member in members:
        members += [parent for parent in source.findings[member].parents if parent not in members]
    return members


class Rules:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._limits = {stanza.key: stanza for stanza in read_stanzas(KB_DIR / "edge_rules.kb")}

    def _share(self, disease: Disease, keys: list[str]) -> float | None:
        ids = {self.source.aliases.get(key) for key in keys}
        shares = [edge.frequency or 0 for edge in disease.edges if edge.finding in ids]
        return sum(shares) if shares else None

    def broken_by(self, disease: Disease, edge: Edge) -> Iterator[str]:
        finding, percent = self.source.findings[edge.finding], 100 * (edge.frequency or 0)
        if edge.against:
            return
        keys = [self.source.findings[member].key for member in lineage(self.source, edge.finding)]
        anatomy = self._limits["anatomy"]
        local = (
            finding.kind in anatomy.keys("kinds")
            and "general" not in finding.systems
            and "general" not in disease.systems
        )
        if (
            local
            and disease.systems
            and not set(finding.systems) & set(disease.systems)
            and percent >= anatomy.number("percent", 0)
        ):
            yield f"anatomy: {finding.key} is outside its systems; add {' or '.join(finding.systems)}, or lower it"
        for name in ("acute", "chronic"):
            rule = self._limits[name]
            timed = any(key.endswith(tuple(rule.keys("findings"))) for key in keys) and percent >= rule.number(
                "percent", 0
            )
            share = self._share(disease, rule.keys("needs"))
            if timed and share is not None and 100 * share < rule.number("least", 0):
                yield f"time: {finding.key} does not fit how long it lasts; change the qualifier or `lasts`"
        for name in ("self-care", "routine"):
            rule = self._limits[name]
            if (
                disease.urgency == name
                and set(keys) & set(rule.keys("findings"))
                and percent >= rule.number("percent", 0)
            ):
                yield f"severity: {finding.key} is too grave for a {name} disease; lower it, or raise the urgency"
