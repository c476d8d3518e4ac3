"""Whose record it is: choosing one patient among several, and their age and sex."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.vocabulary import meaning

if TYPE_CHECKING:
    from cotc_graph_agent.records.builder import Builder
    from cotc_graph_agent.records.shelf import Shelf

DAYS_A_YEAR = 365.25
OLDEST = 130
_AGE_TOLERANCE = 2  # years: stated ages are rounded, and may be a birthday behind
_ROWS_TO_COUNT_BY = 10_000  # once a source is sure to be refused, its patients are counted no further
_ONE_PERSON = "give one person's results, or add a patient id column and pass --patient ID"


class Roster:
    """The patients of one source. It admits the chosen one, or the first, and `check` refuses any doubt."""

    def __init__(self, chosen: str | None, *, only_listing: bool = False) -> None:
        self.chosen = chosen
        self.only_listing = only_listing
        self.ids: dict[str, None] = {}
        self._rows_in_vain = 0

    def admits(self, patient: str) -> bool:
        self.ids.setdefault(patient)
        if not self.chosen and not self.only_listing and len(self.ids) > 1:
            self._rows_in_vain += 1
            if self._rows_in_vain > _ROWS_TO_COUNT_BY:
                self.check()
        return not self.only_listing and patient == (self.chosen or next(iter(self.ids)))

    def check(self) -> None:
        some = ", ".join(patient[:40] for patient in list(self.ids)[:3]) + (", ..." if len(self.ids) > 3 else "")
        if self.chosen and self.ids and self.chosen not in self.ids:
            raise RecordError(f"it has no patient {self.chosen}; pass --patient with one of its ids ({some})")
        if not self.chosen and not self.only_listing and len(self.ids) > 1:
            count = "at least " * (self._rows_in_vain > _ROWS_TO_COUNT_BY) + str(len(self.ids))
            raise RecordError(
                f"it holds {count} patients ({some}); choose one with --patient ID, or screen all with `cotc batch`"
            )


class Sorter(Roster):
    """Admits nobody. A reader shelves each row under its patient, and leaves `read_one` to read one patient's back.

    What the reader tells its builder meanwhile is about the whole source, and goes into every patient's record.
    """

    def __init__(self, shelf: "Shelf") -> None:
        super().__init__(None, only_listing=True)
        self.shelf = shelf
        self.read_one: Callable[[str, Builder, Roster], None] | None = None


@dataclass
class Person:
    """What the sources say of age and sex. Disagreement means that two people's results were mixed."""

    sex: Literal["female", "male"] | None = None
    birth: datetime | None = None
    ages: list[tuple[float, datetime | None]] = field(default_factory=list)  # each with the time at which it held

    def set_sex(self, text: str) -> None:
        named = meaning("sex", text)
        if named and self.sex and named != self.sex:
            raise RecordError(f"the results are of a female and of a male patient; {_ONE_PERSON}")
        if named:
            self.sex = "female" if named == "female" else "male"

    def set_birth(self, birth: datetime | None) -> None:
        # A year alone is read as 1 January, and agrees with any day of that year.
        if birth and self.birth and birth.date() != self.birth.date():
            vague = any((day.month, day.day) == (1, 1) for day in (birth, self.birth))
            if not vague or birth.year != self.birth.year:
                raise RecordError(f"the results carry two dates of birth; {_ONE_PERSON}")
        self.birth = birth or self.birth

    def age_at(self, last: datetime | None) -> float | None:
        ages = [(0.0, self.birth), *self.ages] if self.birth and last else self.ages
        now = [age + (last - time).days / DAYS_A_YEAR if last and time else age for age, time in ages]
        if now and max(now) - min(now) > _AGE_TOLERANCE:
            raise RecordError(f"the sources disagree on age ({min(now):.0f} and {max(now):.0f}); {_ONE_PERSON}")
        return round(now[0], 2) if now else None
