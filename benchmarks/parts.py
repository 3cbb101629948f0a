"""Recordings of which only a part tells, and recordings that are very long or very short."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from benchmarks.sounds import RATE_HZ, handling, read, unit_power
from benchmarks.visits import Visit, labelled, percentages, row, shares
from stethos.io.markdown import format_table
from stethos.types import Array, Murmur

CLEAR_GRADES = ("II/VI", "III/VI")
CLIPS_S = (2, 3, 4, 5, 6, 8, 10)
type Example = tuple[Visit, Array]


def examples(visits: Sequence[Visit], murmur: Murmur, count: int) -> list[Example]:
    """Recordings of at least 10 s with this label at their site, which the model judges rightly."""
    found: list[Example] = []
    for visit in labelled(visits, murmur):
        for recording in visit.patient.recordings:
            if recording.murmur is murmur and len(found) < count:
                sound = read(recording.path)
                if len(sound) >= 10 * RATE_HZ and visit.screen_alone(sound).murmur is murmur:
                    found.append((visit, sound))
    return found


def middle(sound: Array, seconds: float) -> Array:
    start = (len(sound) - round(seconds * RATE_HZ)) // 2
    return sound[start : start + round(seconds * RATE_HZ)]


def parts(visits: Sequence[Visit], count: int) -> None:
    rng = np.random.default_rng(0)
    tours = _tours(visits, 3 * count)
    rows = [*_murmur_in_part(rng, visits, tours, 2 * count), *_long_and_healthy(tours)]
    for name, murmur in (("A murmur", Murmur.PRESENT), ("Healthy", Murmur.ABSENT)):
        clips = [(visit, middle(sound, 10)) for visit, sound in examples(visits, murmur, 2 * count)]
        rows.append(row(f"{name}, 10 s alone", [visit.screen_alone(clip) for visit, clip in clips]))
        amid = [visit.screen_alone(_amid_handling(rng, clip)) for visit, clip in clips]
        rows.append(row(f"{name}, 10 s amid 20 s of handling noise", amid))
    print(format_table(["Parts", "Recordings", *Murmur], rows))


def clip_lengths(visits: Sequence[Visit], count: int) -> None:
    groups = [examples(visits, murmur, 3 * count) for murmur in (Murmur.PRESENT, Murmur.ABSENT)]
    rows = []
    for seconds in CLIPS_S:
        said = [
            shares([visit.screen_alone(middle(sound, seconds)) for visit, sound in group]) for group in groups
        ]
        rows.append([f"{seconds} s", *percentages(np.concatenate(said))])
    print(f"Clips from {len(groups[0])} recordings with a murmur and {len(groups[1])} healthy ones.\n")
    print(
        format_table(
            ["Clip", "Murmur: Present", "Unknown", "Absent", "Healthy: Present", "Unknown", "Absent"], rows
        )
    )


def _tours(visits: Sequence[Visit], count: int) -> list[Example]:
    """A minute from each of some healthy patients, as if the stethoscope went from site to site."""
    tours: list[Example] = []
    for visit in labelled(visits, Murmur.ABSENT):
        if len(tours) < count:
            tour = np.concatenate([unit_power(sound) for sound in visit.sounds()])
            tours += [(visit, middle(tour, 60))] if len(tour) >= 60 * RATE_HZ else []
    return tours


def _murmur_in_part(
    rng: Generator, visits: Sequence[Visit], tours: Sequence[Example], count: int
) -> Iterator[list[object]]:
    clear = [visit for visit in visits if visit.patient.labels.grade in CLEAR_GRADES]
    alone, within = [], []
    for visit, sound in examples(clear, Murmur.PRESENT, count):
        # The healthy sound is also new to this model, and from a child of the same age if there is one.
        hosts = [(host, tour) for host, tour in tours if host.model is visit.model] or list(tours)
        hosts = [
            (host, tour) for host, tour in hosts if host.patient.person.age == visit.patient.person.age
        ] or hosts
        healthy, murmur = middle(hosts[rng.integers(len(hosts))][1], 24), middle(sound, 8)
        alone.append(visit.screen_alone(murmur))
        within.append(visit.screen_alone(_insert(rng, unit_power(murmur), unit_power(healthy))))
    yield row("A clear murmur, 8 s alone", alone)
    yield row("A clear murmur, 8 s within 32 s", within)


def _long_and_healthy(tours: Sequence[Example]) -> Iterator[list[object]]:
    yield row(
        "Healthy, 15 s", [visit.screen_alone(part) for visit, tour in tours for part in np.split(tour, 4)]
    )
    yield row("Healthy, the same sound as 60 s", [visit.screen_alone(tour) for visit, tour in tours])


def _amid_handling(rng: Generator, sound: Array) -> Array:
    """The noise is 0 to 12 dB louder than the heart."""
    return _insert(rng, unit_power(sound), rng.uniform(1, 4) * unit_power(handling(rng, 20 * RATE_HZ)))


def _insert(rng: Generator, part: Array, whole: Array) -> Array:
    start = rng.integers(len(whole))
    return np.concatenate([whole[:start], part, whole[start:]])
