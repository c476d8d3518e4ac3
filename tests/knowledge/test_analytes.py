import csv
import gzip
import math
from collections import Counter

import pytest

from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.stanzas import read_stanzas
from cotc_graph_agent.resources import KB_DIR

ANALYTES = load_analytes()
MIMIC = {item: analyte for analyte in ANALYTES.values() for item in analyte.mimic}


def rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def pairs(text):
    return dict(pair.split("=") for pair in text.split())


def repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]


def test_no_key_name_or_code_belongs_to_two_analytes():
    analytes = ANALYTES.values()
    assert repeated(stanza.key for stanza in read_stanzas(KB_DIR / "analytes.kb")) == []
    assert repeated((a.specimen, name.lower()) for a in analytes for name in (a.name, *a.synonyms)) == []
    assert repeated(code for a in analytes for code in (*a.loinc, *a.mimic)) == []


def test_loinc_check_digits():
    for code in (code for analyte in ANALYTES.values() for code in analyte.loinc):
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        assert (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0, code


def test_limits_are_nested():
    for analyte in ANALYTES.values():
        for low, high in analyte.ranges.values():
            assert analyte.marked[0] <= low < high <= analyte.marked[1], analyte.key
        for low, high in (*analyte.ranges.values(), *(limits for _, limits in analyte.age_ranges)):
            # No healthy person of any age may raise an emergency, or have a result refused.
            assert analyte.critical[0] <= low < high <= analyte.critical[1], analyte.key
            for limit in filter(math.isfinite, (low, high, *analyte.marked, *analyte.critical)):
                assert analyte.plausible[0] <= limit <= analyte.plausible[1], analyte.key


@pytest.mark.parametrize(
    ("key", "value", "unit", "expected"),
    [
        ("temperature", 100.4, "°F", 38),
        ("temperature", 212, "[degF]", 100),
        ("hba1c", 48, "mmol/mol", 6.54),
        ("hba1c", 86, "mmol/mol", 10.02),
        ("bun", 10, "mmol/L", 28.01),
        ("bun", 60.06, "mg/dL urea", 28.01),
        ("troponin", 40, "ng/L", 0.04),
        ("crp", 1.2, "mg/dL", 12),
        ("d_dimer", 250, "ng/mL DDU", 500),
        ("pco2", 5.333, "kPa", 40),
        ("wbc", 11000, "/mm3", 11),
    ],
)
def test_conversions_that_are_easy_to_get_wrong(key, value, unit, expected):
    assert ANALYTES[key].convert(value, unit) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("key", "normal", "high"), [("temperature", 37.9, 38), ("systolic_bp", 139, 140)])
def test_the_first_abnormal_value_is_strictly_above_the_limit(key, normal, high):
    assert normal <= ANALYTES[key].reference_range(40)[1] < high


def test_an_infants_vitals_would_be_high_in_an_adult():
    for key, value in (("heart_rate", 140), ("respiratory_rate", 40)):
        low, high = ANALYTES[key].reference_range(0.5)
        assert low < value < high
        assert value > ANALYTES[key].reference_range(30)[1]


def test_lab_findings_name_states_that_can_occur():
    states = [stanza for stanza in read_stanzas(KB_DIR / "findings" / "labs.kb") if "." in stanza.key]
    assert states
    for stanza in states:
        key, state = stanza.key.split(".")[:2]
        limits = ANALYTES[key].marked if state.startswith("very_") else ANALYTES[key].reference_range()
        assert math.isfinite(limits[{"low": 0, "high": 1}[state.removeprefix("very_")]]), stanza.key


def observed_factor(key, source, target):
    units = ANALYTES[key].units
    return units[source][0] / units[target][0]


def test_factors_match_those_observed_in_nhanes(shared_data):
    keys = pairs("""
        LBXSAL=albumin LBXSBU=bun LBXSCR=creatinine LBXSGB=globulin LBXSGL=glucose LBXSIR=iron LBXSPH=phosphate
        LBXSTB=bilirubin LBXSCA=calcium LBXSCH=cholesterol LBXSTP=total_protein LBXSTR=triglycerides LBXSUA=uric_acid
        LBXFER=ferritin LBXIRN=iron LBXUIB=uibc LBDTIB=tibc LBDRFO=rbc_folate LBXGLU=fasting_glucose LBDHDD=hdl
        LBXIN=insulin LBXTC=cholesterol LBXT4F=free_t4 LBXTGN=thyroglobulin LBXTR=triglycerides LBDLDL=ldl
        LBDB12=vitamin_b12""")
    observed = rows(shared_data / "reference/units/nhanes_observed_factors.csv")
    assert {row["from_var"] for row in observed} == set(keys)
    for row in observed:
        units = (row[label].rpartition("(")[2].rstrip(")") for label in ("from_label", "to_label"))
        assert observed_factor(keys[row["from_var"]], *units) == pytest.approx(float(row["factor"]), rel=3e-3), row


def test_factors_match_those_observed_in_the_cdisc_pilot(shared_data):
    keys = pairs("""
        ALB=albumin BASO=basophils BILI=bilirubin CA=calcium CHOL=cholesterol CL=chloride CREAT=creatinine
        EOS=eosinophils GLUC=glucose HCT=hematocrit HGB=hemoglobin K=potassium LYM=lymphocytes MONO=monocytes
        PHOS=phosphate PLAT=platelets PROT=total_protein URATE=uric_acid VITB12=vitamin_b12""")
    observed = rows(shared_data / "reference/units/cdisc_observed_factors.csv")
    assert len(observed) > len(keys)
    for row in observed:
        key = keys.get(row["LBTESTCD"], row["LBTESTCD"].lower())
        assert observed_factor(key, row["LBORRESU"], row["LBSTRESU"]) == pytest.approx(float(row["factor"]), rel=1e-3)


def test_mimic_items_have_the_specimen_and_loinc_code_of_mimics_own_table(shared_data):
    table = {r["itemid (omop_source_code)"]: r for r in rows(shared_data / "reference/units/d_labitems_to_loinc.csv")}
    fluids = {"blood": "Blood", "urine": "Urine", "csf": "Cerebrospinal Fluid"}
    assert [item for item, analyte in MIMIC.items() if table[item]["fluid"] != fluids[analyte.specimen]] == []
    # The table gives the reticulocyte percentage the code of the absolute count.
    assert [item for item, a in MIMIC.items() if table[item]["omop_concept_code"] not in a.loinc] == ["51283"]


def test_real_hospital_results_are_covered_convertible_and_plausible(shared_data):
    events = [row for row in rows(shared_data / "records/mimic-iv-demo/labevents.csv.gz") if row["valuenum"]]
    # Not measurements of the patient: sample quality indices, ventilator settings and the gas analyser's temperature.
    events = [row for row in events if row["itemid"] not in {"50934", "50947", "51678", "50816", "50819", "50825"}]
    unknown = Counter(row["itemid"] for row in events if row["itemid"] not in MIMIC)
    assert max(unknown.values()) < 100
    for row in events:
        if analyte := MIMIC.get(row["itemid"]):
            units = {unit.lower(): unit for unit in analyte.units}
            unit = units[row["valueuom"].strip().lower() or analyte.unit.lower()]
            assert analyte.plausible[0] <= analyte.convert(float(row["valuenum"]), unit) <= analyte.plausible[1], row


def test_credited_variations_match_their_source(shared_data):
    source = {row["slug"]: row for row in rows(shared_data / "reference/units/biological_variation.csv")}
    lines = (KB_DIR / "analytes.kb").read_text(encoding="utf-8").splitlines()
    credited = {line.removeprefix("# CV: "): lines[i + 1] for i, line in enumerate(lines) if line.startswith("# CV: ")}
    assert set(credited) == set(source)
    for slug, line in credited.items():
        within = float(source[slug]["cvi_pct"])
        expected = math.hypot(within, float(source[slug]["cva_study_pct"] or within / 2))
        assert float(line.removeprefix("variation:")) == pytest.approx(expected, rel=5e-3), slug
