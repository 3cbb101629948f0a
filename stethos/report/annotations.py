"""A recording's beats and murmurs as a label track, for Audacity's File > Import > Labels."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stethos.inference.results import RecordingResult


def label_track(recording: RecordingResult) -> bytes:
    """Lines of start, end and label, in seconds of the file. Empty if there are no beats."""
    spans = [*(recording.segments or ()), *((*span, "murmur") for span in recording.murmur_spans)]
    return "".join(
        f"{start_s:.3f}\t{end_s:.3f}\t{label}\n" for start_s, end_s, label in sorted(spans)
    ).encode()
