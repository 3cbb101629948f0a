#!/usr/bin/env python
"""Score a folder of outputs against a folder of labelled patients, as the Challenge does."""

from argparse import ArgumentParser
from pathlib import Path

from stethos.challenge.scorer import read_answers, score_sheet
from stethos.cli.errors import one_line_errors
from stethos.errors import naming

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument(
        "scores", nargs="?", type=Path, help="write the scores to this file, and print nothing"
    )
    arguments = parser.parse_args()
    with one_line_errors():
        sheet = score_sheet(*read_answers(arguments.labels, arguments.outputs))
        if arguments.scores:
            with naming(arguments.scores):
                arguments.scores.write_text(sheet)
        else:
            print(sheet)
