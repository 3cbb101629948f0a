"""Feedback on the last seconds of a recording that is still being made. It holds no verdict."""

from typing import Literal

from pydantic import BaseModel, Field

from stethos.inference.model import HeartModel

# The model doubts many good recordings while they are short, so doubt is shown later than silence.
WAIT_FOR_A_HEART_S, WAIT_BEFORE_DOUBT_S = 5.0, 8.0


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
    if (window.duration_s or 0) < (WAIT_BEFORE_DOUBT_S if window.verdict.judged else WAIT_FOR_A_HEART_S):
        return Feedback(quality="listening")
    return Feedback(quality="poor", reason=window.reason, heart_rate=window.heart_rate)
