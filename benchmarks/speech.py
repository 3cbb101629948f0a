"""Synthesise speech, a folder a voice, with espeak-ng and any Piper voices."""

import subprocess
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

LANGUAGES = ("en-us", "en-gb-scotland", "fr", "it", "pt-br", "ru", "pl", "nl", "tr", "sv")
VARIANTS = ("m2", "f2", "m4", "f4", "m5", "f5", "m6", "klatt", "whisper", "croak")
TEXT = (
    "hello yes no okay stop please doctor cough today morning take a deep breath can you hear me now the "
    "kitchen table is cold I have had this for three days thank you who what hot cat pack top okay go "
    "should we start again my chest hurts at night people keep asking about tests seven twelve eighty"
)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("voices", nargs="*", type=Path, metavar="PIPER_VOICE.onnx")
    folder, voices = vars(parser.parse_args()).values()
    rng = np.random.default_rng(0)

    def sentence() -> str:
        return " ".join(rng.choice(TEXT.split(), rng.integers(1, 14))) + str(rng.choice(list(".?!")))

    for language, variant in zip(LANGUAGES, VARIANTS, strict=True):
        (its := folder / f"speech espeak {language} {variant}").mkdir(parents=True)
        for number in range(15):
            style = [
                "-v",
                f"{language}+{variant}",
                "-s",
                str(rng.integers(110, 200)),
                "-p",
                str(rng.integers(20, 80)),
            ]
            subprocess.run(["espeak-ng", *style, "-w", its / f"{number}.wav", sentence()], check=True)
    for voice in voices:
        (its := folder / f"speech piper {voice.stem}").mkdir(parents=True)
        lines = "\n".join(sentence() for _ in range(50))
        subprocess.run(["piper", "--model", voice, "--output-dir", its], input=lines, text=True, check=True)


if __name__ == "__main__":
    main()
