"""The settings that say what a model's thresholds are chosen for."""

from collections.abc import Collection
from dataclasses import dataclass

from stethos.errors import StethosError
from stethos.settings import Checked, one_of, within
from stethos.types import Murmur, Outcome

RULES = {"challenge": "for the Challenge's scores", "balanced": "to balance sensitivity and specificity"}


@dataclass(frozen=True)
class Aims(Checked):
    """The rule that `thresholds` names decides wherever the other aims are 0."""

    thresholds: str = one_of("auto", *RULES)
    murmur_sensitivity: float = within(0.0, 0, 1)
    outcome_sensitivity: float = within(0.0, 0, 1)
    referral_share: float = within(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.referral_share and self.outcome_sensitivity:
            raise StethosError(
                "setting referral_share: it fixes outcome_sensitivity, so set only one of them"
            )

    def numeric_aims(self) -> dict[str, float]:
        names = ("murmur_sensitivity", "outcome_sensitivity", "referral_share")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def require_labels(self, labels: Collection[str | None]) -> None:
        for name, needed in (
            ("murmur_sensitivity", Murmur.PRESENT),
            ("outcome_sensitivity", Outcome.ABNORMAL),
        ):
            if getattr(self, name) and needed not in labels:
                raise StethosError(f"setting {name}: no patient is labelled {needed}, so it cannot be fitted")
