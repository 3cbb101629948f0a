"""Print how much of each folder of sounds the cough detector takes for coughs."""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from benchmarks.sounds import sound_files
from covid import detector
from covid.clips import read_sound
from covid.config import Config
from stethos import audio
from stethos.io.markdown import format_table


def measure(folder: Path, trees: bytes, most_files: int) -> list[object]:
    paths = sound_files(folder)
    scores, burst_probabilities = [], []
    for index in np.random.default_rng(0).permutation(len(paths))[:most_files]:
        sound = read_sound(paths[index])
        bursts = detector.find_bursts(sound[audio.without_silent_ends(sound)])
        probabilities = detector.burst_probabilities(detector.load(trees), bursts)
        scores.append(detector.file_score(probabilities, bursts))
        burst_probabilities += probabilities.tolist()
    shares = (np.mean(np.array(values) >= Config.least_cough) for values in (scores, burst_probabilities))
    return [folder.name, len(scores), *(f"{share:.1%}" for share in shares)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--detector", type=Path, default=detector.SHIPPED, metavar="FILE")
    parser.add_argument("--files", type=int, default=300, metavar="N", help="drawn from each folder")
    arguments = parser.parse_args()
    rows = [measure(folder, arguments.detector.read_bytes(), arguments.files) for folder in arguments.folders]
    print(format_table(["Sounds", "Files", "Files that pass", "Bursts that pass"], rows))


if __name__ == "__main__":
    main()
