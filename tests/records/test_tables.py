import gzip
import io
import random
from datetime import datetime, timedelta

import openpyxl
import pytest

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records import list_patients, load_record, parse_record

LAYOUTS = {
    "long": "Result,Units,Name,Collected|140,mmol/L,Na,2024-01-02|131,mmol/L,Na,2024-02-03|80,kg,Weight,2024-01-02",
    "headless": "2024-01-02,Sodium,140,mmol/L|2024-02-03,Sodium,131,mmol/L|2024-01-02,Weight,80,kg",
    "odd headings": "a,b,c,d|2024-01-02,Sodium,140,mmol/L|2024-02-03,Sodium,131,mmol/L|2024-01-02,Weight,80,kg",
    "wide": "Date,Sodium (mmol/L),weight_kg,Notes|2024-01-02,140,80,well|2024-02-03,131,,",
    "unit row": "Date,Sodium,Weight|,mmol/L,kg|2024-01-02,140,80|2024-02-03,131,",
    "unit columns": "Date,Sodium,Unit,Weight,Weight unit|2024-01-02,140,mmol/L,80,kg|2024-02-03,131,mmol/L,,",
    "side by side": "Date,Weight (kg),Date,Sodium|2024-01-02,80,2024-02-03,131|,,2024-01-02,140",
    "across": "Test,Unit,2024-01-02,3 Feb 2024|Sodium,mmol/L,140,131|Weight,kg,80,",
    "reports": "Collected:,2024-01-02|Test,Result|Sodium,140|Weight,80 kg|Collected:,2024-02-03|Test,Result|Sodium,131",
    "two tables": "date,test,value|2024-01-02,Sodium,140|2024-02-03,Sodium,131||date,weight (kg)|2024-01-02,80",
    "json rows": '[{"date": "2024-01-02", "sodium": 140, "weight_kg": 80},|{"date": "2024-02-03", "sodium": 131}]',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_points(read, layout):
    record = read(*LAYOUTS[layout].split("|"))
    points = [(series.key, f"{point.time:%m-%d}", point.value) for series in record.series for point in series.points]
    assert points == [("sodium", "01-02", 140), ("sodium", "02-03", 131), ("weight", "01-02", 80)]


def test_a_portal_export(read, values):
    record = read(
        "Lab results for Jane Doe",
        "Patient: Jane Doe,DOB: 23/04/1960,Sex: F",
        "MRN: 998877",
        "",
        "Date,Component,Your Value,Standard Range,Flag",
        "03/02/2024,Creatinine,1.4 H,0.7 - 1.3 mg/dL,H",
        "03/02/2024,Blood Pressure,120/80,,",
        "Urinalysis",
        "03/02/2024,Glucose,100 mg/dL,,",
        "Chemistry",
        "03/02/2024,Glucose,95 mg/dL,,",
        "Printed for,Jane Doe",
    )
    expected = {
        "creatinine": [1.4],
        "systolic_bp": [120],
        "diastolic_bp": [80],
        "urine_glucose": [100],
        "glucose": [95],
    }
    assert values(record) == expected
    assert (record.sex, int(record.age)) == ("female", 63)
    assert record.series[0].points[0].model_dump(include={"time", "high"}) == {
        "time": datetime(2024, 2, 3),
        "high": 1.3,
    }
    assert not any(secret in record.model_dump_json() for secret in ("Jane", "998877", "1960"))


def test_specimens_stay_apart(read, values):
    rows = [f"2024-01-02,Glucose,{60 + n},mg/dL,{name}" for n, name in enumerate(["Serum", "Urine", "Pleural", "Eye"])]
    assert values(read("date,test,value,unit,specimen", *rows)) == {
        "glucose": [60],
        "urine_glucose": [61],
        "Glucose (pleural)": [62],
        "Glucose (other specimen)": [63],
    }


def test_status_and_comparator_columns(read):
    rows = ["2024-01-02,Sodium,,120,final", "2024-01-02,Sodium,>,140,corrected", "2024-01-03,Sodium,,99,cancelled"]
    (point,) = read("date,test,comparator,value,status", *rows).series[0].points
    assert (point.value, point.censored) == (140, ">")


@pytest.mark.parametrize(
    "table",
    [
        "patient_id,date,test,value|A,2024-01-02,Sodium,140|B,2024-01-03,Sodium,130",
        "id,date,sodium|7,2024-01-02,140|9,2024-01-03,130",
        "Name,date,sodium|Al,2024-01-02,140|Bo,2024-01-03,130",
        "First name,Last name,date,sodium|Al,Ng,2024-01-02,140|Bo,Ng,2024-01-03,130",
        "MRN,1|date,sodium|2024-01-02,140|MRN,2|2024-01-03,130",
        "sex,date,sodium|F,2024-01-02,140|M,2024-01-03,130",
        "DOB,date,sodium|1960-04-23,2024-01-02,140|1971-05-24,2024-01-03,130",
        "Patient: Al|date,sodium|2024-01-02,140|Patient: Bo|date,sodium|2024-01-03,130",
    ],
)
def test_two_people_are_never_mixed(read, table):
    with pytest.raises(RecordError, match="--patient"):
        read(*table.split("|"))


def test_choosing_a_patient(tmp_path, values):
    path = tmp_path / "labs.csv"
    path.write_text("MRN,date,sodium\n007,2024-01-02,140\n7,2024-01-03,130\n,2024-01-04,120\nTotal,,390\n")
    assert list_patients(path) == ["007", "7"]
    assert values(load_record(path, patient=7)) == {"sodium": [130]}
    with pytest.raises(RecordError, match="no patient 8"):
        load_record(path, patient="8")


def test_a_column_that_might_tell_patients_apart_is_pointed_out(read):
    record = read("bed,date,test,value", "east,2024-01-02,Sodium,140", "west,2024-01-03,Sodium,130")
    assert [entry.item for entry in record.skipped] == ["column 1 bed"]


def test_results_above_the_heading_row_are_counted(read, left_out):
    assert left_out(read("Sodium,120", "date,test,value", "2024-01-02,Sodium,140"), "above the first heading") == 1


def test_a_cut_last_row_is_not_read_as_a_smaller_number(values, left_out):
    record = parse_record(b"date,test,value,unit\n2024-01-02,Glucose,95,mg/dL\n2024-01-03,Glucose,25")
    assert (values(record), left_out(record, "cut short")) == ({"glucose": [95]}, 1)


def test_an_open_quote_does_not_swallow_rows(read):
    with pytest.raises(RecordError, match="line 2 has a quote"):
        read("date,test,value,note", '2024-01-02,Sodium,140,"odd', "2024-01-03,Sodium,120,")


@pytest.mark.parametrize("seed", range(40))
def test_a_table_reads_the_same_however_it_is_saved(seed):
    rng = random.Random(seed)
    days = [datetime(2020, 1, 25) + timedelta(days=offset) for offset in [0, *sorted(rng.sample(range(1, 900), 5))]]
    truth = [round(rng.uniform(0.6, 4), 2) for _ in days]
    separator = rng.choice(",;\t|")
    mark = "." if separator == "," else rng.choice(".,")
    spelled = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"])
    rows = []
    for day, value in zip(days, truth, strict=True):
        number, unit = rng.choice([(value, "mg/dL"), (value * 88.4, "µmol/L")])
        rows.append(
            [day.strftime(spelled), rng.choice(["Creatinine", "CREAT"]), f"{number:.2f}".replace(".", mark), unit]
        )
    rng.shuffle(rows)
    order = rng.sample(range(4), 4)
    lines = [separator.join(row[n] for n in order) for row in [["Date", "Test", "Result", "Units"], *rows]]
    text = rng.choice(["\n", "\r\n", "\r"]).join([*rng.choice([[], ["My labs", ""]]), *lines])
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252", "cp850"]))
    (series,) = parse_record(rng.choice([content, gzip.compress(content)])).series
    assert [point.time for point in series.points] == days
    assert [point.value for point in series.points] == pytest.approx(truth, rel=1e-3)


def test_a_chinese_table_in_its_legacy_encoding(values):
    content = "日期,项目,结果,单位\n2024年1月2日,血钠,140,mmol/L\n2024年1月3日,头痛,重度,\n".encode("gbk")
    assert values(parse_record(content)) == {"sodium": [140], "Headache": [3]}


def test_a_workbook(values, left_out):
    book = openpyxl.Workbook()
    book.active.append(["About these results"])
    sheet = book.create_sheet("Labs")
    for row in (
        ["Date", "Test", "Result"],
        [datetime(2024, 1, 2), "HbA1c", 0.065],
        [None, "Specific gravity", 1.025],
        [45322.5, "Sodium", 140],
        [datetime(2024, 2, 2), "Sodium", "=C4-5"],
    ):
        sheet.append(row)
    sheet["C2"].number_format = "0.0%"
    sheet.merge_cells("A2:A3")
    book.save(saved := io.BytesIO())
    record = parse_record(saved.getvalue())
    assert values(record) == {"hba1c": [6.5], "sodium": [140], "urine_specific_gravity": [1.025]}
    assert (left_out(record, "not a number"), left_out(record, "no table")) == (1, 1)
    with pytest.raises(RecordError, match="cut short or damaged"):
        parse_record(saved.getvalue()[:-200])
