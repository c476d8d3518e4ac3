"""A result as a FHIR R4 bundle: one RiskAssessment a problem, resting on one Observation a finding."""

from itertools import groupby
from typing import Any
from uuid import uuid4

from cotc_graph_agent.graph.summary import Result, support

Resource = dict[str, Any]
_SYSTEMS = {"HP": "http://human-phenotype-ontology.org", "OMIM": "http://www.omim.org", "ORPHA": "http://www.orpha.net"}
_ICD10 = "http://hl7.org/fhir/sid/icd-10-cm"
_SHARES = "Each probability, from 0 to 1, is a share among competing explanations of this problem, not a future risk."


def _filled(**elements: Any) -> Resource:
    """FHIR allows no null, and nothing empty."""
    return {name: value for name, value in elements.items() if value not in (None, "", [])}


def _concept(text: str, ids: list[str], icd10: str | None = None) -> Resource:
    codings = [{"system": _ICD10, "code": icd10}] if icd10 else []
    for identifier in dict.fromkeys(ids):
        prefix, _, number = identifier.partition(":")
        if prefix in _SYSTEMS and number.isdigit():
            codings.append({"system": _SYSTEMS[prefix], "code": identifier if prefix == "HP" else number})
    return _filled(coding=codings, text=text)


def _observation(finding: dict[str, Any], subject: Resource) -> Resource:
    return _filled(
        resourceType="Observation",
        status="preliminary",
        code=_concept(finding["label"], [finding["id"]]),
        subject=subject,
        valueBoolean=finding["status"] == "present",
        method={"text": f"From the {finding['source']}" if finding["source"] != "given" else "Given by id"},
        note=[{"text": finding["quote"]}] if finding.get("quote", "").strip() else [],
    )


def _prediction(entry: dict[str, Any]) -> Resource:
    return _filled(
        outcome=_concept(entry["name"], [entry["id"], *entry["xrefs"]], entry["icd10"]),
        probabilityDecimal=round(entry["probability"], 4),
        rationale="; ".join(support(entry)),
    )


def fhir_bundle(result: Result) -> Resource:
    entries: list[Resource] = []

    def add(resource: Resource) -> Resource:
        entries.append({"fullUrl": f"urn:uuid:{uuid4()}", "resource": resource})
        return {"reference": entries[-1]["fullUrl"]}

    subject = add({"resourceType": "Patient", "gender": result["sex"] or "unknown"})
    settled = [f for f in result["findings"] if f["status"] != "unknown" and not f.get("doubtful")]
    basis = [add(_observation(finding, subject)) for finding in settled]
    problems = [("The main problem", result["ranking"])]
    for _, group in groupby(result["also"], lambda entry: entry["problem"]):
        others = list(group)
        problems.append((f"Another problem: {'; '.join(others[0]['explains'])}", others))
    method = (
        f"cotc-graph-agent {result['software']}, {result['settings']['scorer']} scorer, "
        f"knowledge base {result['kb']['name']} (SHA-256 {result['kb']['sha256']})"
    )
    notes = [f"Urgency: {result['urgency'] or 'not assessed'}. {result['advice']}", _SHARES, result["disclaimer"]]
    for title, ranking in problems:
        add(
            _filled(
                resourceType="RiskAssessment",
                status="preliminary",
                method={"text": method},
                code={"text": title},
                subject=subject,
                occurrenceDateTime=(result["as_of"] or "")[:10],
                basis=basis,
                prediction=[_prediction(entry) for entry in ranking],
                note=[{"text": note} for note in notes],
            )
        )
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}
