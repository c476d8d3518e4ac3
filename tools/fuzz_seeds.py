"""The valid inputs that `fuzz.py` starts from, and the pieces that it puts into them. All are made up."""

import io
import json
from datetime import datetime
from typing import Any

_WORDS = """
0 -1 1e999 1e-999 1e308 nan inf -inf 0.0 1,250 1.250 99999999999999999999 ² ٣ ① İ ſ ß ǅ ﬁ ½ 痛 👍 \ud800 \u200b
\u202e 0000-00-00 9999-12-31 0001-01-01 2300-12-31T24:59:60+99:99 1901-01-01T00:00-23:59 13/13/13 02/03/04
69999.9 120/80 0/0 5'10" " ' , ; | ^ ~ \\ & : = [ ] { } ( ) < > % * ! # / . - + ? &#0; <br> ``` sep=; MSH PID
OBX Total patient date value unit sex age name id mg/dL 10^9/L 0-4 none severe Creatinine Patient Bundle
Observation graded fever cough remove: findings: parents: no not yes never ago years weeks pregnant stop skip
why actually first only all except kg BP °F 1/0 0/7 million
"""
WORDS = [
    *_WORDS.split(),
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\x1b[0m",
    "\x85",
    "9" * 400,
    "9" * 5000,
    "a " * 300,
    "(" * 300,
]
NUMBERS = [0, -1, 0.5, 101, 10**6, 10**30, 10**400, 1e39, 1e200, 1e308, -1e308, 1e-320, float("nan"), float("inf")]
VALUES: list[Any] = [
    *(None, True, False, 0, "x"),
    *([], {}, [[]], [{}], [None], [""], {"": None}, json.loads("[" * 45 + "]" * 45)),
]

TABLES = [
    "date,test,value,unit,range,status\n2024-01-15,Creatinine,1.1,mg/dL,0.7 - 1.3,final\n"
    '2024-06-20T08:00+02:00,Creatinine,150 H,µmol/L,<110,\n2024-06-20,BP,142/91,,,\n2024-06-21,headache,"severe",,,\n',
    "Sex: F;Age: 58\nDatum;Sodium;Potassium (mmol/L)\nunit;mmol/L;\n15.01.2024;140;4,2\n16.02.2024;<120;5,1\n",
    "Patient: 7\nDOB: 1960-01-02\ntest\tunit\t2024-01-15\t20 Jun 2024\nUrinalysis\nProtein\tg/L\t0.1\t2+\n",
]
_POINTS = [{"time": f"2024-0{n}-15", "value": 1 + n / 4, "low": 0.6, "high": 1.2} for n in range(1, 6)]
_RECORD = {
    "age": 58,
    "sex": "female",
    "series": [
        {"key": "creatinine", "unit": "mg/dL", "points": _POINTS},
        {"key": "headache", "kind": "graded", "points": [{"time": "2024-06-20", "value": 3}]},
        {"key": "odd", "points": [{"time": f"2024-0{n}-20", "value": n, "censored": None} for n in range(1, 5)]},
    ],
    "conditions": [{"name": "Type 2 diabetes", "icd10": "E11.9", "time": "2020-01-01"}],
    "skipped": [{"item": "a", "reason": "b", "count": 1}],
}


def _resources(patient: str) -> list[dict[str, Any]]:
    shared = {"subject": {"reference": f"Patient/{patient}"}, "effectiveDateTime": "2024-01-15T08:00:00Z"}
    result = {
        "code": {"text": "Sodium", "coding": [{"system": "http://loinc.org", "code": "2951-2"}]},
        "valueQuantity": {"value": 140, "unit": "mmol/L", "comparator": "<"},
        "referenceRange": [{"low": {"value": 135}, "high": {"value": 145}}],
    }
    return [
        {"resourceType": "Patient", "id": patient, "gender": "male", "birthDate": "1960-01-02"},
        {"resourceType": "Observation", "id": f"o{patient}", "status": "final", "component": [result]}
        | shared
        | result,
        {"resourceType": "DiagnosticReport", "result": [{"reference": f"Observation/o{patient}"}]} | shared,
        {"resourceType": "Condition", "code": {"text": "Gout"}, "onsetDateTime": "2020"} | shared,
    ]


_AUTHORS = {"patient_info": {"id": "p"}, "s": {"头痛": {"时间序列": ["2024-01-02"], "严重程度": ["轻度"]}}}
_BUNDLE = {"resourceType": "Bundle", "entry": [{"fullUrl": "urn:uuid:1", "resource": r} for r in _resources("a")]}
JSON_RECORDS = [
    *(json.dumps(document, ensure_ascii=False) for document in (_RECORD, _BUNDLE, _AUTHORS)),
    json.dumps([{"date": "2024-01-15", "test": "Sodium", "value": 140.5}] * 2),
    "\n".join(map(json.dumps, _resources("a"))),
]
HL7 = (
    "MSH|^~\\&|LAB\rPID|1||a~b||Doe^J||19600102|F\rOBR|1|||^Panel|||202401150800+0100\r"
    "OBX|1|NM|2951-2^Sodium^LN||140|mmol/L|135-145||||F\rOBX|2|SN|^CRP||<^5|mg/L|||||C\rSPM|1|||^Serum\r"
)
MANY = [
    "patient,date,test,value,unit\na,15/01/2024,Creatinine,1.1,mg/dL\nb,01/02/2024,Sodium,140,mmol/L\n"
    "a,03/04/2024,Creatinine,1.250,mg/dL\nc,03/04/2024,outcome,1,\n",
    "mrn,date,sex,age,sodium,crp\n1,2024-01-15,F,58,140,<5\n2,2024-01-16,M,30,131,\n1,2024-02-15,F,58,139,9\n",
    HL7 + HL7.replace("a~b", "c"),
    "\n".join(map(json.dumps, _resources("a") + _resources("b"))),
]
MIMIC = {
    "labevents.csv": "subject_id,hadm_id,itemid,charttime,value,valuenum,valueuom,ref_range_lower,ref_range_upper,"
    "comments\n1,5,50983,2150-01-02 08:00:00,140,140,mEq/L,135,145,\n2,,50983,2150-01-02,,,mEq/L,,,<100. Low",
    "d_labitems.csv": "itemid,label,fluid\n50983,Sodium,Blood",
    "patients.csv": "subject_id,gender,anchor_age,anchor_year\n1,F,60,2150\n2,M,50,2150",
    "omr.csv": "subject_id,chartdate,result_name,result_value\n1,2150-01-02,Blood Pressure,120/80",
}
CASES = [
    json.dumps({"id": 1, "text": "Tired, with swollen ankles", "record": _RECORD, "as_of": "2024-07-01"}),
    json.dumps(
        {"age": 30, "sex": "male", "present": ["cough"], "absent": ["fever"], "options": ["Influenza", "Asthma"]}
        | {"hidden": {"text": "wheeze", "present": ["headache"]}}
        | {"gold": {"names": ["Asthma"], "ids": [], "urgency": "routine"}}
    ),
]
EDGES = 'disease,finding,frequency,phi,prevalence,question\nFlu,fever,0.9,0.8,20,"Hot?"\nFlu,b,20%,,,\nCold,b,1,,5,\n'
KB = """[@file]
version: 1
provenance: made up

[wobble]
label: Wobbling
parents: headache
kind: symptom
system: nerves
base: 0.05
ages: 10 55
ask: Do you wobble?
say: wobble; "all wobbly"
cues: wobbly

[wobbles]
name: Wobbles
icd10: I30.9
system: nerves
about: Made up.
urgency: urgent
rate: 28
ages: 0.2 0.3 1 8 10 8 6
female: 35
lasts: hours 30, days 60, weeks 10
sudden: 45
findings: wobble 95!, cough 80,
  crp.high.acute 80
against: chest_pain
"""
KB_FINDINGS = ("headache", "cough", "chest_pain", "pain")
_SYMPTOMS = [{"symptom_name": "头痛", "specificity": True}, {"symptom_name": "cough"}]
AUTHORS_KB = json.dumps({"疾病库": [{"疾病ID": n, "疾病名称": f"病{n}", "症状列表": _SYMPTOMS[n:]} for n in range(2)]})
SHEET = (
    "disease,finding,percent,sheet_version,rater:a,rater:b,adjudication\n"
    "influenza,fever,85,1,accept,accept,\ninfluenza,cough,12.5,1,yes,no,reject\ninfluenza,headache,5,1,no,no,\n"
)
TEXTS = [
    "I'm a 58-year-old woman, 12 weeks pregnant. Sharp chest pain for 3 days, 8/10, worse lying down.\nyes, no\nstop",
    "Temp 38.5 °C, BP 90/60, HR 120, Na 121 mmol/L, WBC 15,000/mm3. Lost 5 kg in 2 months. Smokes 20/day.\nwhy?\nskip",
    "My son, 6 months old, has had a rash since last week; no fever or cough.\nonly the second\nactually, no\nhe is 2",
    "Mother had breast cancer at 45. BMI 32, 5 ft 4 in, 180 lb, cough x 3/7.\nall except 2\n1 yes 2 no",
]


def workbook() -> bytes:
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    sheet = book.worksheets[0]
    for row in (["date", "test", "value"], [datetime(2024, 1, 15), "Sodium", 140], [None, "HbA1c", 0.065]):
        sheet.append(row)
    sheet.append([datetime(2024, 2, 15), "Sodium", "=C2+1"])
    sheet["C3"].number_format = "0.0%"
    sheet.merge_cells("A2:A3")
    book.save(content)
    return content.getvalue()
