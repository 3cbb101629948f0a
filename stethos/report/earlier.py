"""What a saved result keeps of its recordings, to tell the same patient from another with the same id."""

from dataclasses import dataclass, field

from stethos.inference.results import PatientResult
from stethos.types import Murmur

type Mark = tuple[float, float]  # a recording's length in seconds, and its probability of a murmur
SAME_LENGTH_S = 0.01  # a table keeps only six digits
SAME_PROBABILITY = 0.0005


def marks_of(result: PatientResult) -> list[Mark]:
    return [
        (round(recording.duration_s, 3), round(recording.probabilities[Murmur.PRESENT] or 0, 4))
        for recording in result.recordings
        if recording.duration_s
    ]


@dataclass(frozen=True)
class Earlier:
    """A patient's result in a file that is about to be replaced."""

    model: str | None
    marks: list[Mark] = field(default_factory=list)

    def is_of_other_recordings(self, result: PatientResult) -> bool:
        """Two data sets may both have a patient 1. Unlike one patient's runs, they share no recording."""
        same_model = self.model == result.model  # then the same sound gets the same probability
        matches = [
            abs(length_s - earlier_s) <= SAME_LENGTH_S
            and (not same_model or abs(probability - earlier_probability) <= SAME_PROBABILITY)
            for length_s, probability in marks_of(result)
            for earlier_s, earlier_probability in self.marks
        ]
        return bool(matches) and not any(matches)
