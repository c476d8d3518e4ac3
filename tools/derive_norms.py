"""Derive kb/norms.csv from CDC's NHANES public-use files. docs/norms.md gives the method."""

import argparse
import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from cotc_graph_agent.errors import InputError
from cotc_graph_agent.knowledge.analytes import load_analytes
from cotc_graph_agent.knowledge.norms import NORMS_FILE

FIRST_YEAR = {"D": 2005, "E": 2007, "F": 2009, "G": 2011, "H": 2013, "I": 2015, "J": 2017}
# A file that carries one of these was measured on a subsample, which the examination weight does not describe.
SUBSAMPLE_WEIGHTS = ("WTSAF2YR", "WTSA2YR", "WTFOL2YR")
# NHANES records every age from 80 as 80 (from 85 as 85 in 2005-06), so the last band is open.
ADULT_EDGES = (18, 30, 40, 50, 60, 70, 80, math.inf)
AGE_EDGES = (0, 1, 3, 6, 9, 12, 15, *ADULT_EDGES)
GROWTH_EDGES = (0, 0.25, 0.5, *range(1, 18), *ADULT_EDGES)
MIN_PEOPLE = 30
CLIP = 1.5  # Huber's usual constant, in SDs


@dataclass(frozen=True)
class Variable:
    """Where NHANES has an analyte: a column, or a function of the file's columns, in the files `stem`_`cycle`."""

    stem: str
    cycles: str
    value: str | Callable[[pd.DataFrame], pd.Series]
    unit: str = ""  # when it is not the analyte's own
    edges: tuple[float, ...] = AGE_EDGES


def _blood_pressure(prefix: str) -> Callable[[pd.DataFrame], pd.Series]:
    # A diastolic reading of 0 is not a pressure that can be averaged with the others.
    return lambda table: table[[f"{prefix}{reading}" for reading in "1234"]].replace(0, np.nan).mean(axis=1)


def _egfr(table: pd.DataFrame) -> pd.Series:
    """The CKD-EPI 2021 creatinine equation, which holds for adults only."""
    female = table.sex == "female"
    ratio = table.LBXSCR / np.where(female, 0.7, 0.9)
    power = np.where(ratio > 1, -1.2, np.where(female, -0.241, -0.302))
    return (142 * ratio**power * 0.9938**table.age * np.where(female, 1.012, 1)).where(table.age >= 18)


def _columns(stem: str, cycles: str, **columns: str) -> dict[str, Variable]:
    return {key: Variable(stem, cycles, column) for key, column in columns.items()}


VARIABLES = {
    # The chemistry analyser changed between I and J. Pooling the two would count its bias as spread between people.
    **_columns(
        "BIOPRO",
        "J",
        albumin="LBXSAL",
        alp="LBXSAPSI",
        alt="LBXSATSI",
        ast="LBXSASSI",
        bicarbonate="LBXSC3SI",
        bilirubin="LBXSTB",
        bun="LBXSBU",
        calcium="LBXSCA",
        chloride="LBXSCLSI",
        ck="LBXSCK",
        creatinine="LBXSCR",
        ggt="LBXSGTSI",
        globulin="LBXSGB",
        glucose="LBXSGL",
        ldh="LBXSLDSI",
        osmolality="LBXSOSSI",
        phosphate="LBXSPH",
        potassium="LBXSKSI",
        sodium="LBXSNASI",
        total_protein="LBXSTP",
        uric_acid="LBXSUA",
    ),
    "anion_gap": Variable("BIOPRO", "J", lambda table: table.LBXSNASI - table.LBXSCLSI - table.LBXSC3SI),
    "egfr": Variable("BIOPRO", "J", _egfr),
    "crp": Variable("HSCRP", "J", "LBXHSCRP"),
    "ferritin": Variable("FERTIN", "J", "LBXFER"),
    **_columns("FETIB", "J", iron="LBXIRN", tibc="LBDTIB", uibc="LBXUIB", transferrin_saturation="LBDPCT"),
    **_columns(
        "CBC",
        "IJ",
        basophils="LBDBANO",
        basophils_percent="LBXBAPCT",
        eosinophils="LBDEONO",
        eosinophils_percent="LBXEOPCT",
        hematocrit="LBXHCT",
        hemoglobin="LBXHGB",
        lymphocytes="LBDLYMNO",
        lymphocytes_percent="LBXLYPCT",
        mch="LBXMCHSI",
        mchc="LBXMC",
        mcv="LBXMCVSI",
        monocytes="LBDMONO",
        monocytes_percent="LBXMOPCT",
        mpv="LBXMPSI",
        neutrophils="LBDNENO",
        neutrophils_percent="LBXNEPCT",
        platelets="LBXPLTSI",
        rbc="LBXRBCSI",
        rdw="LBXRDW",
        wbc="LBXWBCSI",
    ),
    "nucleated_red_cells": Variable("CBC", "J", "LBXNRBC"),
    **_columns("ALB_CR", "IJ", urine_acr="URDACT", urine_albumin="URXUMS", urine_creatinine="URXUCR"),
    "hba1c": Variable("GHB", "IJ", "LBXGH"),
    "fasting_glucose": Variable("GLU", "IJ", "LBXGLU"),
    "insulin": Variable("INS", "IJ", "LBXIN"),
    "cholesterol": Variable("TCHOL", "IJ", "LBXTC"),
    "hdl": Variable("HDL", "IJ", "LBDHDD"),
    **_columns("TRIGLY", "IJ", ldl="LBDLDL", triglycerides="LBXTR"),
    "rbc_folate": Variable("FOLATE", "IJ", "LBDRFO"),
    "vitamin_d": Variable("VID", "IJ", "LBXVIDMS", unit="nmol/L"),
    "vitamin_b12": Variable("VITB12", "GH", lambda table: table["LBXB12" if "LBXB12" in table else "LBDB12"]),
    **_columns(
        "THYROD",
        "EFG",
        free_t3="LBXT3F",
        free_t4="LBXT4F",
        thyroglobulin="LBXTGN",
        thyroglobulin_antibodies="LBXATG",
        total_t3="LBXTT3",
        total_t4="LBXTT4",
        tpo_antibodies="LBXTPO",
        tsh="LBXTSH1",
    ),
    "pth": Variable("PTH", "D", "LBXPT21"),
    **_columns("PSA", "F", psa="LBXP1", free_psa="LBXP2", free_psa_percent="LBDP3"),
    **_columns("TST", "I", estradiol="LBXEST", shbg="LBXSHBG", testosterone="LBXTST"),
    "systolic_bp": Variable("BPX", "IJ", _blood_pressure("BPXSY")),
    "diastolic_bp": Variable("BPX", "IJ", _blood_pressure("BPXDI")),
    "heart_rate": Variable("BPX", "IJ", lambda table: table.BPXPLS.fillna(table.BPXCHR)),
    "weight": Variable("BMX", "IJ", "BMXWT", edges=GROWTH_EDGES),
    "height": Variable("BMX", "IJ", lambda table: table.BMXHT.fillna(table.BMXRECUM), edges=GROWTH_EDGES),
    "bmi": Variable("BMX", "IJ", "BMXBMI", edges=GROWTH_EDGES),
    "waist": Variable("BMX", "IJ", "BMXWAIST", edges=GROWTH_EDGES),
}


@cache
def read_table(folder: Path, name: str) -> pd.DataFrame:
    path = folder / f"{name}.xpt.gz"
    try:
        table = pd.read_sas(path, format="xport", compression="gzip")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} ({error}); give the folder of gzipped NHANES .xpt files") from None
    # pandas reads a SAS zero as 5.4e-79, which would pass for a positive weight and wreck a logarithm.
    return table.mask(table.abs() < 1e-70, 0.0)


def read_people(folder: Path, stem: str, cycle: str) -> pd.DataFrame:
    """A file's rows with each person's age, sex and survey weight, less those who are pregnant or have no weight."""
    table = read_table(folder, f"{stem}_{cycle}").merge(read_table(folder, f"DEMO_{cycle}"), on="SEQN")
    table = table.assign(
        age=table.RIDAGEYR.where(table.RIDAGEYR > 0, table.RIDAGEMN / 12),
        sex=table.RIAGENDR.map({1: "male", 2: "female"}),
        weight=table[next((name for name in SUBSAMPLE_WEIGHTS if name in table), "WTMEC2YR")],
    )
    return table[(table.weight > 0) & (table.RIDEXPRG != 1)]


def read_sample(folder: Path, variable: Variable) -> pd.DataFrame:
    # Pooled weights are usually divided by the number of cycles; a common factor changes no mean or SD.
    tables = (read_people(folder, variable.stem, cycle) for cycle in variable.cycles)
    return pd.concat(
        table[["age", "sex", "weight"]].assign(
            value=table[variable.value] if isinstance(variable.value, str) else variable.value(table)
        )
        for table in tables
    ).dropna()


def weighted_moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    mean = float(np.average(values, weights=weights))
    return mean, math.sqrt(np.average((values - mean) ** 2, weights=weights))


def robust_moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, str]:
    """The weighted mean and SD by Huber's proposal 2 (statsmodels' takes no weights), and the method's name."""
    mean, sd = weighted_moments(values, weights)
    # With most people at one value (a detection limit, coarse rounding), clipping would shrink the SD towards zero.
    if np.bincount(np.unique(values, return_inverse=True)[1], weights).max() > weights.sum() / 2:
        return mean, sd, "plain"
    tail = stats.norm.sf(CLIP)
    clipped_normal_sd = math.sqrt(1 - 2 * tail - 2 * CLIP * stats.norm.pdf(CLIP) + 2 * CLIP**2 * tail)
    for _ in range(1000):
        new_mean, spread = weighted_moments(np.clip(values, mean - CLIP * sd, mean + CLIP * sd), weights)
        new_sd = spread / clipped_normal_sd
        if abs(new_mean - mean) + abs(new_sd - sd) < 1e-9 * sd:
            return new_mean, new_sd, "huber"
        mean, sd = new_mean, new_sd
    raise ArithmeticError("the robust mean and SD did not settle; check the values for heavy ties")


def derive(folder: Path, key: str) -> Iterator[dict[str, object]]:
    analyte, variable = load_analytes()[key], VARIABLES[key]
    sample = read_sample(folder, variable)
    sample["value"] = analyte.convert(sample.value, variable.unit or analyte.unit)
    floor = sample.value[sample.value > 0].min() / 2  # a reported 0 is a small value rounded down
    if analyte.log_scale:
        sample["value"] = np.log(sample.value.clip(lower=floor))
    years = f"{FIRST_YEAR[variable.cycles[0]]}-{FIRST_YEAR[variable.cycles[-1]] + 1}"
    for sex in ("female", "male", "any"):
        people = sample if sex == "any" else sample[sample.sex == sex]
        for start, end in pairwise(variable.edges):
            band = people[(people.age >= start) & (people.age < end)]
            # Too few to estimate from, or all below the detection limit.
            if len(band) < MIN_PEOPLE or band.value.nunique() < 2:
                continue
            mean, sd, method = robust_moments(band.value.to_numpy(), band.weight.to_numpy())
            yield {
                "analyte": key,
                "sex": sex,
                "age_from": f"{max(start, math.floor(band.age.min())):g}",  # a test may start within a band
                "age_below": f"{end:g}",
                "scale": "log" if analyte.log_scale else "linear",
                "mean": f"{mean:.5g}",
                "sd": f"{sd:.4g}",
                "n": len(band),
                "floor": f"{floor:.4g}" if analyte.log_scale else "",
                "method": method,
                "source": f"NHANES {years}",
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of NHANES files, named like DEMO_J.xpt.gz")
    parser.add_argument("--output", type=Path, default=NORMS_FILE, help="where to write (default: kb/norms.csv)")
    arguments = parser.parse_args()
    try:
        # Every row is derived before the file is opened, so bad input leaves the old table whole.
        rows = [row for key in sorted(VARIABLES) for row in derive(arguments.folder, key)]
        with arguments.output.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    except InputError as error:
        parser.exit(1, f"{error}\n")
    except OSError as error:
        parser.exit(1, f"cannot write {arguments.output}: {error.strerror}; choose another --output\n")
    print(f"Wrote {len(rows)} norms for {len({row['analyte'] for row in rows})} analytes to {arguments.output}")


if __name__ == "__main__":
    main()
