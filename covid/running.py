"""`python -m covid run`: a row for every file, whatever it holds."""

from itertools import batched
from pathlib import Path

from covid.clips import Clip, read_clips
from covid.datasets import Entry, find_reader
from covid.model import CoughModel, predict_probability
from covid.outputs import Result, claim_output, result_of, write_results
from stethos.errors import StethosError, naming
from stethos.harness.devices import parallel_map
from stethos.io.console import Console
from stethos.io.files import size_of

NO_AUDIO = {".csv", ".tsv", ".json", ".txt", ".md", ".xlsx", ".png", ".html", ".safetensors", ".db", ".ini"}
FILES_AT_ONCE = 64


def run(folder: Path, path: Path, output: Path, console: Console) -> None:
    entries, model = find_files(path), CoughModel.load(folder)
    claim_output(output)

    def predict(file: tuple[Entry, Clip]) -> Result:
        entry, clip = file
        probability = None
        if clip.sound is not None:
            probability = predict_probability(model.networks, clip.sound, model.config)
        row = result_of(entry.name, clip, probability, model.threshold)
        return row._replace(seen=int(clip.digest in model.seen))

    clips = read_clips(entries, model.config, model.detector)
    files = zip(entries, console.progress(clips, "Running", "file", total=len(entries)), strict=True)
    rows = []
    for batch in batched(files, FILES_AT_ONCE, strict=False):
        rows += parallel_map(predict, batch)
    write_results(output, rows)
    if model.old_detector:
        console.warn(
            f"{folder}: its cough detector is from Stethos 0.1, and takes heart sounds and ticks for coughs. "
            "Train the model again to get the new one"
        )
    console.tell_seen(sum(row.seen for row in rows), len(rows))
    if missing := sum(row.probability is None for row in rows):
        console.warn(f"{missing} of {len(rows)} files have no probability; the column `reason` says why")
    console.say(f"Wrote the results to {output}. They are for research only, and are not a medical test.")


def find_files(path: Path) -> list[Entry]:
    """Under the names that a data folder's own list gives them, else by their paths within the folder."""
    if not path.is_dir():
        with naming(path):
            size_of(path)
        return [Entry(path.name, path)]
    reader = find_reader(path)
    entries = {entry.path: entry for entry in (reader(False) if reader else ())}
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path)
        hidden = any(part.startswith(".") for part in name.parts)
        if file.is_file() and file.suffix.lower() not in NO_AUDIO and not hidden:
            entries.setdefault(file, Entry(name.as_posix(), file))
    if not entries:
        raise StethosError(f"{path}: it holds no audio files")
    return list(entries.values())
