#!/usr/bin/env python
"""Train the entry on a folder of Challenge data. STETHOS_PRESET names the preset."""

from argparse import ArgumentParser

from stethos.cli.errors import one_line_errors

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("model")
    parser.add_argument("verbosity", nargs="?", type=int, default=1)
    arguments = parser.parse_args()
    with one_line_errors():
        from team_code import train_challenge_model

        train_challenge_model(arguments.data, arguments.model, arguments.verbosity)
