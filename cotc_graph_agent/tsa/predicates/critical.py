"""Latest results that are an emergency in themselves. No script or fit stands between them and the caller."""

from cotc_graph_agent.knowledge.analytes import Analyte
from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.results import Critical, Side
from cotc_graph_agent.tsa.track import SIGNS, Track


def _normal_for_age(track: Track, analyte: Analyte, side: Side, context: Context) -> bool:
    """An infant's normal pulse would be critical in an adult."""
    usual = analyte.reference_range(context.age_at(track), context.sex)
    return usual != analyte.reference_range() and not track.beyond(-1, side, usual)


def critical_values(context: Context) -> list[Critical]:
    found: list[Critical] = []
    for track in context.tracks.values():
        analyte = track.analyte
        if analyte is None or -track.days[-1] > track.window:
            continue
        for side in SIGNS:
            if track.beyond(-1, side, analyte.critical) and not _normal_for_age(track, analyte, side, context):
                limit = analyte.critical[side == "high"]
                place = f"{wording.SIDE_WORDS[side]} the critical limit of {wording.level(track, limit)}"
                sentence = f"{track.label} was {wording.dated(track)}, {place}."
                found.append({"series": track.key, "side": side, "sentence": sentence})
    return found
