"""`python -m covid run`: a row for every file, whatever it holds."""

from itertools import islice
from pathlib import Path

from covid.clips import Clip, read_clips
from covid.datasets import Entry, find_reader
from covid.model import CoughModel, probability
from covid.outputs import Answer, answer, claim_output, write_answers
from stethos.errors import StethosError, naming
from stethos.harness.devices import parallel_map
from stethos.io.console import Console
from stethos.io.files import size_of

NO_AUDIO = {".csv", ".tsv", ".json", ".txt", ".md", ".xlsx", ".png", ".html", ".safetensors", ".db", ".ini"}
FILES_AT_ONCE = 64


def run(folder: Path, path: Path, output: Path, console: Console) -> None:
    entries, model = find_files(path), CoughModel.load(folder)
    claim_output(output)

    def judge(file: tuple[Entry, Clip]) -> Answer:
        entry, clip = file
        chance = None if clip.sound is None else probability(model.networks, clip.sound, model.config)
        return answer(entry.name, clip, chance, model.threshold)._replace(seen=int(clip.digest in model.seen))

    clips = console.progress(
        read_clips(entries, model.config, model.trees), "Running", "file", total=len(entries)
    )
    files, answers = zip(entries, clips, strict=True), []
    while some := list(islice(files, FILES_AT_ONCE)):
        answers += parallel_map(judge, some)
    write_answers(output, answers)
    console.tell_seen(sum(its.seen for its in answers), len(answers))
    if unanswered := sum(its.probability is None for its in answers):
        console.warn(
            f"{unanswered} of {len(answers)} files have no probability; the column `reason` says why"
        )
    console.say(f"Wrote {len(answers)} rows to {output}. They are for research, and are no test.")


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
