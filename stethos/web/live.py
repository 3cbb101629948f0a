"""Feedback on the last seconds of a recording that is still being made. It holds no verdict."""

from typing import Literal

from pydantic import BaseModel, Field

from stethos.inference.decisions import UNCLEAR
from stethos.inference.model import HeartModel
from stethos.preprocessing import TOO_SHORT

# The model doubts many good recordings while they are short, so doubt is shown later than a known cause.
WAIT_BEFORE_CAUSE_S, WAIT_BEFORE_DOUBT_S = 5.0, 8.0


class Feedback(BaseModel):
    quality: Literal["good", "poor", "listening"] = Field(
        description="`listening` while it is too early to say"
    )
    reason: str | None = Field(default=None, description="Why the sound is poor, and what to do")
    heart_rate: float | None = Field(default=None, description="Beats a minute")


def feedback(model: HeartModel, content: bytes) -> Feedback:
    (window,) = model.screen([content]).recordings
    if window.quality == "good":
        return Feedback(quality="good", heart_rate=window.heart_rate)
    wait_s = WAIT_BEFORE_DOUBT_S if window.reason == UNCLEAR else WAIT_BEFORE_CAUSE_S
    # Silence does not count as length, so a long window is too short if the input has only just woken up.
    if window.reason == TOO_SHORT or (window.duration_s or 0) < wait_s:
        return Feedback(quality="listening")
    return Feedback(quality="poor", reason=window.reason, heart_rate=window.heart_rate)
