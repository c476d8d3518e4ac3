"""What an analyte is like among people of the same age and sex. docs/norms.md gives the method."""

import csv
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist

from cotc_graph_agent.errors import InputError, KnowledgeError
from cotc_graph_agent.knowledge.analytes import Analyte, load_analytes
from cotc_graph_agent.resources import KB_DIR

NORMS_FILE = KB_DIR / "norms.csv"
_RANGE_IN_SDS = 2 * NormalDist().inv_cdf(0.975)  # a reference range is taken as the central 95%


@dataclass(frozen=True)
class Norm:
    """With `log_scale`, `mean` and `sd` are those of the value's natural logarithm."""

    mean: float
    sd: float
    log_scale: bool
    n: int  # people measured; 0 when it comes from a reference range
    source: str
    row: str
    floor: float = 1e-6  # on a log scale, smaller values count as this, so that a result of 0 has a finite z

    def z(self, value: float) -> float:
        """How many SDs a value, in the analyte's own unit, lies above the mean."""
        if self.log_scale:
            value = math.log(max(value, self.floor))
        return (value - self.mean) / self.sd


Band = tuple[float, float, Norm]  # from this age, below that age


@cache
def load_norms(path: Path = NORMS_FILE) -> dict[tuple[str, str], list[Band]]:
    """The age bands of each analyte and sex (`female`, `male` or `any`)."""
    remedy = "write it again with tools/derive_norms.py"
    try:
        reader = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(), restval="")
    except (OSError, UnicodeDecodeError) as error:
        raise KnowledgeError(f"cannot read {path} ({error}); {remedy}") from None
    bands: dict[tuple[str, str], list[Band]] = {}
    for row in reader:
        where = f"{path.name}:{reader.line_num}"
        try:
            norm = Norm(
                mean=float(row["mean"]),
                sd=float(row["sd"]),
                log_scale={"linear": False, "log": True}[row["scale"]],
                n=int(row["n"]),
                source=row["source"],
                row=where,
                floor=float(row["floor"] or Norm.floor),
            )
            band = (float(row["age_from"]), float(row["age_below"]), norm)
            bands.setdefault((row["analyte"], row["sex"]), []).append(band)
        except (KeyError, ValueError) as error:
            raise KnowledgeError(f"{where}: a column is missing or malformed ({error}); {remedy}") from None
        if not (math.isfinite(norm.mean) and 0 < norm.sd < math.inf and norm.floor > 0):
            raise KnowledgeError(f"{where}: needs a finite mean and a positive SD and floor; {remedy}")
    return bands


def _from_range(analyte: Analyte, age: float, sex: str | None) -> Norm | None:
    low, high = analyte.reference_range(age, sex)
    if math.isinf(low) or math.isinf(high):
        return None
    log_scale = analyte.log_scale and low > 0
    source = f"reference range {low:g} to {high:g} {analyte.unit} (model-written)"
    floor = low / 100 if log_scale else Norm.floor
    if log_scale:
        low, high = math.log(low), math.log(high)
    return Norm((low + high) / 2, (high - low) / _RANGE_IN_SDS, log_scale, 0, source, analyte.row, floor)


def cohort_norm(analyte: str, age: float, sex: str | None) -> Norm | None:
    """NHANES's norm for an analyte's key, or else one from its two-sided reference range, or else None."""
    if not 0 <= age < math.inf:
        raise InputError("the age is negative or not a finite number; give it in years")
    if sex not in ("female", "male", None):
        raise InputError("the sex is not recognised; give 'female', 'male' or None")
    for start, end, norm in load_norms().get((analyte, sex or "any"), ()):
        if start <= age < end:
            return norm
    known = load_analytes().get(analyte)
    return _from_range(known, age, sex) if known else None
