"""How well a scorer agrees with labels."""

from collections.abc import Mapping
from dataclasses import dataclass

from evals.analysis.significance import cohens_kappa

TrialId = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Agreement:
    scorer: str
    trials: int
    """Those with both a label and a verdict."""
    agreed: int
    kappa: float | None
    unscored: int
    false_passes: list[TrialId]
    false_fails: list[TrialId]


def agreement(
    scorer: str, verdicts: Mapping[TrialId, bool | None], labels: Mapping[TrialId, bool]
) -> Agreement:
    both = {id: (v, label) for id, label in labels.items() if (v := verdicts.get(id)) is not None}
    return Agreement(
        scorer=scorer,
        trials=len(both),
        agreed=sum(verdict == label for verdict, label in both.values()),
        kappa=cohens_kappa(list(both.values())),
        unscored=len(labels) - len(both),
        false_passes=[id for id, pair in both.items() if pair == (True, False)],
        false_fails=[id for id, pair in both.items() if pair == (False, True)],
    )
