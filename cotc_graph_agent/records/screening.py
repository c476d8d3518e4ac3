"""Every patient of one source, each as `load_record(source, patient=...)` gives them, from one pass over it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from cotc_graph_agent.errors import RecordError
from cotc_graph_agent.records.builder import Builder
from cotc_graph_agent.records.load import PathLike, checked_options, naming, open_input, read_content, read_inputs
from cotc_graph_agent.records.model import Record
from cotc_graph_agent.records.people import Roster, Sorter
from cotc_graph_agent.records.shelf import Shelf


class Screen:
    """Memory grows with the number of ids and with the longest record, but not with the source. Close it after use."""

    def __init__(
        self,
        source: PathLike,
        *,
        date_order: str | None = None,
        units: Mapping[str, str] | None = None,
        decimal: str | None = None,
    ) -> None:
        self._input, self._options = open_input(source), checked_options(None, date_order, units, decimal)
        self._whole, self._sorter = Builder(self._options), Sorter(Shelf())
        try:
            with naming(self._input.name):
                read_content(self._input.content, self._whole, self._sorter)
                if not self._sorter.ids:
                    raise RecordError("it names no patients; add a column headed `patient`, or give it to `cotc rank`")
            self._sorter.shelf.finish()
        except BaseException:
            self.close()
            raise
        self.patients = list(self._sorter.ids)

    def record(self, patient: str) -> Record:
        options = replace(self._options, patient=patient)
        if len(self.patients) == 1 or self._sorter.read_one is None:  # rows of nobody are then this patient's
            return read_inputs([self._input], options)
        builder, roster = Builder(options), Roster(patient)
        builder.skipped.counts.update(self._whole.skipped.counts)
        builder.count = self._whole.count
        roster.ids = dict.fromkeys([patient, *islice(self.patients, 2)])  # enough to show that there are several
        with naming(self._input.name):
            self._sorter.read_one(patient, builder, roster)
            if not builder.count:
                builder.skipped.remark("source 1", "holds no results")
            return builder.build()

    def close(self) -> None:
        self._sorter.shelf.close()
