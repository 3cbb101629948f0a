"""Measurements of the heart model. Each module is a command: `python -m benchmarks.NAME --help`."""
