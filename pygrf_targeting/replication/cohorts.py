"""The experiments that a replication runs on."""

from dataclasses import dataclass

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data import Experiment, views
from pygrf_targeting.data.simulation import EARLY_COVARIATES, LATE_COVARIATES, fafsa_stand_in, real_size


@dataclass(frozen=True, eq=False)
class Cohort:
    """One experiment, with the covariates known early and, if there are more, those known late.

    Args:
        name: What tables and figures call it.
        early: The experiment with the covariates known at randomisation. Its propensity must be known.
        late: The same with all covariates known before treatment.
        batch: A column by whose values tables 2 to 4 are split.
        moderator: A 0/1 column that is known late, like the paper's enrollment. Its ones are targeted first.
        is_simulated: Whether every table and figure must say that the data are simulated.
    """

    name: str
    early: Experiment
    late: Experiment | None = None
    batch: str | None = None
    moderator: str | None = None
    is_simulated: bool = False

    def __post_init__(self) -> None:
        for experiment in self.experiments.values():
            if experiment.known_propensity is None:
                raise InputError(
                    "The paper compares known with estimated propensities, so give `propensity` or `strata`."
                )
            if self.batch is not None:
                for batch, rows in views.groups(experiment, self.batch).items():
                    if experiment.w[rows].min() == experiment.w[rows].max():
                        raise InputError(f"In `batch`, {batch!r} holds one arm only. Each batch needs both.")
            if self.moderator is not None:
                views.groups(experiment, self.moderator)  # refuses the outcome and the treatment
                if set(experiment.numbers(self.moderator).tolist()) != {0, 1}:
                    raise InputError(
                        f"The `moderator` {self.moderator!r} must be 0 or 1 in every row, and take both "
                        "values. Recode it, or leave it out."
                    )

    @property
    def label(self) -> str:
        return f"{self.name} (simulated)" if self.is_simulated else self.name

    @property
    def experiments(self) -> dict[str, Experiment]:
        """By the name of the set of covariates."""
        return {"early": self.early} if self.late is None else {"early": self.early, "late": self.late}


def stand_in_cohorts(share_of_rows: float = 1.0, seed: int = 0) -> list[Cohort]:
    """Simulated stand-ins for the paper's two cohorts, at this share of their real sizes."""
    cohorts = []
    for year, batch in ((2017, None), (2018, "batch")):
        data = fafsa_stand_in(year, num_rows=round(share_of_rows * real_size(year)), seed=seed)
        early = Experiment(data, "filed", "nudged", EARLY_COVARIATES, propensity="propensity", strata=batch)
        late = early.replace(covariates=LATE_COVARIATES)
        cohorts.append(Cohort(str(year), early, late, batch, "enrolled", is_simulated=True))
    return cohorts
