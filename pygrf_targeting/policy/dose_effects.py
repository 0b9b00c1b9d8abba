"""The fitted dose response: effects for new rows, the dose curve and the heat map."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core import checks, precision
from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.core.frames import as_frame, column_of
from pygrf_targeting.core.result import Result
from pygrf_targeting.data import Experiment, roles, views
from pygrf_targeting.evaluation.grids import Grid, grid
from pygrf_targeting.evaluation.inference import with_intervals
from pygrf_targeting.policy import plots
from pygrf_targeting.policy.dose_models import DoseModel, DoseSample
from pygrf_targeting.policy.origin import missing_codes, without_missing_codes
from pygrf_targeting.policy.terms import amount

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAUTION = (
    "If people chose their own doses, these are causal effects only if nothing unmeasured influenced both "
    "the dose and the outcome (no unmeasured confounding)."
)
_MAX_DOSES = 15
_MAX_BOOTSTRAP_ROWS = 400  # of a group, to average over in each resample


class DoseCurve(Result):
    """A row per `dose`, and per `level` if it is split by a covariate."""

    _labels: tuple[str, str, str]  # of the dose, the outcome and that covariate

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        dose, outcome, _ = self._labels
        return plots.curves(ax, self._by_level(), "level", "dose", dose, f"Effect on {outcome}")

    def heat_map(self, ax: "Axes | None" = None) -> "Axes":
        """Effects by level and dose. Cells in which nobody had about that dose are hatched."""
        return plots.heat_map(ax, self._by_level(), *self._labels)

    def _by_level(self) -> pd.DataFrame:
        return self._table if "level" in self._table else self._table.assign(level="everyone")


class DoseResponse(Result):
    """A row per `estimand`: ate, att and atu, of any dose against none."""

    experiment: Experiment  # any dose against none; its `sample_flow()` counts the rows dropped
    dose: str
    _sample: DoseSample
    _model: DoseModel
    _replicates: tuple[DoseModel, ...]

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        dose: str,
        sample: DoseSample,
        model: DoseModel,
        replicates: tuple[DoseModel, ...],
    ) -> "DoseResponse":
        table = _with_bootstrap(model.averages, [replicate.averages for replicate in replicates], sample)
        table.insert(0, "estimand", ["ate", "att", "atu"])
        treated, dropped = int(np.sum(sample.dose > 0)), int(np.sum(~experiment.kept))
        notes = [
            f"Of any dose against none, among everyone (ate), the {treated:,} treated (att) and the "
            f"{len(experiment) - treated:,} untreated (atu)."
            + (f" {dropped:,} incomplete rows were dropped." if dropped else ""),
            _bootstrap_note(len(replicates)),
            CAUTION,
        ]
        title = f"Effect of {experiment.label(dose)} on {experiment.label(experiment.outcome)}"
        return cls(
            title,
            table,
            notes,
            experiment=experiment,
            dose=dose,
            _sample=sample,
            _model=model,
            _replicates=replicates,
        )

    def effect(self, rows: object, dose: float | str) -> pd.DataFrame:
        """On the rows' index, the effect of a dose (a number, or one of their columns) against none.

        `dose_outside` and `covariates_outside` mark rows beyond what was observed, where it is a guess.
        """
        frame = as_frame(rows, "rows")
        if not len(frame):
            raise InputError("`rows` is empty. Give at least one row.")
        if isinstance(dose, str):
            doses = roles.finite_numbers(column_of(frame, dose, "dose"), "The dose")
            if not np.all(doses >= 0):
                raise InputError(f"The dose {dose!r} is missing or negative in some rows. Give each a dose.")
        else:
            doses = np.full(len(frame), amount("dose", dose))
        doses = precision.as_written(doses)
        frame = without_missing_codes(frame, missing_codes(self.experiment, self.experiment.covariates))
        covariates = self.experiment.encoding.encode(frame)
        estimate, *replicated = (
            model.effects(covariates, doses[:, None])[:, 0] for model in (self._model, *self._replicates)
        )
        flags = {
            "dose_outside": self._dose_outside(doses),
            "covariates_outside": self._covariates_outside(covariates),
        }
        if outside := np.sum(flags["dose_outside"] | flags["covariates_outside"]):
            warn(
                f"For {outside:,} of {len(frame):,} rows the dose or a covariate is beyond those observed, "
                "so the effect is extrapolated. See `dose_outside` and `covariates_outside`.",
                DataWarning,
            )
        return _with_bootstrap(estimate, replicated, self._sample).assign(**flags).set_axis(frame.index)

    def curve(self, doses: Grid = None, *, by: str | None = None) -> DoseCurve:
        """The mean effect at each dose, for everyone or for each level of a covariate.

        By default the doses are those observed, or their quantiles if there are many.
        """
        sample, experiment = self._sample, self.experiment
        observed = sample.dose[sample.dose > 0]
        default = np.unique(observed)
        if len(default) > _MAX_DOSES:
            default = np.unique(np.quantile(observed, np.linspace(0, 1, _MAX_DOSES), method="inverted_cdf"))
        points = precision.as_written(grid("doses", doses, default, amount))
        nearest = np.searchsorted((points[1:] + points[:-1]) / 2, sample.dose)
        levels = {"": np.ones(len(experiment), bool)}
        if by is not None:
            levels = views.groups(experiment, checks.one_of("by", by, experiment.covariates))
        tables = []
        for level, members in levels.items():
            rows = np.flatnonzero(members)
            probes = np.random.default_rng(0).permutation(rows)[:_MAX_BOOTSTRAP_ROWS]
            mean, probed = self._mean_effects(rows, points), self._mean_effects(probes, points)
            table = _with_bootstrap(mean(self._model), list(map(probed, self._replicates)), sample)
            table.insert(0, "dose", points)
            if by is not None:
                table.insert(0, "level", level)
            counts = np.bincount(nearest[members & (sample.dose > 0)], minlength=len(points))
            outside = self._dose_outside(points)
            tables.append(
                table.assign(rows=np.where(outside | (points == 0), 0, counts), dose_outside=outside)
            )
        notes = [
            "The effect of each dose against none, averaged over these people. rows counts those whose "
            "own dose is nearest to it.",
            _bootstrap_note(len(self._replicates)),
            CAUTION,
        ]
        labels = (
            experiment.label(self.dose),
            experiment.label(experiment.outcome),
            experiment.label(by) if by else "",
        )
        return DoseCurve(f"{self.title}, by dose", pd.concat(tables), notes, _labels=labels)

    def plot(self, ax: "Axes | None" = None, *, by: str | None = None) -> "Axes":
        """The heat map of the effect by dose and one covariate, by default the first."""
        return self.curve(by=by or self.experiment.covariates[0]).heat_map(ax)

    def _mean_effects(self, rows: np.ndarray, doses: Floats) -> Callable[[DoseModel], Floats]:
        covariates, weights = self._sample.covariates[rows], self._sample.weights[rows]
        every_dose = np.tile(doses, (len(rows), 1))
        return lambda model: np.asarray(
            np.average(model.effects(covariates, every_dose), axis=0, weights=weights)
        )

    def _dose_outside(self, doses: Floats) -> Mask:
        observed = self._sample.dose[self._sample.dose > 0]
        return np.asarray((doses > 0) & ((doses < observed.min()) | (doses > observed.max())))

    def _covariates_outside(self, covariates: Floats) -> Mask:
        """Beyond the range of the treated or of the untreated, or missing where none of them was."""
        outside, treated = np.zeros(covariates.shape, bool), self._sample.dose > 0
        for seen in (self._sample.covariates[treated], self._sample.covariates[~treated]):
            within = (covariates >= np.fmin.reduce(seen)) & (covariates <= np.fmax.reduce(seen))
            outside |= ~np.where(np.isnan(covariates), np.isnan(seen).any(axis=0), within)
        return np.asarray(outside.any(axis=1))


def _with_bootstrap(estimate: Floats, replicated: list[Floats], sample: DoseSample) -> pd.DataFrame:
    errors = np.std(replicated, axis=0, ddof=1) if replicated else np.nan
    df = min(int(sample.units.max()), max(len(replicated) - 1, 1))
    return with_intervals(pd.DataFrame({"estimate": estimate, "std_error": errors}), df)


def _bootstrap_note(count: int) -> str:
    if not count:
        return "There are no intervals, since `num_bootstrap` is 0."
    return (
        f"Intervals are 95%, from {count:,} bootstrap resamples, and leave out the learner's smoothing bias. "
        "p-values are two-sided."
    )
