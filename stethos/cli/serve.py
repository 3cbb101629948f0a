"""`stethos serve`."""

import threading
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from stethos.cli.parser import CommandLine, natural
from stethos.errors import StethosError
from stethos.io.console import Console

if TYPE_CHECKING:
    from stethos.web.campaign import Campaign

LOOPBACK = "127.0.0.1"
HIGHEST_PORT = 65_535
EXPOSED = (
    "other computers can reach the app at {host}, with no encryption. Anyone on the network can see the "
    "recordings and the token as they pass, and with the token can read, change and delete every patient"
)
UNLISTED = (
    "the database does not list {count} of the audio files, such as {first}. It may be from an older backup. "
    "The files are kept, but the app cannot show or delete them"
)


def register(commands: CommandLine) -> None:
    option = commands.add(serve).add_argument
    option(
        "folder",
        nargs="?",
        type=Path,
        metavar="FOLDER",
        help="where patients are kept (default: with your other applications' data)",
    )
    option("--add", action="append", default=[], type=Path, metavar="DATA", help="bring in a data folder")
    option("--model", default="shipped", help="a model folder")
    option(
        "--host",
        default=LOOPBACK,
        metavar="ADDRESS",
        help="any other than 127.0.0.1 may expose patients' data to the network, unencrypted",
    )
    option("--port", type=natural, metavar="N", help="0 takes a free one")
    option("--no-browser", action="store_true", help="only print the link")
    option("--shortcut", action="store_true", help="put a shortcut to this command on the desktop, and exit")


def serve(arguments: Namespace, console: Console) -> None:
    """Record, screen and review patients in a browser."""
    import platformdirs

    import stethos
    from stethos.datasets.rows import find_tables
    from stethos.web.campaign import Campaign
    from stethos.web.store import Store

    if (arguments.port or 0) > HIGHEST_PORT:
        raise StethosError(f"a port is a number from 0 to {HIGHEST_PORT}")
    folder = arguments.folder or platformdirs.user_data_path("stethos", appauthor=False)
    model = stethos.load(arguments.model)
    for warning in model.warnings():
        console.warn(warning)
    if find_tables(folder) or any(folder.glob("*.hea")):
        raise StethosError(f"{folder}: it is a data folder; to bring its patients in, put --add before it")
    campaign = Campaign(Store(folder), model)
    if unlisted := campaign.store.unlisted_audio():
        console.warn(UNLISTED.format(count=len(unlisted), first=unlisted[0]))
    for data in arguments.add:
        _add(campaign, data, console)
    if arguments.shortcut:
        print(f"Made the shortcut {_make_shortcut(arguments)}")
    else:
        _run(campaign, arguments, console)


def _add(campaign: Campaign, data: Path, console: Console) -> None:
    from stethos.datasets.folders import read_dataset
    from stethos.web.store import StorageError

    dataset = read_dataset(data)
    for warning in dataset.warnings:
        console.warn(warning)
    added = 0
    for patient in console.progress(dataset.patients, "Adding", "patient"):
        try:
            result = campaign.import_patient(patient, origin=data.resolve().name)
        except StorageError:
            raise
        except (StethosError, OSError) as error:
            console.warn(f"patient {patient.id} was not added: {error}")
            continue
        added += result is not None
        for recording in result.recordings if result else ():
            if recording.error:
                console.warn(f"patient {patient.id}: {recording.name} cannot be read: {recording.reason}")
    console.say(f"Added {added} of the {len(dataset.patients)} patients of {data}")


def _make_shortcut(arguments: Namespace) -> Path:
    from stethos.web.shortcuts import make_shortcut

    name, words = "Stethos", ["-m", "stethos.cli.desktop", f"--host={arguments.host}"]
    if arguments.port is not None:
        words.append(f"--port={arguments.port}")
    if arguments.model != "shipped":
        words.append(f"--model={Path(arguments.model).resolve()}")
    if arguments.folder:
        words.append(str(arguments.folder.resolve()))
        name += f" ({arguments.folder.resolve().name})"
    return make_shortcut(name, words)


def _run(campaign: Campaign, arguments: Namespace, console: Console) -> None:
    """Start the app, or lead to the one that is already running on this folder."""
    import webbrowser

    from stethos.web import instance, server
    from stethos.web.access import Access
    from stethos.web.guard import is_loopback

    folder, access = campaign.store.folder, Access(campaign.store.secret)
    wanted = instance.Settings(campaign.model.id, arguments.host, arguments.port)

    def announce(link: str) -> None:
        print(f"Stethos is at {link}", flush=True)
        if not arguments.no_browser:
            # Other users of this computer can read a browser's command line, so the token stays out of it.
            address = f"{link.partition('?')[0]}?ticket={access.new_ticket()}"
            threading.Thread(target=webbrowser.open, args=[address], daemon=is_first).start()

    with instance.claim(folder) as is_first:
        if not is_first:
            announce(instance.link_of_running(folder, wanted))
            console.say("It was already running")
            return
        app = server.create_app(campaign, access, arguments.host)
        with server.listen(arguments.host, arguments.port) as listener:
            link = f"{server.address_of(listener)}?token={access.token}"
            instance.publish(folder, link, wanted)
            announce(link)
            if not is_loopback(arguments.host):
                console.warn(EXPOSED.format(host=arguments.host))
            console.say(f"Patients are kept in {folder}. To stop, press Ctrl-C, or Quit in the app.")
            server.run(app, listener)
