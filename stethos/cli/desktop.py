"""`stethos serve` as the desktop shortcut runs it: with no terminal, so an error is shown in the browser."""

import html
import os
import sys
import tempfile
import webbrowser
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from stethos.cli.main import main

FAILURE_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Stethos could not start</title>
<body style="font: 18px system-ui; margin: 3em"><h1>Stethos could not start</h1><p>{}</p>"""


def serve_without_terminal(words: list[str]) -> None:
    try:
        # A Linux desktop copies a program's output to the system's log, where the token does not belong.
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            main(["serve", *words])
    except SystemExit as stop:
        if isinstance(stop.code, str):
            _show_failure(stop.code)
        raise


def _show_failure(message: str) -> None:
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", prefix="stethos-", suffix=".html", delete=False
    ) as page:
        page.write(FAILURE_PAGE.format(html.escape(message)))
    webbrowser.open(Path(page.name).as_uri())


if __name__ == "__main__":
    serve_without_terminal(sys.argv[1:])
