"""Whether the files that someone gave to one patient may be different people's, to judge by their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from stethos.datasets.loose_files import names_agree, sort_into_patients
from stethos.errors import StethosError
from stethos.web.files import UNNAMED
from stethos.web.store import StoredRecording

RECORDED_HERE = re.compile(r"(AV|PV|TV|MV) \d\d-\d\d-\d\d( \(with .*\))?\.wav")  # as recorder.js names them


def mix_up_warning(recordings: Sequence[StoredRecording]) -> str | None:
    """For the names at which `stethos screen` would warn, refuse, or see several patients."""
    files = [file for file in recordings if file.name != UNNAMED and not RECORDED_HERE.fullmatch(file.name)]
    if all(file.confirmed for file in files):
        return None
    try:
        first, *others = sort_into_patients([Path(file.name) for file in files])
    except StethosError:
        return "Check the files: their names may mean different patients."
    if others:
        return f"Check the files: their names show different patients, {first.id} and {others[0].id}."
    if not names_agree(first):
        return "Check the files: their names do not show whether they are of one or of different patients."
    return None
