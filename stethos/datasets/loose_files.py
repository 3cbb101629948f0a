"""Whose recordings audio files are, when no table says so.

There are two ways to go wrong: two people become one, or one person is split and cleared on a part of
their recordings. So names that can be read both ways are refused, and what the caller says always wins.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stethos.datasets.rows import file_name, patient_key
from stethos.datasets.sites import SPELLINGS, find_site, site_in, site_of_folder, usual_spelling
from stethos.errors import StethosError
from stethos.io.files import folded
from stethos.types import NOBODY, Demographics, Patient, Recording

SEPARATORS = " _-.,()[]"
# Words that tell one recording of a person from another, and never one person from another.
MANNER = "take|retake|again|repeat|redo|copy|sit|sitting|sup|supine|lying|standing|bell|diaphragm"
MANNER_AT_END = re.compile(rf"(?i)(?:(?:^|[\W_]+)(?:{MANNER})[\W_]*\d{{0,2}})+$")  # P01_sitting_AV
TAKE = re.compile(rf"(?i)(?:[\W_]*(?:{MANNER}|new|rec))*[\W_]*\d{{0,2}}\W*")  # AV_2
SHORT_ID = re.compile(r"(?i)[\W_]*[a-z]{0,3}\d{2,5}")  # AV_P01
CLOCK = re.compile(r"(?:(?<!\d)|(?<=\d{8}))(?:[01]\d|2[0-3])(?:[0-5]\d[0-5]\d|[-_.:h][0-5]\d)(?!\d)")
WAY_OUT = (
    "If they are one patient's, add --patient ID (in Python, patient=). "
    "If not, screen one patient at a time, add --each, or list the files in a labels.csv"
)


@dataclass(frozen=True)
class _Name:
    """What a path tells: clinic/2530_AV_sitting.wav has a folder, an owner, a site and a remark."""

    path: Path
    folder: Path
    site: str | None
    owner: str = ""
    remark: str = ""
    is_id: bool = False  # the owner is written as a patient's id, as in ana_AV.wav or 2530-mitral.wav


def sort_into_patients(
    paths: Sequence[Path],
    person: Demographics = NOBODY,
    patient: str | None = None,
    sites: Sequence[str | None] | None = None,
) -> list[Patient]:
    """The patients that the names show. A `patient` or `sites`, one for each path, makes them all one."""
    if not paths:
        return []
    names = [_read_name(path) for path in paths]
    groups = _group(names) if patient is None and sites is None else {patient or _id_of(names): names}
    if len(groups) > 1 and person != NOBODY:
        raise StethosError(
            f"demographics describe one patient, but the files' names show {len(groups)}. {WAY_OUT}"
        )
    given = iter(sites or ())
    return [
        Patient(
            id_,
            file_name(id_),
            [Recording(name.path, usual_spelling(next(given, None)) or name.site) for name in group],
            person,
        )
        for id_, group in groups.items()
    ]


def each_alone(paths: Sequence[Path], person: Demographics = NOBODY) -> list[Patient]:
    """A patient for each file. The id is the file's name, with as much of its path as tells it apart."""
    if not paths:
        return []
    places = {Path(os.path.abspath(path)): path for path in paths}
    top = Path(os.path.commonpath([place.parent for place in places]))
    within = [place.relative_to(top) for place in places]
    for ids in (
        [place.stem for place in within],
        [place.with_suffix("").as_posix() for place in within],
        [place.as_posix() for place in within],
    ):
        if len(set(map(folded, ids))) == len(ids):
            break
    return [
        Patient(id_, file_name(id_), [Recording(path, site_in(path))], person)
        for id_, path in zip(ids, places.values(), strict=True)
    ]


def names_agree(patient: Patient) -> bool:
    """Whether the names themselves show one patient: they differ only in the site and the take."""
    names = [_read_name(recording.path) for recording in patient.recordings]
    alike = len({(name.folder, _key(name.owner), _key(name.remark)) for name in names}) == 1
    # mitral_1.wav and mitral_2.wav may be two takes, or two people.
    told_apart = bool(names[0].owner) or len({name.site for name in names}) == len(names)
    return len(names) == 1 or (alike and told_apart and all(name.site for name in names))


def _read_name(path: Path) -> _Name:
    folder = Path(os.path.abspath(path)).parent
    folder_site = site_of_folder(path.parent)
    if folder_site == site_in(path) is not None:
        folder = folder.parent
    found = find_site(path.stem)
    if not found:
        return _Name(path, folder, folder_site, path.stem if folder_site else "")
    owner = MANNER_AT_END.sub("", found.before.strip(SEPARATORS))
    has_code = found.before.endswith("_") and found.spelling.casefold() in map(str.casefold, SPELLINGS)
    is_id = bool(owner) and (has_code or (owner.isdecimal() and int(owner) >= 100))
    return _Name(path, folder, found.site, owner, "" if TAKE.fullmatch(found.after) else found.after, is_id)


def _key(text: str) -> str:
    """The same for two spellings of one id."""
    return " ".join(re.split(r"[\s_-]+", folded(text))).strip()


def _id_of(names: Sequence[_Name]) -> str:
    owners = [name.owner for name in names if name.owner]
    return owners[0] if len(set(map(_key, owners))) == 1 else names[0].path.stem


def _group(names: Sequence[_Name]) -> dict[str, list[_Name]]:
    owners = {_key(name.owner) for name in names} - {""}
    if len(owners) > 1 and not _numbered_in_turn(names):
        groups = _by_owner(names)
    elif not owners and len({name.folder for name in names}) > 1:
        groups = _by_folder(names)
    else:
        groups = {_id_of(names): list(names)}
    for group in groups.values():
        _check_one_person(group)
    return groups


def _numbered_in_turn(names: Sequence[_Name]) -> bool:
    """As in 1-aortic.wav and 2-mitral.wav, where the numbers count the sites."""
    numbers = sorted(int(name.owner) for name in names if name.owner.isdecimal() and not name.is_id)
    return numbers == list(range(1, len(names) + 1)) and len({name.site for name in names}) == len(names)


def _by_owner(names: Sequence[_Name]) -> dict[str, list[_Name]]:
    by_key: dict[str, list[_Name]] = {}
    for name in names:
        if not name.owner:
            raise StethosError(
                f"{name.path}: the other files are of different patients, so whose is this? {WAY_OUT}"
            )
        by_key.setdefault(_key(name.owner), []).append(name)
    groups = list(by_key.values())
    alike: dict[str, _Name] = {}  # as 007 and 7 are
    for first, *_ in groups:
        if (other := alike.setdefault(patient_key(first.owner), first)) is not first:
            raise _unclear(other, first)
    one_each = len(groups) == len(names)
    times = one_each and all(CLOCK.search(name.owner) for name in names)
    mixed_sites = one_each and len({name.site for name in names}) > 1
    plain_ids = all(name.is_id for name in names) and not (mixed_sites and _like_a_counter(names))
    if times or (not plain_ids and (mixed_sites or not _share_a_site(groups))):
        raise _unclear(groups[0][0], groups[1][0])
    return {group[0].owner: group for group in groups}


def _like_a_counter(names: Sequence[_Name]) -> bool:
    """Whether the owners may be a recorder's own numbers: close together, or as long as a date."""
    digits = [re.sub(r"\D", "", name.owner) for name in names]
    if not all(digits):
        return False
    numbers = [int(text) for text in digits]
    return max(numbers) - min(numbers) < 2 * len(names) or min(map(len, digits)) >= 8


def _by_folder(names: Sequence[_Name]) -> dict[str, list[_Name]]:
    """As in ana/AV.wav and ben/AV.wav."""
    by_folder: dict[Path, list[_Name]] = {}
    for name in names:
        by_folder.setdefault(name.folder, []).append(name)
    groups = list(by_folder.values())
    siblings = len({folder.parent for folder in by_folder}) == 1
    if not siblings or not _share_a_site(groups):
        raise _unclear(groups[0][0], groups[1][0])
    return {folder.name: group for folder, group in by_folder.items()}


def _share_a_site(groups: Sequence[Sequence[_Name]]) -> bool:
    """Groups with no site in common may well be parts of one examination."""
    sites = [site for group in groups for site in {name.site for name in group} if site]
    return len(set(sites)) < len(sites)


def _check_one_person(names: Sequence[_Name]) -> None:
    """Refuse ana/heart_AV.wav with ben/heart_AV.wav, and mitral_ana.wav with mitral_ben.wav."""
    ids = {_key(name.remark): name for name in names if not name.owner and SHORT_ID.fullmatch(name.remark)}
    if len(ids) > 1:
        raise _unclear(*list(ids.values())[:2])
    first_at_site: dict[str | None, _Name] = {}
    for name in names:
        first = first_at_site.setdefault(name.site, name)
        numbered = name.is_id and name.owner.isdecimal()
        if name.folder != (first if numbered else names[0]).folder:
            raise _unclear(first if numbered else names[0], name)
        if not numbered and first.remark and name.remark and _key(first.remark) != _key(name.remark):
            raise _unclear(first, name)


def _unclear(one: _Name, other: _Name) -> StethosError:
    return StethosError(
        f"the names {one.path} and {other.path} may mean one patient or different patients. {WAY_OUT}"
    )
