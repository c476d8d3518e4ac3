"""FHIR, HL7 v2, the authors' JSON, the project's own, MIMIC-IV, and what any reader does with bad input."""

import contextlib
import gzip
import json
import random
from datetime import datetime

import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import (
    Record,
    as_record,
    limits,
    list_patients,
    load_record,
    merge_records,
    mimic_admissions,
    parse_record,
)


def concept(code, system="http://loinc.org", text="x"):
    return {"coding": [{"system": system, "code": code}], "text": text}


def observation(code, value, unit, patient="a", **more):
    subject = {"reference": f"Patient/{patient}"}
    fields = {"code": code, "subject": subject, "effectiveDateTime": "2024-01-02T08:00:00+01:00"}
    return {"resourceType": "Observation", **fields, "valueQuantity": {"value": value, "unit": unit}, **more}


def condition(status, code, **more):
    return {"resourceType": "Condition", "clinicalStatus": concept(status), "code": code, **more}


def bundle(*resources):
    return json.dumps({"resourceType": "Bundle", "entry": [{"resource": item} for item in resources]}).encode()


PATIENT = {"resourceType": "Patient", "id": "a", "gender": "male", "birthDate": "1964-01-02"}
CREATININE = concept("2160-0")
FHIR = bundle(
    PATIENT,
    observation(CREATININE, 176.8, "umol/L", referenceRange=[{"high": {"value": 88.4, "unit": "umol/L"}}]),
    observation(CREATININE, 9, "mg/dL", status="entered-in-error"),
    observation(concept("99999-9", text="Glucose"), 500, "mg/dL"),
    observation({"text": "Sodium"}, 30, "mmol/L", specimen={"display": "Urine sample"}),
    observation({"text": "Troponin T"}, 0, "", valueQuantity={"value": 0.01, "comparator": "<", "unit": "ng/mL"}),
    {
        "resourceType": "Observation",
        "effectiveDateTime": "2024-01-02",
        "component": [observation(concept("8480-6"), 150, "mm[Hg]")],
    },
    condition("active", concept("E11.9", "http://hl7.org/fhir/sid/icd-10-cm", "Diabetes")),
    condition("active", concept("90560007", "http://snomed.info/sct", "Gout")),
    condition("resolved", {"text": "Pneumonia"}),
    condition("active", {"text": "Lupus"}, verificationStatus=concept("refuted")),
)
HL7 = (
    "MSH|^~\\&|lab||||20240105||ORU^R01|1|P|2.5\rPID|1||77^^^x||Doe^Jane||19640102|F\r"
    "OBR|1|||1^Chemistry|||202401020800\r"
    "OBX|1|NM|2160-0^Creat^LN||176.8|umol/L|44.2-88.4|H|||P\r"
    "OBX|2|SN|t^Troponin T||<^0.01|ng/mL|||||F\r"
    "OBX|3|NM|w^WBC||7.5|10\\S\\9/L|||||F\r"
    "OBX|4|NM|k^Potassium||7.5|mmol/L|||||F\r"
    "OBR|2|||2^Other|||202401020800\rOBX|1|NM|g^Glucose||100|mg/dL|||||F\rSPM|1|||UR^Urine\r"
    "MSH|^~\\&|lab||||20240106||ORU^R01|2|P|2.5\rPID|1||77||Doe^Jane||19640102|F\r"
    "OBR|1|||1^Chemistry|||202401020800\r"
    "OBX|1|NM|2160-0^Creat^LN||265.2|umol/L|44.2-88.4|H|||C\r"
    "OBX|2|NM|k^Potassium||7.5|mmol/L|||||W\r"
)
POINTS = [{"time": "2024-03-01T10:00:00+02:00", "value": 176.8}, {"time": 20240102, "value": "88.4"}]
OWN = {"age": 60, "sex": "F", "series": [{"key": "Creatinine", "unit": "umol/L", "points": POINTS}]}
AUTHORS = {"基础体征": {"头痛": {"时间序列": [f"2024-01-0{n}" for n in range(1, 8)]}}}
AUTHORS["基础体征"]["头痛"]["严重程度"] = ["无", "轻微", "轻度", "中度", "严重", "危重", "极重"]


def test_fhir(values, left_out):
    record = parse_record(FHIR)
    assert values(record) == {
        "creatinine": [2],
        "systolic_bp": [150],
        "troponin_t": [0.01],
        "urine_sodium": [30],
        "Glucose (code 99999-9)": [500],
    }
    assert record.series[0].points[0].high == pytest.approx(1, rel=1e-3)
    assert record.series[2].points[0].censored == "<"
    assert (record.age, record.sex) == (60, "male")
    assert [(found.name, found.icd10) for found in record.conditions] == [("Diabetes", "E11.9"), ("Gout", None)]
    assert (left_out(record, "entered-in-error"), left_out(record, "active and confirmed")) == (1, 2)


def test_a_fhir_result_takes_its_time_and_specimen_from_its_panel():
    result = observation({"text": "Glucose"}, 100, "mg/dL", id="g", effectiveDateTime=None)
    panel = {
        "resourceType": "Observation",
        "id": "p",
        "code": {"text": "Urinalysis"},
        "hasMember": [{"reference": "Observation/g"}],
    }
    report = {
        "resourceType": "DiagnosticReport",
        "effectiveDateTime": "2023-05-06",
        "result": [{"reference": "Observation/p"}],
    }
    (series,) = parse_record(bundle(result, panel, report)).series
    assert (series.key, series.points[0].time) == ("urine_glucose", datetime(2023, 5, 6))


def test_bulk_fhir_as_a_folder_or_as_files(tmp_path, values):
    people = [PATIENT, PATIENT | {"id": "b", "gender": "female", "identifier": [{"value": "42"}]}]
    results = [observation(CREATININE, 1, "mg/dL"), observation(CREATININE, 3, "mg/dL", "b")]
    for name, resources in (("Observation", results), ("Patient", people)):
        (tmp_path / f"{name}.ndjson.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, resources)).encode()))
    assert list_patients(tmp_path) == ["a", "b"]
    record = load_record(tmp_path, patient="42")
    assert (values(record), record.sex) == ({"creatinine": [3]}, "female")
    assert load_record(*sorted(tmp_path.iterdir()), patient="b") == record
    with pytest.raises(RecordError, match="2 patients"):
        load_record(tmp_path)


def test_hl7_with_a_correction_and_a_withdrawal(values):
    record = parse_record(HL7.encode())
    assert values(record) == {"creatinine": [3], "troponin_t": [0.01], "urine_glucose": [100], "wbc": [7.5]}
    assert (record.age, record.sex) == (60, "female")
    with pytest.raises(RecordError, match="2 patients"):
        parse_record(HL7.replace("|77||", "|78||").encode())


def test_the_authors_grades_keep_their_order(values):
    assert values(parse_record(json.dumps(AUTHORS).encode())) == {"Headache": [0, 0.5, 1, 2, 3, 3.5, 4]}


def test_hand_written_json_is_normalised(values):
    record = as_record(OWN)
    assert values(record) == {"creatinine": [1, 2]}
    assert [point.time for point in record.series[0].points] == [datetime(2024, 1, 2), datetime(2024, 3, 1, 10)]
    assert (record.age, record.sex, record.series[0].unit) == (60, "female", "mg/dL")
    assert parse_record(json.dumps(OWN).encode()) == record


def test_a_record_that_claims_to_be_known_is_still_checked(values):
    points = [{"time": "2024-01-02", "value": 88.4}]
    series = {"key": "creatinine", "label": "Creatinine", "unit": "umol/L", "known": True, "points": points}
    assert values(as_record(Record.model_validate({"series": [series]}))) == {"creatinine": [1]}


@pytest.mark.parametrize("content", [FHIR, HL7.encode(), json.dumps(AUTHORS).encode()], ids=["fhir", "hl7", "authors"])
def test_a_clean_record_is_left_alone(content):
    record = parse_record(content)
    assert as_record(record) is record
    assert as_record(record.model_dump(mode="json")) == record
    assert parse_record(record.model_dump_json().encode()) == record


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("labs.csv", "never opened"),
        ({}, "no results"),
        ({"path": "labs.csv"}, "`path` is not a field"),
        (OWN | {"age": 300}, "`age` is wrong"),
        ({"series": [{"key": "sodium", "points": [{"date": "2024-01-02", "value": 140}]}]}, "`date` is not a field"),
        ({"series": [{"key": "sodium", "points": [{"time": "2024-01-02", "value": True}]}]}, "no usable result"),
    ],
)
def test_as_record_refuses(value, cause):
    with pytest.raises(RecordError, match=cause):
        as_record(value)


def test_merging(tmp_path, values):
    later = {"series": [{"key": "creatinine", "unit": "mg/dL", "points": [{"time": "2026-03-02", "value": 3}]}]}
    merged = merge_records(OWN, later)
    assert (values(merged), merged.age) == ({"creatinine": [1, 2, 3]}, 62)
    (tmp_path / "a.json").write_text(json.dumps(OWN))
    (tmp_path / "b.csv").write_text("date,creatinine (mg/dL)\n2026-03-02,3\n")
    assert load_record(tmp_path / "a.json", tmp_path / "b.csv") == merged
    for other in ({"sex": "male"}, {"age": 30}):
        with pytest.raises(RecordError, match="one person"):
            merge_records(OWN, later | other)


def test_mimic(tmp_path, values):
    labs = [
        "subject_id,hadm_id,itemid,charttime,value,valuenum,valueuom,ref_range_lower,ref_range_upper,comments",
        "1,10.0,50912.0,2152-07-01 08:00:00,___,1.4,mg/dL,0.5,1.2,",
        "2,20,50912,2150-01-01 08:00:00,3,3,mg/dL,,,",
        "1,11,51003,2152-07-01 09:00:00,,,ng/mL,,,<0.01.  Above 0.10 is raised.",
        "1,,1,2152-07-01 08:00:00,60,60,mg/dL,,,",
    ]
    (tmp_path / "labevents.csv").write_text("\n".join(labs))
    (tmp_path / "d_labitems.csv").write_text("itemid,label,fluid\n1,Glucose,Pleural\n")
    (tmp_path / "patients.csv").write_text("subject_id,gender,anchor_age,anchor_year\n1,F,50,2150\n2,M,70,2150\n")
    (tmp_path / "omr.csv").write_text(
        "subject_id,chartdate,result_name,result_value\n1,2151-01-01,Blood Pressure,110/70\n"
    )
    record = load_record(tmp_path, patient="1")
    expected = {"creatinine": [1.4], "troponin_t": [0.01], "systolic_bp": [110], "diastolic_bp": [70]}
    assert values(record) == expected | {"Glucose (pleural)": [60]}
    assert (record.age, record.sex) == (52, "female")
    assert load_record(tmp_path, patient="1") == record  # now from the index
    admissions = {found.hadm_id: list(values(found.record)) for found in mimic_admissions(tmp_path)}
    assert admissions == {"10": ["creatinine"], "11": ["troponin_t"], "20": ["creatinine"]}
    (tmp_path / "labevents.csv").write_text("\n".join(labs)[:-9])
    with pytest.raises(RecordError, match="line 5 is cut short"):
        load_record(tmp_path, patient="1")


BAD = {
    "it is empty": b" \n",
    "binary": bytes(range(256)),
    "a PDF": b"%PDF-1.7",
    "XML": b"<?xml version='1.0'?><Bundle/>",
    "JSON is cut short": FHIR[:-30],
    "gzip data is cut short": gzip.compress(FHIR)[:-30],
    "nested too deeply": b"[" * 100_000,
    "appears twice": b'{"age": 5, "age": 50, "series": []}',
    "no table of results": b"Dear doctor,\nI am tired.\n",
    "no results": b"date,test,value,unit\n",
    "millions of parts": b"[" + b"{}," * 1_600_000 + b"{}]",
    "columns": b"date" + b",x" * 6000,
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_is_refused_with_its_cause(cause):
    with pytest.raises(RecordError, match=f"^upload: .*{cause}"):
        parse_record(BAD[cause], name="upload")


@pytest.mark.parametrize(
    ("limit", "cause"), [("DOCUMENT_BYTES", "unpacked"), ("LINES", "lines"), ("RESULTS", "results")]
)
def test_limits(monkeypatch, limit, cause):
    content = gzip.compress(b"date,sodium\n" + b"2024-01-02,140\n" * 200)
    assert parse_record(content).series
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(RecordError, match=f"over .*{cause}"):
        parse_record(content)


def test_a_broken_character_in_a_name_does_not_break_the_record():
    record = as_record({"series": [{"key": "foo\ud800", "label": "Creatinine", "points": POINTS}]})
    assert json.loads(record.model_dump_json())["series"][0]["key"] == "foo"


def test_a_huge_heading_is_cut_down(read):
    (series,) = read("date," + "a (" * 40_000, "2024-01-02,1").series
    assert len(series.key) <= limits.NAME_CHARACTERS


def test_a_missing_file_or_a_wrong_option_is_refused(tmp_path):
    with pytest.raises(RecordError, match="no file"):
        load_record(tmp_path / "labs.csv")
    with pytest.raises(RecordError, match="neither"):
        load_record(tmp_path)
    with pytest.raises(RecordError, match="dmy or mdy"):
        parse_record(FHIR, date_order="european")


def damaged(rng, content):
    pieces = [
        b",",
        b'"',
        b"\n",
        b"|",
        b"^",
        b"\xff",
        b"\0",
        b"9" * 40,
        b"-",
        b"/",
        b":",
        b"(",
        b"e999",
        "²٣".encode(),
        b"",
    ]
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        content = content[:at] + rng.choice(pieces) + content[at + rng.choice([0, 1, 3, 12]) :]
    return content


def misshapen(rng, value):
    if rng.random() < 0.06:
        return rng.choice([None, True, -1, 1e308, 10**400, "", "x", "\ud800", [], [None], {}, [value], {"a": value}])
    if isinstance(value, dict):
        return {key: misshapen(rng, inner) for key, inner in value.items()}
    return [misshapen(rng, inner) for inner in value] if isinstance(value, list) else value


def test_damaged_input_gives_a_sound_record_or_a_refusal():
    rng = random.Random(0)
    texts = [
        HL7.encode(),
        b"Sex: F,Age: 58\npatient,date,time,test,value,unit,range\n"
        + b"a,31/01/2024,08:00,Creat,1.4 H,mg/dL,0.7-1.3\n" * 2,
        b"Date;BP;Weight (kg);foo\n2024-01-02;120/80;80,5;mild\n",
        b"Test,Unit,2024-01-02,3 Feb 2024\nSodium,mmol/L,140,<131\n",
    ]
    documents = [json.loads(FHIR), OWN, AUTHORS, parse_record(FHIR).model_dump(mode="json")]
    read = 0
    for _ in range(300):
        for content in (damaged(rng, rng.choice(texts)), json.dumps(misshapen(rng, rng.choice(documents))).encode()):
            record = None
            with contextlib.suppress(RecordError):
                record = parse_record(content)
            if record:
                assert as_record(json.loads(record.model_dump_json())) == record, content
                read += 1
    assert read > 200
