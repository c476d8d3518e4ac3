"""Discrete and continuous wavelets (Eq. 24 to 27) and coherence (Eq. 28), tested against red noise."""

import numpy as np
import pywt
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import detrend, lfilter

from cotc_graph_agent.tsa import wording
from cotc_graph_agent.tsa.context import Context
from cotc_graph_agent.tsa.estimators.timeline import build_timeline
from cotc_graph_agent.tsa.report import Report
from cotc_graph_agent.tsa.track import Track

MORLET = "cmor2.0-1.0"  # its centre frequency is 1, so a scale is a period in steps
SCALES_AN_OCTAVE = 8
SURROGATES = 199
FEWEST_STEPS = 16


def periods_for(steps: int) -> np.ndarray:
    """From three steps up to what fits three times."""
    return 2 ** np.arange(np.log2(3), np.log2(steps / 3), 1 / SCALES_AN_OCTAVE)


def _prepared(rows: np.ndarray, seen: np.ndarray) -> np.ndarray:
    steps = np.arange(len(seen))
    filled = detrend([np.interp(steps, steps[seen], row[seen]) for row in rows])
    return filled / np.maximum(filled.std(axis=1, keepdims=True), 1e-9)


def with_surrogates(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The series in row 0, then red noise with its memory and its gaps, all filled and detrended alike."""
    seen = ~np.isnan(values)
    own = _prepared(values[None], seen)[0]
    memory = own[1:] @ own[:-1] / len(own)
    memory = np.clip(memory + (2 + 4 * memory) / len(own), 0, 0.98)  # a short, detrended series understates it
    noise = lfilter([1], [1, -memory], rng.standard_normal((SURROGATES, len(own) + 100)))[:, 100:]
    return np.vstack([own, _prepared(noise, seen)])


def transform(rows: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """By period, row and step."""
    return pywt.cwt(rows, periods, MORLET, method="fft")[0]


def energy_by_octave(values: np.ndarray) -> list[float]:
    """The share of variation with periods of 2 to 4 steps, 4 to 8 and so on, and last all that is slower."""
    energies = np.array([part @ part for part in pywt.wavedec(values, "db2", mode="periodization")])[::-1]
    return (energies / energies.sum()).tolist()


def squared_coherence(first: np.ndarray, second: np.ndarray, periods: np.ndarray) -> np.ndarray:
    def smoothed(spectrum: np.ndarray) -> np.ndarray:
        in_time = [gaussian_filter1d(part / period, period) for part, period in zip(spectrum, periods, strict=True)]
        return uniform_filter1d(np.array(in_time), round(0.6 * SCALES_AN_OCTAVE), axis=0)

    cross = first * second.conj()
    shared = smoothed(cross.real) ** 2 + smoothed(cross.imag) ** 2
    return shared / (smoothed(np.abs(first) ** 2) * smoothed(np.abs(second) ** 2))


def _strongest(statistic: np.ndarray) -> tuple[int, float]:
    """The period that stands out most in column 0, with a p that allows for having searched them all."""
    scores = (statistic - statistic.mean(axis=1, keepdims=True)) / statistic.std(axis=1, keepdims=True)
    best = scores.max(axis=0)
    return int(scores[:, 0].argmax()), float((best >= best[0]).mean())


def wavelets(track: Track, context: Context, report: Report) -> None:
    timeline = build_timeline([track], report, series=1, steps=FEWEST_STEPS, unbroken=True)
    rows, periods = with_surrogates(timeline.table[:, 0], np.random.default_rng(0)), periods_for(len(timeline.days))
    power = (np.abs(transform(rows, periods)) ** 2).mean(axis=2)
    best, p = _strongest(power)
    days = periods[best] * timeline.step
    verdict = "shows no established rhythm; the likeliest is" if p >= 0.05 else "rises and falls with a period of"
    report.trend(
        timeline.subject(),
        "period",
        days,
        f"{track.label} {verdict} about {wording.duration(days)} (p = {p:.2g}).",
        method="Morlet and Daubechies wavelets",
        unit="days",
        qual=timeline.qual,
        detail={
            "n": len(timeline.days),
            "p": p,
            "step_days": timeline.step,
            "periods": periods[::2] * timeline.step,
            "power": power[::2, 0],
            "energy_by_octave": energy_by_octave(rows[0]),
        },
    )


def coherence(tracks: list[Track], context: Context, report: Report) -> None:
    if len(tracks) > 2:
        report.skip("coherence", "only the first two series are compared; name the two", len(tracks) - 2)
    timeline = build_timeline(tracks[:2], report, series=2, steps=FEWEST_STEPS, unbroken=True)
    rng, periods = np.random.default_rng(0), periods_for(len(timeline.days))
    first, second = (transform(with_surrogates(column, rng), periods) for column in timeline.table.T)
    mean = squared_coherence(first, second, periods).mean(axis=2)
    best, p = _strongest(-np.log1p(-np.minimum(mean, 1 - 1e-9)))
    days = periods[best] * timeline.step
    verdict = "share no established rhythm; the likeliest has" if p >= 0.05 else "share a rhythm with"
    report.trend(
        timeline.subject(),
        "coherence",
        mean[best, 0],
        f"{wording.names(timeline.tracks)} {verdict} a period of about {wording.duration(days)} "
        f"(coherence {mean[best, 0]:.2f}, p = {p:.2g}).",
        method="wavelet coherence",
        unit="R2",
        qual=timeline.qual,
        detail={
            "other": timeline.tracks[1].key,
            "n": len(timeline.days),
            "p": p,
            "period_days": days,
            "lead_days": np.angle((first[best, 0] * second[best, 0].conj()).sum()) / (2 * np.pi) * days,
            "periods": periods[::2] * timeline.step,
            "coherence": mean[::2, 0],
        },
    )
