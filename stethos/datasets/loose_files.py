"""Where a stethoscope is placed, and what a file's name tells of that and of its patient."""

import re
from collections.abc import Sequence
from pathlib import Path

from stethos.errors import StethosError
from stethos.types import NOBODY, USUAL_SITES, Demographics, Patient, Recording

SPELLINGS = {
    **{word.casefold(): site for site, name in USUAL_SITES.items() for word in (site, name)},
    **{"pulmonic": "PV", "apex": "MV", "phc": "Phc"},
}
CHALLENGE_NAME = re.compile(r"(.+?)_(?:AV|PV|TV|MV|Phc)(?![a-z])", re.IGNORECASE)
NUMBERED_NAME = re.compile(r"([1-9]\d{2,})[-_ ]+[a-z]", re.IGNORECASE)  # 2530-mitral


def usual_spelling(site: str | None) -> str | None:
    return SPELLINGS.get(site.casefold(), site) if site else None


def site_in(path: Path) -> str | None:
    """The site that a file's name gives, if it gives just one."""
    sites = {SPELLINGS.get(word) for word in re.findall(r"[^\W\d_]+", path.stem.casefold())} - {None}
    return sites.pop() if len(sites) == 1 else None


def patient_in(path: Path) -> str | None:
    """The 2530 of 2530_AV.wav."""
    named = CHALLENGE_NAME.match(path.stem) or (NUMBERED_NAME.match(path.stem) if site_in(path) else None)
    return named[1] if named else None


def sort_into_patients(paths: Sequence[Path], person: Demographics = NOBODY) -> list[Patient]:
    """Files are one patient's, unless their names show otherwise."""
    spellings = {id_.casefold(): id_ for id_ in filter(None, map(patient_in, reversed(paths)))}
    ids = list(spellings.values())
    if len(ids) > 1 and (nameless := [path for path in paths if not patient_in(path)]):
        raise StethosError(f"{nameless[0]}: the other files are those of several patients, so whose is this?")
    if len(ids) > 1 and person != NOBODY:
        raise StethosError(f"demographics describe one patient, but the files are those of {len(ids)}")
    listings: dict[str, list[Recording]] = {}
    for path in paths:
        id_ = spellings.get((patient_in(path) or "").casefold()) or (ids[0] if ids else paths[0].stem)
        listings.setdefault(id_, []).append(Recording(path, site_in(path)))
    return [Patient(id_, id_, its_listings, person) for id_, its_listings in listings.items()]
