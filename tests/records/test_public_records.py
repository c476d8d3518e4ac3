import csv
import gzip
from collections import Counter

import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import as_record, list_patients, load_record

CAUSES = ("no usable result", "no results", "--patient", "no table of results", "knowledge base", "pass the folder")


def test_every_file_is_read_or_refused_with_its_cause(shared_data):
    read = Counter()
    for path in (shared_data / "records").glob("*/*"):
        try:
            record = load_record(path)
        except RecordError as error:
            assert any(cause in str(error) for cause in CAUSES), error
        else:
            assert as_record(record) == record
            read[path.parent.name] += 1
    assert (read["synthea"], read["hl7v2"], read["cotcagent"]) == (4, 4, 1)
    assert read["fhir-examples"] >= 50


def test_every_mimic_row_is_used_or_counted(shared_data):
    folder = shared_data / "records/mimic-iv-demo"
    expected = Counter()
    for table in ("labevents", "omr"):
        with gzip.open(folder / f"{table}.csv.gz", "rt") as file:
            for row in csv.DictReader(file):
                expected[row["subject_id"]] += 2 if "/" in row.get("result_value", "") else 1
    patients = list_patients(folder)
    assert len(patients) == 100
    for patient in patients:
        record = load_record(folder, patient=patient)
        used, skipped = sum(len(s.points) for s in record.series), sum(entry.count for entry in record.skipped)
        assert used + skipped == expected[patient]
        assert record.age and record.sex and not record.conditions


def test_mimic_agrees_with_its_fhir_copy(shared_data):
    tables, fhir = (
        load_record(shared_data / "records" / name, patient="10007795")
        for name in ("mimic-iv-demo", "mimic-iv-demo-fhir")
    )
    last_years = [max(s.points[-1].time for s in record.series).year for record in (tables, fhir)]
    assert tables.sex == fhir.sex
    assert last_years[0] - tables.age == pytest.approx(last_years[1] - fhir.age, abs=1.5)
