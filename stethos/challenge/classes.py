"""The Challenge's classes, in the order in which probabilities and labels are always given."""

from enum import IntEnum, StrEnum


class Murmur(StrEnum):
    PRESENT = "Present"
    UNKNOWN = "Unknown"
    ABSENT = "Absent"


class Outcome(StrEnum):
    ABNORMAL = "Abnormal"
    NORMAL = "Normal"


class State(IntEnum):
    """The parts of a beat, numbered as in the segmentation files."""

    NOT_ANNOTATED = 0
    S1 = 1
    SYSTOLE = 2
    S2 = 3
    DIASTOLE = 4


CLASSES: tuple[Murmur | Outcome, ...] = (*Murmur, *Outcome)
