"""Which channel of a file to train on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from stethos import audio
from stethos.inference.model import KIND, SHIPPED, HeartModel
from stethos.io import model_folder
from stethos.preprocessing import Channel, Waveform, to_sound
from stethos.types import NOBODY


def choose_channel(channels: Sequence[Channel]) -> Channel:
    """The one that the shipped model would report, and not an ECG or a room microphone beside it."""
    model = _shipped()
    number = model.judge([_at_rate(channel, model.rate_hz) for channel in channels], NOBODY).channel
    return next(channel for channel in channels if channel.number == number)


def _at_rate(channel: Channel, rate_hz: int) -> Channel:
    if not (waveform := channel.waveform) or channel.fault:
        return channel
    samples = to_sound(audio.resample(waveform.samples, waveform.rate_hz, rate_hz))
    return replace(channel, waveform=Waveform(samples, rate_hz))


@cache
def _shipped() -> HeartModel:
    with model_folder.opened(SHIPPED, KIND) as stored:
        return HeartModel.from_stored(stored)
