"""Print the recording-level tables of docs/results.md, from the fold models that a cross-validation kept."""

from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.signal import butter, sosfilt

from benchmarks.rates import rates
from benchmarks.sounds import RATE_HZ
from benchmarks.visits import Visit, add_arguments, given_and_right, load_visits, same_timing, tally
from stethos.challenge.scores import MURMUR_WEIGHTS, mean_cost, weighted_accuracy
from stethos.inference.results import PatientResult
from stethos.io.markdown import format_table
from stethos.types import NOBODY, Array, Murmur, Outcome

type Change = Callable[[Array, int], Array]


def through(kind: str, order: int, corner_hz: float) -> Change:
    return lambda samples, rate_hz: sosfilt(butter(order, corner_hz, kind, fs=rate_hz, output="sos"), samples)


CHANGES: dict[str, Change] = {
    "40 dB quieter, inverted and offset": lambda samples, _: 0.3 - samples / 100,
    "5 s of silence at each end": lambda samples, rate_hz: np.pad(samples, 5 * rate_hz),
    "Bass cut: 12 dB an octave below 100 Hz": through("highpass", 2, 100),
    "Treble cut: 12 dB an octave above 200 Hz": through("lowpass", 2, 200),
}


def descriptions(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    """On the recordings where a murmur was both noted and found."""
    found = [
        (visit.patient.labels, recording)
        for visit, result in zip(visits, results, strict=True)
        for listed, recording in zip(visit.patient.recordings, result.recordings, strict=True)
        if recording.murmur is listed.murmur is Murmur.PRESENT
    ]
    rows = []
    for field, same in (("timing", same_timing), ("grade", str.__eq__)):
        pairs = [
            (true, getattr(recording, field))
            for labels, recording in found
            if (true := getattr(labels, field))
        ]
        rows.append([field.title(), *given_and_right(pairs, same), tally([said for _, said in pairs])])
    print(format_table(["Murmur", "Recordings", "Given", "Right when given", "Answers"], rows))


def robustness(visits: Sequence[Visit], results: Sequence[PatientResult]) -> None:
    anonymous = [Visit(replace(visit.patient, person=NOBODY), visit.model) for visit in visits]
    variants = {
        "As recorded": results,
        "No demographics": [visit.screen(visit.sounds()) for visit in anonymous],
    }
    for name, change in CHANGES.items():
        variants[name] = [
            visit.screen([change(sound, RATE_HZ) for sound in visit.sounds()]) for visit in visits
        ]

    def murmurs(answers: Sequence[Murmur | None]) -> Array:
        return np.array([list(Murmur).index(Murmur(str(answer))) for answer in answers])

    truth, usual = (
        murmurs([visit.patient.labels.murmur for visit in visits]),
        murmurs([r.murmur for r in results]),
    )
    abnormal = np.array([visit.patient.labels.outcome is Outcome.ABNORMAL for visit in visits])
    usually_referred = np.array([result.outcome is Outcome.ABNORMAL for result in results])
    rows = []
    for name, changed in variants.items():
        said = murmurs([result.murmur for result in changed])
        referred = np.array([result.outcome is Outcome.ABNORMAL for result in changed])
        same = (f"{share:.1%}" for share in (np.mean(said == usual), np.mean(referred == usually_referred)))
        accuracy, cost = weighted_accuracy(truth, said, MURMUR_WEIGHTS), mean_cost(abnormal, referred)
        rows.append([name, *same, f"{accuracy:.3f}", f"{cost:,.0f}", f"{referred[abnormal].mean():.3f}"])
    print(
        format_table(
            ["Input", "Same murmur", "Same outcome", "Weighted accuracy", "Cost", "Outcome sensitivity"], rows
        )
    )


TABLES = {"beats": rates, "descriptions": descriptions, "changes": robustness}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--only", action="append", choices=TABLES, metavar="TABLE", help=", ".join(TABLES))
    arguments = parser.parse_args()
    visits = load_visits(arguments)
    results = [visit.model.screen_patient(visit.patient) for visit in visits]
    for name in arguments.only or TABLES:
        TABLES[name](visits, results)


if __name__ == "__main__":
    main()
