import csv
import math
import runpy
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.robust.scale import Huber

from cotc_graph_agent.errors import InputError, KnowledgeError
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.norms import NORMS_FILE, cohort_norm, load_norms

TOOL = Path(__file__).parents[2] / "tools" / "derive_norms.py"


def run_tool(folder, output):
    return subprocess.run([sys.executable, TOOL, folder, "--output", output], capture_output=True, text=True)


@pytest.fixture(scope="module")
def robust_moments():
    return runpy.run_path(str(TOOL))["robust_moments"]


def test_a_norm_cites_its_own_line():
    norm = cohort_norm("hemoglobin", 45, "female")
    name, line = norm.row.split(":")
    lines = NORMS_FILE.with_name(name).read_text(encoding="utf-8").splitlines()
    (row,) = csv.DictReader([lines[0], lines[int(line) - 1]])
    assert (row["analyte"], row["sex"], row["age_from"], row["age_below"]) == ("hemoglobin", "female", "40", "50")
    assert (norm.mean, norm.sd, norm.n) == (float(row["mean"]), float(row["sd"]), int(row["n"]))


def test_bands_are_in_order_and_on_the_analytes_scale_and_unit():
    for (key, _), bands in load_norms().items():
        analyte = load_analytes()[key]
        assert all(earlier[1] <= later[0] for earlier, later in pairwise(bands)), key
        for start, end, norm in bands:
            assert start < end and norm.n >= 30 and norm.log_scale == analyte.log_scale, norm.row
            assert norm.z(analyte.plausible[0]) < 0 < norm.z(analyte.plausible[1]), norm.row


def test_sex_and_age_choose_the_band():
    female, either, male = (cohort_norm("hemoglobin", 35, sex) for sex in ("female", None, "male"))
    assert female.mean < either.mean < male.mean
    assert either.n == female.n + male.n
    assert cohort_norm("hemoglobin", 30, "male") == male != cohort_norm("hemoglobin", 29.9, "male")
    assert cohort_norm("hemoglobin", 104, "male") == cohort_norm("hemoglobin", 80, "male")


def test_z_on_both_scales():
    sodium, crp = cohort_norm("sodium", 50, "male"), cohort_norm("crp", 50, "male")
    assert sodium.z(sodium.mean - 2 * sodium.sd) == pytest.approx(-2)
    assert crp.z(math.exp(crp.mean + crp.sd)) == pytest.approx(1)
    assert -6 < crp.z(0) < crp.z(0.2)


@pytest.mark.parametrize(
    ("key", "age", "sex"),
    [("magnesium", 40, None), ("cortisol", 40, "male"), ("creatinine", 5, "female"), ("systolic_bp", 7, "male")],
)
def test_without_nhanes_the_reference_range_is_the_central_95_percent(key, age, sex):
    norm, analyte = cohort_norm(key, age, sex), load_analytes()[key]
    assert [norm.z(limit) for limit in analyte.reference_range(age, sex)] == pytest.approx([-1.96, 1.96], abs=1e-3)
    assert (norm.n, norm.row, norm.log_scale) == (0, analyte.row, analyte.log_scale)
    assert norm.source.startswith("reference range")


@pytest.mark.parametrize(("key", "sex"), [("troponin", "male"), ("psa", "female"), ("no_such_lab", None)])
def test_no_norm_without_data_or_a_two_sided_range(key, sex):
    assert cohort_norm(key, 60, sex) is None


@pytest.mark.parametrize(("age", "sex", "cause"), [(-1, None, "age"), (math.nan, None, "age"), (40, "F", "sex")])
def test_a_bad_age_or_sex_is_refused(age, sex, cause):
    with pytest.raises(InputError, match=cause):
        cohort_norm("sodium", age, sex)


@pytest.mark.parametrize("row", ["sodium,any,18,30,linear,140,0,99,,huber,x", "sodium,any,18", "a,b,c,d,e,f,g,h,i,j,k"])
def test_a_damaged_table_names_its_line(tmp_path, row):
    path = tmp_path / "norms.csv"
    path.write_text(NORMS_FILE.read_text(encoding="utf-8").splitlines()[0] + f"\n{row}\n")
    with pytest.raises(KnowledgeError, match=r"norms\.csv:2: .*derive_norms"):
        load_norms(path)


def test_looking_up_a_norm_does_not_import_pandas():
    code = (
        "import sys; from cotc_graph_agent.knowledge.norms import cohort_norm;"
        "print(cohort_norm('alt', 40, None).n > 0, 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]


def test_a_sick_tail_barely_moves_the_estimate(robust_moments):
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(100, 10, 9700), random.normal(300, 50, 300)])
    mean, sd, _ = robust_moments(values, np.ones(len(values)))
    assert values.std() > 30
    assert (mean, sd) == pytest.approx((100, 10), abs=1)


def test_a_pile_at_the_detection_limit_keeps_its_spread(robust_moments):
    values = np.array([0.0] * 90 + [1.0] * 10)
    assert robust_moments(values, np.ones(100)) == (pytest.approx(0.1), pytest.approx(0.3), "plain")


def test_a_wrong_folder_is_named_and_the_old_table_kept(tmp_path):
    output = tmp_path / "norms.csv"
    output.write_text("kept")
    result = run_tool(tmp_path, output)
    assert result.returncode == 1
    assert "give the folder" in result.stderr and "Traceback" not in result.stderr
    assert output.read_text() == "kept"


def test_the_committed_table_is_what_the_tool_writes(shared_data, tmp_path):
    assert run_tool(shared_data / "reference/nhanes", tmp_path / "norms.csv").returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "norms.csv"), pd.read_csv(NORMS_FILE), rtol=1e-3)


@pytest.mark.parametrize(
    ("key", "column", "weights", "transform"),
    [
        ("hemoglobin", "LBXHGB", {"CBC_I": "WTMEC2YR", "CBC_J": "WTMEC2YR"}, np.asarray),
        ("creatinine", "LBXSCR", {"BIOPRO_J": "WTMEC2YR"}, np.log),
        ("triglycerides", "LBXTR", {"TRIGLY_I": "WTSAF2YR", "TRIGLY_J": "WTSAF2YR"}, np.log),
        ("tsh", "LBXTSH1", {"THYROD_E": "WTMEC2YR", "THYROD_F": "WTSA2YR", "THYROD_G": "WTSA2YR"}, np.log),
        ("rbc_folate", "LBDRFO", {"FOLATE_I": "WTMEC2YR", "FOLATE_J": "WTFOL2YR"}, np.log),
        ("vitamin_d", "LBXVIDMS", {"VID_I": "WTMEC2YR", "VID_J": "WTMEC2YR"}, lambda nmol: np.log(nmol / 2.496)),
    ],
)
@pytest.mark.parametrize(("sex", "code", "age"), [("female", 2, 30), ("male", 1, 60)])
def test_norms_match_an_independent_calculation(shared_data, key, column, weights, transform, sex, code, age):
    """statsmodels' unweighted Huber estimate, with each person repeated in proportion to their weight."""

    def read(name):
        return pd.read_sas(shared_data / f"reference/nhanes/{name}.xpt.gz", format="xport", index="SEQN")

    population, n = [], 0
    for name, weight in weights.items():
        people = read(name).join(read(f"DEMO_{name[-1]}")).dropna(subset=column)
        people = people.query(f"RIAGENDR == {code} and {age} <= RIDAGEYR < {age + 10} and RIDEXPRG != 1")
        people = people[people[weight] >= 1]
        population.append(np.repeat(people[column].to_numpy(), (people[weight] / 200).round().astype(int)))
        n += len(people)
    mean, sd = Huber(maxiter=200)(transform(np.concatenate(population)))
    norm = cohort_norm(key, age + 5, sex)
    assert norm.n == n
    assert norm.mean == pytest.approx(float(mean), abs=0.002 * norm.sd)
    assert norm.sd == pytest.approx(float(sd), rel=0.002)
