"""The ways in which people write where the stethoscope was placed."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

# With the same words in Portuguese, Spanish, French and German, and the places on the chest.
SPELLINGS = {
    "AV": r"av|a[oó]rt[^\W\d_]*|rusb|ursb|(?:right.upper|upper.right).sternal(?:.border)?",
    "PV": r"pv|pulmon[^\W\d_]*|lusb|ulsb|(?:left.upper|upper.left).sternal(?:.border)?",
    "TV": r"tv|tri[ck][uú]sp[^\W\d_]*|llsb|(?:left.lower|lower.left).sternal(?:.border)?",
    "MV": r"mv|mitral[^\W\d_]*|[aá]pex|apical",
    "Phc": r"phc",
}
# "Tri" is also a given name, and "mit" a German word, so these count only where no full spelling stands.
ABBREVIATIONS = {"AV": "aor", "PV": "pulm?o?", "TV": "tri(?:c|cus)?", "MV": "mitr?a?"}
INITIALS = {"a": "AV", "p": "PV", "t": "TV", "m": "MV"}  # too short to look for in a file's name
WORD_START = r"(?:(?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"  # also within anaMitral
WORD_END = r"(?i:.?(?:valve|area))?(?:(?![^\W\d_])|(?<=[a-z])(?=[A-Z]))"


class SiteInName(NamedTuple):
    before: str
    site: str
    spelling: str
    after: str


def find_site(name: str) -> SiteInName | None:
    """The site that a name gives, if it gives just one, and the text around it."""
    name = unicodedata.normalize("NFC", name)
    for spellings in (SPELLINGS, ABBREVIATIONS):
        found = [
            SiteInName(name[: match.start()], site, match[0], name[match.end() :])
            for site, pattern in spellings.items()
            if (match := re.search(f"{WORD_START}(?i:{pattern}){WORD_END}", name))
        ]
        if found:
            return found[0] if len(found) == 1 else None
    return None


@lru_cache(1024)
def usual_spelling(site: str | None) -> str | None:
    """AV, PV, TV, MV or Phc, however it is written. Any other site stays as it is."""
    if not site:
        return None
    found = find_site(site)
    return found.site if found else INITIALS.get(site.strip().casefold(), site)


def site_in(path: Path) -> str | None:
    """The site that a file's name gives, or else its folder's, as in mitral/2530.wav."""
    found = find_site(path.stem)
    return found.site if found else site_of_folder(path.parent)


def site_of_folder(folder: Path) -> str | None:
    """The site, if the folder's name is nothing else."""
    found = find_site(folder.name)
    return found.site if found and not found.before and not found.after else None
