"""Skewed analytes are modelled on their logarithm."""

import numpy as np

from cotc_graph_agent.tsa.track import Track


def is_logged(track: Track) -> bool:
    return track.analyte is not None and track.analyte.log_scale


def to_model(track: Track, values: np.ndarray | list[float]) -> np.ndarray:
    return np.log(np.maximum(values, track.floor)) if is_logged(track) else np.array(values, dtype=float)


def from_model(track: Track, values: np.ndarray) -> np.ndarray:
    return np.exp(values) if is_logged(track) else values
