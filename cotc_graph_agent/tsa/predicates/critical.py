"""Latest results that are an emergency in themselves. No script or fit stands between them and the caller."""

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.results import Critical
from cotc_graph_agent.tsa.track import SIGNS


def critical_values(context: Context) -> list[Critical]:
    found: list[Critical] = []
    for track in context.tracks.values():
        if track.analyte is None or -track.days[-1] > track.window:
            continue
        usual = track.analyte.reference_range(context.age_at(track), context.sex)
        for side in SIGNS:
            limit = track.analyte.critical[side == "high"]
            # An infant's normal pulse would be critical in an adult.
            normal_for_age = usual != track.analyte.reference_range() and not track.beyond(-1, side, usual)
            if track.beyond(-1, side, track.analyte.critical) and not normal_for_age:
                place = f"{wording.SIDE_WORDS[side]} the critical limit of {wording.level(track, limit)}"
                sentence = f"{track.label} was {wording.dated(track)}, {place}."
                found.append({"series": track.key, "side": side, "sentence": sentence})
    return found
