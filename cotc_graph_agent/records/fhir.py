"""FHIR R4: bundles, single resources and bulk NDJSON. Patient, Observation and Condition are read."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from cotc_graph_agent.records.builder import NO_VALUE, QUALITATIVE, Builder, check_results
from cotc_graph_agent.records.dates import DateReader, is_date
from cotc_graph_agent.records.documents import Json, check_depth, object_at, objects_at, text_at
from cotc_graph_agent.records.model import Condition
from cotc_graph_agent.records.names import LOINC, Test, find_analyte
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.series import Standing
from cotc_graph_agent.records.shelf import EVERYONE
from cotc_graph_agent.records.units import is_unit
from cotc_graph_agent.records.values import POINT_NUMBERS, LabRange
from cotc_graph_agent.records.vocabulary import specimen_in, specimen_of_group

_STANDINGS = {"preliminary": Standing.PRELIMINARY, "amended": Standing.CORRECTED, "corrected": Standing.CORRECTED}
_VOID = ("entered-in-error", "cancelled", "registered")
_ACTIVE = {"active", "recurrence", "relapse"}
_UNCONFIRMED = {"unconfirmed", "provisional", "differential", "refuted", "entered-in-error"}
_CONTEXT = ("Patient", "Specimen", "DiagnosticReport")
_READ = ("Observation", "Condition", *_CONTEXT)
_OUTLINE = ("resourceType", "subject", "patient")  # enough to count a resource that is not read
_NOT_PEOPLE = ("Group/", "Device/", "Location/")
_EFFECTIVE = ("effectiveDateTime", "effectiveInstant", "effectivePeriod")
_PANEL_DEPTH = 4


class _Context(NamedTuple):
    time: str = ""  # as written: reading another patient's would set this one's time zone
    specimen: str = ""
    parent: tuple[str, ...] = ()  # the panel's own addresses, since it may belong to a larger one


def _resources(document: Any, url: str = "", depth: int = 0) -> Iterator[tuple[Json, str]]:
    """Each resource, with the address by which its bundle refers to it."""
    check_depth(depth)
    resource = object_at(document)
    if text_at(resource, "resourceType") != "Bundle":
        yield resource, url
    for entry in objects_at(resource, "entry"):
        if "resource" in entry:
            yield from _resources(entry["resource"], text_at(entry, "fullUrl"), depth + 1)
    for inner in objects_at(resource, "contained"):
        if text_at(inner, "resourceType") == "Observation":
            inherited = {key: resource[key] for key in ("subject", "effectiveDateTime") if key in resource}
            yield from _resources(inherited | inner, "", depth + 1)


def _address(reference: str) -> str:
    """`Type/id`, whichever server or version the reference names."""
    return "/".join(reference.split("/_history/")[0].split("/")[-2:])


def _addresses(resource: Json, url: str) -> list[str]:
    return [f"{text_at(resource, 'resourceType')}/{text_at(resource, 'id')}", *([_address(url)] if url else [])]


def _codes(concept: Any) -> set[str]:
    if isinstance(concept, str):
        return {concept.casefold()}
    return {text_at(coding, "code").casefold() for coding in objects_at(object_at(concept), "coding")}


def _names(concept: Json) -> list[str]:
    codings = objects_at(concept, "coding")
    names = [text_at(concept, "text"), *(text_at(coding, part) for part in ("display", "code") for coding in codings)]
    return [name for name in names if name]


def _unit(quantity: Json) -> str:
    code, unit = text_at(quantity, "code"), text_at(quantity, "unit")
    return code if is_unit(code) and not is_unit(unit) else unit or code


def _test(concept: Json, specimen: str, unit: str) -> Test:
    names = _names(concept) or [""]
    codes = tuple(
        text_at(coding, "code")
        for coding in objects_at(concept, "coding")
        if LOINC.fullmatch(text_at(coding, "code")) and "loinc" in (text_at(coding, "system").casefold() or "loinc")
    )
    specimens = [found for found in (specimen, *map(specimen_in, names)) if found]
    specimen = next((found for found in specimens if found != "blood"), "blood" if specimens else "")
    tests = [Test(name, specimen, codes) for name in names]
    return next((test for test in tests if find_analyte(test, unit)), tests[0])


def _lab_range(part: Json) -> LabRange | str:
    """Only a plain normal range: others are targets, or are for some ages alone."""
    ranges = [
        found
        for found in objects_at(part, "referenceRange")
        if _codes(found.get("type")) <= {"normal"} and "age" not in found and "appliesTo" not in found
    ]
    if len(ranges) != 1:
        return ""
    low, high = object_at(ranges[0], "low"), object_at(ranges[0], "high")
    if not low and not high:
        return text_at(ranges[0], "text")
    numbers = (POINT_NUMBERS.number(text_at(limit, "value")) for limit in (low, high))
    return LabRange(next(numbers), next(numbers), _unit(high) or _unit(low))


def _written_time(resource: Json, *fields: str) -> str:
    paths = ((field, *end) for field in fields for end in ((), ("start",), ("end",)))
    return next(filter(is_date, (text_at(resource, *path) for path in paths)), "")


class _Reader:
    def __init__(self, builder: Builder, roster: Roster) -> None:
        self.builder, self.roster = builder, roster
        self.dates = DateReader(builder.options.date_order)
        self.patient_ids: dict[str, str] = {}  # by address
        self.contexts: dict[str, _Context] = {}  # by the address of a specimen, or of a panel's member

    def _time(self, resource: Json, *fields: str) -> datetime | None:
        return self.dates.read(_written_time(resource, *fields))

    def learn_patient(self, resource: Json, url: str) -> str:
        patient = text_at(resource, "id") or url.removeprefix("urn:uuid:") or "unnamed"
        if self.roster.chosen in [text_at(found, "value") for found in objects_at(resource, "identifier")]:
            patient = self.roster.chosen or patient
        self.patient_ids.update(dict.fromkeys(_addresses(resource, url), patient))
        if self.roster.admits(patient):
            self.builder.person.set_sex(text_at(resource, "gender"))
            self.builder.person.set_birth(self._time(resource, "birthDate"))
        return patient

    def note_unread(self, kind: str) -> None:
        reason = "only Patient, Observation and Condition resources are read"
        self.builder.skipped.add(kind[:40] or "an entry without resourceType", reason)

    def learn(self, resource: Json, url: str) -> None:
        kind, addresses = text_at(resource, "resourceType"), _addresses(resource, url)
        if kind == "Patient":
            self.learn_patient(resource, url)
        elif self._may_be_ours(resource):
            if kind == "Specimen":
                time = _written_time(object_at(resource, "collection"), "collectedDateTime", "collectedPeriod")
                specimen = specimen_in(" ".join(_names(object_at(resource, "type"))))
                self.contexts.update(dict.fromkeys(addresses, _Context(time, specimen)))
            members = objects_at(resource, "result") + objects_at(resource, "hasMember")
            if members:
                panel = specimen_of_group(" ".join(_names(object_at(resource, "code"))))
                context = _Context(_written_time(resource, *_EFFECTIVE), panel, tuple(addresses))
                self.contexts.update({_address(text_at(member, "reference")): context for member in members})

    def _may_be_ours(self, resource: Json) -> bool:
        """Keeps memory bounded in an export of many patients."""
        return self.is_ours(resource) or self.subject(resource) not in self.roster.ids

    def _inherited(self, addresses: Iterable[str]) -> _Context:
        """The time and specimen of the nearest panel or report that gives them."""
        time, specimen = "", ""
        for _ in range(_PANEL_DEPTH):
            context = next((self.contexts[address] for address in addresses if address in self.contexts), _Context())
            time, specimen, addresses = time or context.time, specimen or context.specimen, context.parent
        return _Context(time, specimen)

    def subject(self, resource: Json) -> str:
        subject = object_at(resource, "subject") or object_at(resource, "patient")
        address = _address(text_at(subject, "reference"))
        named = address.removeprefix("Patient/").removeprefix("urn:uuid:") or text_at(subject, "identifier", "value")
        return self.patient_ids.get(address, named or text_at(subject, "display"))

    def is_ours(self, resource: Json) -> bool:
        patient = self.subject(resource)
        return not patient or self.roster.chosen in (None, patient)

    def admits(self, resource: Json, patient_count: int) -> bool:
        patient = self.subject(resource)
        if patient.startswith(_NOT_PEOPLE):
            self.builder.skip(Test(text_at(resource, "resourceType")), "its subject is not a patient")
            return False
        if not patient and patient_count > 1:
            self.builder.skip(Test(text_at(resource, "resourceType")), "names no patient, in a file of several")
            return False
        return not patient or self.roster.admits(patient)

    def add_observation(self, observation: Json, url: str) -> None:
        sample = self._inherited([_address(text_at(observation, "specimen", "reference")) or "?"])
        panel = self._inherited(_addresses(observation, url))
        time = self._time(observation, *_EFFECTIVE) or self.dates.read(sample.time or panel.time)
        if time is None and (time := self._time(observation, "issued")):
            self.builder.skipped.remark("Observation", "some have no time of collection; their time of issue is used")
        specimen = sample.specimen or specimen_in(text_at(observation, "specimen", "display")) or panel.specimen
        components = objects_at(observation, "component")
        if components:
            specimen = specimen or specimen_of_group(" ".join(_names(object_at(observation, "code"))))
        has_own_value = any(key.startswith("value") for key in observation)
        if has_own_value or not (components or "hasMember" in observation):
            components = [observation, *components]
        for part in components:
            self._add_result(observation, part, time, specimen)

    def _add_result(self, observation: Json, part: Json, time: datetime | None, specimen: str) -> None:
        quantity = object_at(part, "valueQuantity")
        test = _test(object_at(part, "code"), specimen, _unit(quantity))
        status = text_at(observation, "status").casefold()
        if status in _VOID:
            return self.builder.skip(test, f"its status is {status}")
        if "focus" in observation or "modifierExtension" in observation or "modifierExtension" in part:
            return self.builder.skip(test, "is about someone or something else, or has an extension that alters it")
        text = text_at(quantity, "value") or text_at(part, "valueInteger") or text_at(part, "valueString")
        if not text and not any("laboratory" in _codes(kind) for kind in objects_at(observation, "category")):
            # A symptom's grade. A code that is only a number is not a result.
            names = _names(object_at(part, "valueCodeableConcept"))
            text = next((name for name in names if not any(map(str.isdigit, name))), "")
        if not text:
            has_value = not quantity and any(key.startswith("value") for key in part)
            return self.builder.skip(test, QUALITATIVE if has_value else NO_VALUE)
        text = text_at(quantity, "comparator") + text
        standing = _STANDINGS.get(status, Standing.FINAL)
        return self.builder.add_printed(test, time, text, _unit(quantity), _lab_range(part), standing=standing)

    def add_condition(self, condition: Json) -> None:
        status, concept = _codes(condition.get("clinicalStatus")), object_at(condition, "code")
        of_one_visit = any("encounter-diagnosis" in _codes(kind) for kind in objects_at(condition, "category"))
        has_ended = any(key.startswith("abatement") for key in condition)
        is_active = status & _ACTIVE if status else not (of_one_visit or has_ended)
        if not is_active or _codes(condition.get("verificationStatus")) & _UNCONFIRMED or not _names(concept):
            return self.builder.skip(Test("Condition"), "not recorded as a named, active and confirmed diagnosis")
        codes = [c for c in objects_at(concept, "coding") if "icd10" in text_at(c, "system").lower().replace("-", "")]
        time = self._time(condition, "onsetDateTime", "onsetPeriod", "recordedDate")
        icd10 = text_at(codes[0], "code") if codes else None
        return self.builder.add_condition(Condition(name=_names(concept)[0], icd10=icd10, time=time))


def _read(resources: Callable[[], Iterable[tuple[Json, str]]], builder: Builder, roster: Roster) -> None:
    reader = _Reader(builder, roster)
    subjects, results = set[str](), 0
    for resource, url in resources():
        kind = text_at(resource, "resourceType")
        if kind in _CONTEXT or "hasMember" in resource:
            reader.learn(resource, url)
        elif kind == "Observation" and not roster.only_listing and (roster.chosen or len(subjects) < 2):
            results += reader.is_ours(resource)
            check_results(results)  # before the slow pass
        if reference := text_at(resource, "subject", "reference"):
            subjects.add(_address(reference))
    patient_count = len({reader.patient_ids.get(address, address) for address in subjects} | set(roster.ids))
    for resource, url in resources():
        kind = text_at(resource, "resourceType")
        if kind == "Observation" and reader.admits(resource, patient_count):
            reader.add_observation(resource, url)
        elif kind == "Condition" and reader.admits(resource, patient_count):
            reader.add_condition(resource)
        elif kind not in _READ and reader.is_ours(resource):
            reader.note_unread(kind)


def _shelve(resources: Callable[[], Iterable[tuple[Json, str]]], builder: Builder, sorter: Sorter) -> None:
    reader = _Reader(builder, sorter)
    for resource, url in resources():
        if text_at(resource, "resourceType") == "Patient":
            sorter.shelf.put(reader.learn_patient(resource, url), (resource, url))
    for resource, url in resources():
        kind, patient = text_at(resource, "resourceType"), reader.subject(resource)
        if kind not in _READ and not patient:
            reader.note_unread(kind)
        elif kind not in _READ:
            sorter.shelf.put(patient, ({key: resource[key] for key in _OUTLINE if key in resource}, url))
        elif kind != "Patient":
            is_person = patient and not patient.startswith(_NOT_PEOPLE)
            sorter.shelf.put(patient if is_person else EVERYONE, (resource, url))
            if is_person and kind not in _CONTEXT:
                sorter.admits(patient)
    sorter.read_one = lambda patient, *into: _read(lambda: sorter.shelf.rows(patient), *into)


def read_fhir(documents: Callable[[], Iterable[Any]], builder: Builder, roster: Roster) -> None:
    """`documents` is called twice, so that a bulk export is never held whole: references point both ways."""

    def resources() -> Iterator[tuple[Json, str]]:
        return (found for document in documents() for found in _resources(document))

    return _shelve(resources, builder, roster) if isinstance(roster, Sorter) else _read(resources, builder, roster)
