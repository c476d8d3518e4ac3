"""The findings that every analyte brings: its levels, trends and their time courses."""

import re
from collections.abc import Iterator

from cotc_graph_agent.knowledge.analytes import Analyte
from cotc_graph_agent.knowledge.schema import Finding

_SIDES = (("up", "high", "rising"), ("down", "low", "falling"))
COURSES = {"acute": "newly", "persistent": "persistently", "progressive": "progressively", "fluctuating": "on and off"}
DEFAULT_BASE = 0.04


def lab_states(analyte: Analyte, bases: dict[str, float]) -> Iterator[Finding]:
    """`bases` holds the written rate of `high` and `low`; the other states are fixed shares of it."""
    key, name = analyte.key, analyte.name
    # "Neutrophils %" reads as "neutrophils" once its sign is gone, and "low density" would pass for a level.
    aliases = [alias for alias in (name, *analyte.synonyms) if not re.search(r"%|density", alias, re.I)]
    for way, level, motion in _SIDES:
        base = bases.get(f"{key}.{level}", DEFAULT_BASE)
        moving = bases.get(f"{key}.{motion}", base / 2)
        states = [
            (way, f"{name} {level} or {motion}", [], min(base + moving, 0.9), ""),
            (level, f"{name} {level}", [way], base, level),
            (f"very_{level}", f"{name} very {level}", [level], base / 8, f"markedly {level}"),
            (motion, f"{name} {motion}", [way], moving, motion),
        ]
        for course, adverb in COURSES.items():
            parents = [level, motion] if course == "progressive" else [level]
            share = min(base / 6, moving) if course == "progressive" else base / 3
            said = f"{adverb} {level}" if course == "persistent" else ""
            states.append((f"{level}.{course}", f"{name} {adverb} {level}", parents, share, said))
        twin, _, side = analyte.implies.partition(".")
        for state, label, parents, rate, said in states:
            yield Finding(
                id=f"COTC:{key}.{state}",
                key=f"{key}.{state}",
                label=label,
                kind="lab",
                parents=[f"{key}.{parent}" for parent in parents]
                + [f"{twin}.{state}"] * (bool(twin) and side in ("", level)),
                systems=[analyte.system],
                base=rate,
                say=[f"{said} {alias}" for alias in aliases] if said else [],
                normal=[f"normal {alias}" for alias in aliases] if state == level else [],
                analyte=key,
                row=analyte.row,
            )
