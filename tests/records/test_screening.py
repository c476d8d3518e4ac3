"""One pass over many patients gives each the record that reading them alone does."""

import gzip
import json
import random
import subprocess
import sys
from contextlib import closing

import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import limits, list_patients, load_record
from cotc_graph_agent.records.screening import Screen
from cotc_graph_agent.records.source import Source

LONG = (
    """Ward export
patient;date;test;value;unit;sex
a;01/02/2024;Creatinine;1,250;mg/dL;F
b;25/02/2024;Creatinine;1,1;mg/dL;M
;03/02/2024;Sodium;140;mmol/L;
a;03/04/2024;Creatinine;1,900;mg/dL;F
c;soon;Sodium;140;mmol/L;
b;05/03/2024;Sodium;141;mmol/L;M;extra
d;05/03/2024;Sodium;141;mmol/L;M
d;06/03/2024;Sodium;141;mmol/L;F
Total;;;3;;
"""
    + ";03/02/2024;Sodium;140;mmol/L;;extra\nb;never;Sodium;1;;\n" * 25
)
WIDE = """mrn,date,sodium,potassium
1,2024-01-02T08:00+09:00,140,4
2,2024-01-02T08:00-05:00,131,
1,2024-02-02T08:00-05:00,139,5
"""
SECTIONS = "".join(f"Patient: p{n}\nSex: F\ndate,test,value\n2024-01-0{n},Sodium,13{n}\n\n" for n in (1, 2, 1))
ROWS = json.dumps([{"patient": n % 2, "date": f"2024-01-0{n}", "sodium": 130 + n} for n in range(1, 5)])
AUTHORS = json.dumps(
    [
        {"patient_info": {"id": f"p{n}"}, "s": {"头痛": {"时间序列": ["2024-01-02"], "严重程度": ["轻度"]}}}
        for n in (1, 2)
    ]
)
HL7 = "".join(
    f"MSH|^~\\&|LAB\r{pid}OBR|1||||||2024010{n}\rOBX|1|NM|2951-2^Sodium||13{n}|mmol/L|||||F\rDG1|1\r"
    for n, pid in enumerate(["PID|1||a||||19700101|F\r", "PID|1||b~a2||||19800101|M\r", "", "PID|1||a2\r"], 1)
)


def observation(patient, time, **more):
    resource = {"resourceType": "Observation", "code": {"text": "Sodium"}, "valueQuantity": {"value": 140}}
    return resource | {"effectiveDateTime": time} | ({"subject": {"reference": patient}} if patient else {}) | more


FHIR = "\n".join(
    json.dumps(resource)
    for resource in [
        {
            "resourceType": "DiagnosticReport",
            "subject": {"reference": "Patient/a"},
            "effectiveDateTime": "2024-01-02T08:00:00+09:00",
            "result": [{"reference": "Observation/undated"}],
        },
        observation("Patient/b", "2024-01-02T08:00:00-05:00"),
        observation("Patient/a", None, id="undated"),
        observation("", "2024-01-03"),
        observation("Group/g", "2024-01-03"),
        {"resourceType": "Organization"},
        {"resourceType": "Encounter", "subject": {"reference": "Patient/b"}},
        {"resourceType": "Patient", "id": "a", "gender": "female", "birthDate": "1970-01-01"},
        {"resourceType": "Patient", "id": "empty"},
    ]
)


def outcome(read, *arguments, **options):
    try:
        return read(*arguments, **options)
    except RecordError as error:
        return str(error)


def screened(path, **options):
    with closing(Screen(path, **options)) as screen:
        records = {patient: outcome(screen.record, patient) for patient in screen.patients}
    assert records == {patient: outcome(load_record, path, patient=patient, **options) for patient in records}
    return records


@pytest.mark.parametrize(
    "content", [LONG, gzip.compress(LONG.encode()), WIDE, SECTIONS, ROWS, AUTHORS, HL7, FHIR], ids=len
)
def test_each_format(write, content):
    path = write("labs", content)
    records = screened(path)
    assert sorted(records) == sorted(list_patients(path))
    assert sum(not isinstance(record, str) for record in records.values()) >= 2


def test_one_patients_rows_settle_the_dates_and_decimals_of_another(write):
    records = screened(write("labs.csv", LONG))
    assert [(p.time.month, p.value) for p in records["a"].series[0].points] == [(2, 1.25), (4, 1.9)]
    assert "no usable result" in records["c"]
    assert "a female and of a male" in records["d"]


def test_another_patients_report_does_not_set_the_time_zone(write):
    assert load_record(write("all.ndjson", FHIR), patient="b").series[0].points[0].time.hour == 8


def test_rows_of_nobody_belong_to_an_only_patient(write):
    (record,) = screened(write("labs.csv", "patient,date,sodium\na,2024-01-02,140\n,2024-01-03,141\n")).values()
    assert len(record.series[0].points) == 2


def test_a_file_that_names_nobody_is_refused(write):
    with pytest.raises(RecordError, match="names no patients"):
        Screen(write("labs.csv", "date,sodium\n2024-01-02,140\n"))


def test_one_long_record_costs_only_itself(write, monkeypatch):
    monkeypatch.setattr(limits, "RESULTS", 100)
    records = screened(write("labs.csv", "patient,date,sodium\n" + "a,2024-01-02,140\n" * 101 + "b,2024-01-02,140\n"))
    assert "over 100 results" in records["a"]
    assert records["b"].series


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_are_read_in_one_pass(write, monkeypatch, seed):
    rng = random.Random(seed)
    cells = (["", *"abcdefgh"], ["03/04/2024", "13/04/2024", "?"], ["Sodium", "CRP", "Odd"], ["1,250", "140", "<5", ""])
    rows = [";".join(map(rng.choice, cells)) for _ in range(600)]
    path = write("labs.csv", "\n".join(["patient;date;test;value", *rows, ""]))
    expected, passes, lines = screened(path, decimal="comma"), [], Source.lines
    monkeypatch.setattr(Source, "lines", lambda source: passes.append(1) or lines(source))
    with closing(Screen(path, decimal="comma")) as screen:
        assert {patient: screen.record(patient) for patient in screen.patients} == expected
    assert (len(expected), len(passes)) == (8, 1)


def test_mimic_patients_with_labs_or_with_details_alone(write, tmp_path):
    columns = "subject_id,hadm_id,itemid,charttime,value,valuenum,valueuom,ref_range_lower,ref_range_upper,comments"
    write("labevents.csv", columns + "".join(f"\n{n},,50983,2150-01-02,140,140,mEq/L,,," for n in (2, 1, 2)) + "\n")
    write("d_labitems.csv", "itemid,label,fluid\n50983,Sodium,Blood\n")
    write("patients.csv", "subject_id,gender,anchor_age,anchor_year\n1,F,60,2150\n3,M,50,2150\n")
    records = screened(tmp_path)
    assert (list(records), records["1"].sex, records["2"].sex) == (["1", "2", "3"], "female", None)
    assert "holds no results" in records["3"]


def test_the_record_model_comes_without_the_readers():
    code = "import sys; from cotc_graph_agent.records import Record; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in modules if name.startswith("cotc_graph_agent.records.")] == [
        "cotc_graph_agent.records.model"
    ]
