"""Names, units, numbers and dates, through a long table."""

import csv
from datetime import datetime

import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.records.names import Test as Described
from cotc_graph_agent.records.names import find_analyte
from cotc_graph_agent.records.units import conversion

HEAD = "date,test,value,unit"
ANCHOR = "2024-01-01,Sodium,140,mmol/L"


@pytest.mark.parametrize(
    ("name", "value", "unit", "key", "expected"),
    [
        ("CREATININE, SERUM", "88.4", "µmol/L", "creatinine", 1.0),
        ("Creatinine", "88.4", "Âµmol/L", "creatinine", 1.0),
        ("Creatinine", "88.4 umol/l H", "", "creatinine", 1.0),
        ("2160-0", "1.4 H", "mg/dL", "creatinine", 1.4),
        ("肌酐", "88.4", "μmol/L", "creatinine", 1.0),
        ("Glucose", "5.55", "mmol/L", "glucose", 100),
        ("Urea", "42.9", "mg/dL", "bun", 20),
        ("BUN", "42.9", "mg/dL", "bun", 42.9),
        ("CRP", "2", "mg/dL", "crp", 20),
        ("HbA1c", "48", "mmol/mol", "hba1c", 6.54),
        ("Haemoglobin", "135", "g/L", "hemoglobin", 13.5),
        ("Platelets", "250", "G/L", "platelets", 250),
        ("Platelets", "250 000", "/mm³", "platelets", 250),
        ("WBC", "7.5", "×10⁹/L", "wbc", 7.5),
        ("WBC", "12", "/hpf", "urine_wbc", 12),
        ("Neutrophils", "60", "%", "neutrophils_percent", 60),
        ("Neutrophils", "6", "K/uL", "neutrophils", 6),
        ("Glucose (urine)", "100", "mg/dL", "urine_glucose", 100),
        ("Calcium (ionized)", "1.2", "mmol/L", "ionized_calcium", 1.2),
        ("SGPT/ALT", "30", "IU/L", "alt", 30),
        ("Temp", "98.6", "°F", "temperature", 37),
        ("Weight (lbs)", "220.46", "", "weight", 100),
        ("Height", "5'10\"", "", "height", 177.8),
        ("Base excess", "−3.5", "mmol/L", "base_excess", -3.5),
        ("Creatinine", "1.1", "", "creatinine", 1.1),
        ("Creatinine", "88.4", "", "creatinine", 1.0),
    ],
)
def test_a_result_reaches_its_analyte_and_unit(read, name, value, unit, key, expected):
    (series,) = read("date\ttest\tvalue\tunit", f"2024-01-02\t{name}\t{value}\t{unit}").series
    assert (series.key, series.known) == (key, True)
    assert series.points[0].value == pytest.approx(expected, rel=0.003)


@pytest.mark.parametrize("name", ["Cholesterol/HDL", "Creatinine (dialysate)", "Glucose (2 h)", "Vitamin K", "Foo"])
def test_a_name_that_only_resembles_an_analyte_is_kept_as_unknown(read, name):
    record = read(HEAD, f"2024-01-02,{name},45,mg/dL")
    assert [(series.key, series.known) for series in record.series] == [(name, False)]
    assert "unknown to the knowledge base" in record.skipped[0].reason


def test_every_listed_name_and_unit_is_understood():
    for analyte in load_analytes().values():
        for name in (analyte.key, analyte.name, *analyte.synonyms):
            assert find_analyte(Described(name), analyte.unit) == analyte, name
        for unit, listed in analyte.units.items():
            assert conversion(analyte, unit) == pytest.approx(listed, rel=1e-3), (analyte.key, unit)


def test_conversions_match_those_observed_in_the_cdisc_pilot(shared_data):
    compared = 0
    with (shared_data / "reference/units/cdisc_observed_factors.csv").open() as file:
        for row in csv.DictReader(file):
            analyte = find_analyte(Described(row["LBTEST"]), row["LBORRESU"])
            written, standard = (analyte and conversion(analyte, row[unit]) for unit in ("LBORRESU", "LBSTRESU"))
            if written and standard and not written.offset and not standard.offset:
                assert written.factor / standard.factor == pytest.approx(float(row["factor"]), rel=0.01), row
                compared += 1
    assert compared >= 20


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Weight,80,", "--unit weight=UNIT"),
        ("CRP,5,", "--unit crp=UNIT"),
        ("Creatinine,9,", "--unit creatinine=UNIT"),
        ("Neutrophils,60,", "count or a percentage"),
        ("Creatinine,1.1,furlongs", "cannot convert"),
        ("Insulin,10,units", "cannot convert"),
        ("Temperature,31.4,°F", "impossible"),
        ("Hemoglobin,13.4,g/L", "normal in g/dL"),
        ("Creatinine,88 umol/L,mg/dL", "two different units"),
        ("Blood pressure,80/120,", "impossible"),
        ("Creatinine,,mg/dL", "no value"),
        ("Creatinine,NaN,mg/dL", "no value"),
        *((f"Foo,{text},", "not a number") for text in ("2+", "0-2", "1:40", "5.9 haemolysed", "1.2.3", "1e999", "1½")),
        ("Urine protein,moderate,", "not a number"),
        ("Creatinine,1,4,mg/dL", "more cells"),
        ("Foo,1,4", "decimal comma"),
        ("MRN,12345,", "identifies"),
    ],
)
def test_a_doubtful_row_is_listed_and_the_rest_used(read, values, left_out, row, reason):
    record = read(HEAD, ANCHOR, f"2024-01-02,{row}")
    assert values(record) == {"sodium": [140]}
    assert left_out(record, reason) == 1


def test_the_users_unit_fills_gaps_and_never_overrides_a_sound_one(read, values):
    rows = [
        "2024-01-02,Weight,220.462,",
        "2024-01-03,Weight,90,kg",
        "2024-01-02,Neutrophils,60,",
        "2024-01-02,Hb,13.4,g/L",
    ]
    record = read(HEAD, *rows, units={"body weight": "lb", "neutrophils": "%", "hemoglobin": "g/dL", "TSH": "mIU/L"})
    assert values(record) == {"weight": [100, 90], "neutrophils_percent": [60], "hemoglobin": [13.4]}
    assert [entry.item for entry in record.skipped] == ["TSH"]
    with pytest.raises(RecordError, match="not a unit of Weight"):
        read(HEAD, *rows, units={"weight": "mg/dL"})


def test_the_labs_range_shows_a_missing_unit_and_is_converted(read):
    (point,) = read("date,test,value,range", "2024-01-02,Bilirubin,17.1,3.42-20.52").series[0].points
    assert (point.value, point.low, point.high) == pytest.approx((1.0, 0.2, 1.2), rel=0.001)


def test_an_unknown_test_joins_scales_but_not_other_units(read, values):
    rows = ["2024-01-01,Foo,1,g/L", "2024-01-02,foo,2,g/L", "2024-01-03,FOO,300,mg/dL", "2024-01-04,Foo,9,mmol/L"]
    assert values(read(HEAD, *rows)) == {"Foo": [1, 2, 3], "Foo (unit: mmol/L)": [9]}


@pytest.mark.parametrize(("text", "side"), [("<0.01", "<"), ("LESS THAN 0.01", "<"), ("≥ 0.01", ">"), ("0.01", None)])
def test_censoring_is_kept(read, text, side):
    (point,) = read(HEAD, f"2024-01-02,Troponin T,{text},ng/mL").series[0].points
    assert (point.value, point.censored) == (0.01, side)


def test_one_point_a_timestamp_and_no_emergency_is_averaged_away(read, values, left_out):
    rows = [
        f"2024-01-0{day},Potassium,{value},mmol/L" for day, value in ((1, 4), (1, 4), (2, 4), (2, 5), (3, 4), (3, 8))
    ]
    record = read(HEAD, *rows)
    assert values(record) == {"potassium": [4, 4.5, 8]}
    assert [left_out(record, words) for words in ("repeats", "median", "critical")] == [1, 1, 1]


def test_grades(read, values, left_out):
    grades = ["none", "Mild", "moderate", "SEVERE", "extreme", "7"]
    record = read(HEAD, *(f"2024-01-0{day},headache,{text}," for day, text in enumerate(grades, 1)))
    assert values(record) == {"headache": [0, 1, 2, 3, 4]}
    assert record.series[0].kind == "graded"
    assert left_out(record, "a number among grades") == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, "2024-01-31") for text in ("31/01/2024", "1/31/24", "31.01.2024", "2024/1/31", "20240131", "45322")),
        *(
            (text, "2024-01-31")
            for text in ("31-JAN-24", "Wed, January 31st, 2024", "2024年1月31日", "31 janvier 2024")
        ),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05"),
        ("Jan 31, 2024 at 3pm", "2024-01-31 15:00"),
        ("2024-01-31T23:30:00.123-05:00", "2024-01-31 23:30"),
        ("45322.5", "2024-01-31 12:00"),
    ],
)
def test_date_spellings(read, text, expected):
    (point,) = read(HEAD, f'"{text}",Sodium,140,mmol/L').series[0].points
    assert point.time == datetime.fromisoformat(expected)


def months(record):
    return [point.time.month for point in record.series[0].points]


def test_day_and_month_are_settled_by_the_file_or_the_user(read):
    doubtful = "01/02/2024,Sodium,140,mmol/L"
    with pytest.raises(RecordError, match="--date-order"):
        read(HEAD, doubtful)
    assert months(read(HEAD, doubtful, date_order="dmy")) == [2]
    assert months(read(HEAD, doubtful, date_order="mdy")) == [1]
    assert months(read(HEAD, doubtful, "25/03/2024,Sodium,141,mmol/L")) == [2, 3]
    assert months(read("Date (mm/dd/yyyy),test,value,unit", doubtful)) == [1]


@pytest.mark.parametrize(
    ("dates", "order"),
    [(["25/03/2024", "03/26/2024"], None), (["25/03/2024", "01/02/2024"], "mdy"), (["24-01-15"], None)],
)
def test_dates_that_contradict_are_refused(read, dates, order):
    with pytest.raises(RecordError, match="--date-order"):
        read(HEAD, *(f"{date},Sodium,140,mmol/L" for date in dates), date_order=order)


@pytest.mark.parametrize("date", ["2024-02-30", "1900-01-01", "2204-01-02", "", "soon"])
def test_a_bad_date_costs_only_its_row(read, values, date):
    record = read(HEAD, ANCHOR, f"{date},Sodium,120,mmol/L")
    assert values(record) == {"sodium": [140]}
    assert sum(entry.count for entry in record.skipped) == 1


def test_mixed_time_zones_keep_their_true_order(read, values):
    rows = ["2024-01-02T08:00-05:00,Sodium,130,mmol/L", "2024-01-02T12:00Z,Sodium,140,mmol/L"]
    assert values(read(HEAD, *rows)) == {"sodium": [140, 130]}


def test_the_decimal_mark_is_settled_by_the_file_or_the_user(read, values):
    head, doubtful = "date;test;value;unit", "2024-01-02;Ferritin;1,250;ng/mL"
    with pytest.raises(RecordError, match="--decimal"):
        read(head, doubtful)
    assert values(read(head, doubtful, decimal="point")) == {"ferritin": [1250]}
    assert values(read(head, doubtful, "2024-01-03;Ferritin;1,5;ng/mL")) == {"ferritin": [1.25, 1.5]}
    assert values(read(head, doubtful, "2024-01-03;Ferritin;1,100.5;ng/mL")) == {"ferritin": [1250, 1100.5]}
