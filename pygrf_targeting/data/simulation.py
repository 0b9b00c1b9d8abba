"""A simulated stand-in for the financial-aid experiment of Athey, Keleher and Spiess.

The real data are not public. Sizes, propensities, covariate summaries and average effects follow the paper's
section 2 and tables 2 to 4. How the covariates depend on each other and decide the outcome is invented.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core import checks
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import InputError

# Known at randomisation, and known just before the reminders went out.
EARLY_COVARIATES = (
    "college",
    "age",
    "female",
    "ethnicity",
    "transfer",
    "part_time",
    "gpa",
    "credits_attempted",
    "credits_earned",
)
LATE_COVARIATES = (*EARLY_COVARIATES, "enrolled", "gpa_fall", "credits_spring")

_ETHNICITIES = ("American Indian", "Asian", "Black", "Hispanic", "White")
_ENROLLED = 0.686
_MIN_ROWS = 100


@dataclass(frozen=True)
class _Batch:
    """Pairs are a mean and a standard deviation. Shares of a covariate are among those who have it."""

    name: str
    size: int
    propensity: float
    colleges: str
    filing: float
    effect: float
    female: float
    ethnicity: tuple[int, ...]
    transfer: float
    part_time: float
    age: tuple[float, float]
    gpa: tuple[float, float]
    attempted: tuple[float, float]
    earned: float
    missing: tuple[float, float, float]  # of age and transfer; of credits and part_time; of gpa


# fmt: off
_COHORTS = {
    2017: [
        _Batch(
            "all", 25_167, 0.5, "ABC", filing=0.365, effect=0.064, female=0.572,
            ethnicity=(72, 2163, 8174, 12_980, 1749), transfer=0.061, part_time=0.274, age=(23.62, 6.58),
            gpa=(2.47, 0.95), attempted=(18.75, 16.54), earned=17.43, missing=(0.238, 0.286, 0.418),
        ),
    ],
    2018: [
        _Batch(
            "early", 30_627, 0.9, "ABC", filing=0.38, effect=0.1213, female=0.557,
            ethnicity=(150, 4568, 9102, 13_658, 3056), transfer=0.054, part_time=0.266, age=(23.51, 6.67),
            gpa=(2.51, 0.94), attempted=(21.32, 16.96), earned=19.02, missing=(0.241, 0.269, 0.377),
        ),
        _Batch(
            "late", 10_011, 0.75, "DE", filing=0.38, effect=0.1201, female=0.528,
            ethnicity=(25, 786, 3274, 4463, 1450), transfer=0.079, part_time=0.256, age=(23.93, 6.69),
            gpa=(2.46, 0.94), attempted=(22.21, 17.13), earned=20.0, missing=(0.213, 0.269, 0.378),
        ),
    ],
}
# fmt: on


def fafsa_stand_in(year: int = 2017, *, num_rows: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Simulate the 2017 or the 2018 cohort, by default at its real size. No row is a real student.

    The outcome is `filed` and the treatment `nudged`, randomised within `batch` with chance `propensity`.
    `true_baseline` and `true_effect` are each student's chance of filing without the nudge, and what the
    nudge adds to it, given `LATE_COVARIATES`. The effect is nearly constant in log-odds.
    """
    if year not in tuple(_COHORTS):
        raise InputError(f"`year` must be 2017 or 2018, not {year!r}.")
    batches = _COHORTS[year]
    sizes = np.cumsum([0, *(batch.size for batch in batches)])
    if num_rows is not None:
        sizes = sizes * checks.whole_number("num_rows", num_rows, _MIN_ROWS) // sizes[-1]
    random = np.random.default_rng([checks.whole_number("seed", seed, 0), int(year)])
    parts = [
        _with_outcomes(_students(batch, size, random), batch, random)
        for batch, size in zip(batches, np.diff(sizes), strict=True)
    ]
    frame = pd.concat(parts, ignore_index=True)
    frame.attrs["source"] = (
        f"Simulated data: a stand-in for the {year} cohort of Athey, Keleher and Spiess, "
        "Machine Learning Who to Nudge."
    )
    return frame


def real_size(year: int) -> int:
    """The number of students in the paper's cohort."""
    return sum(batch.size for batch in _COHORTS[year])


def _students(batch: _Batch, size: int, random: np.random.Generator) -> pd.DataFrame:
    from scipy import stats

    def quantiles(trait: Floats, correlation: float) -> Floats:
        score = correlation * trait + np.sqrt(1 - correlation**2) * random.normal(size=size)
        return np.asarray(stats.norm.cdf(score))

    def skewed(quantile: Floats, least: float, mean: float, spread: float) -> Floats:
        excess = mean - least
        return np.asarray(stats.gamma.ppf(quantile, (excess / spread) ** 2, least, spread**2 / excess))

    def grades(quantile: Floats) -> Floats:
        mean, spread = np.divide(batch.gpa, 4)
        concentration = mean * (1 - mean) / spread**2 - 1
        return np.asarray(
            np.round(4 * stats.beta.ppf(quantile, mean * concentration, (1 - mean) * concentration), 2)
        )

    ability, seniority, attachment = random.normal(size=(3, size))
    attempted = np.round(skewed(quantiles(seniority, 0.95), 0, *batch.attempted))
    failed = 2 * (1 - batch.earned / batch.attempted[0]) * quantiles(ability, -0.7)
    enrolled = quantiles(0.92 * attachment + 0.39 * ability, 0.9) > 1 - _ENROLLED
    part_time = random.random(size) < batch.part_time
    students = pd.DataFrame(
        {
            "batch": batch.name,
            "college": random.choice(list(batch.colleges), size),
            "age": np.round(skewed(quantiles(seniority, 0.3), 18, *batch.age)).clip(max=75),
            "female": (random.random(size) < batch.female).astype(int),
            "ethnicity": random.choice(
                _ETHNICITIES, size, p=np.divide(batch.ethnicity, sum(batch.ethnicity))
            ),
            "transfer": (random.random(size) < batch.transfer) * 1.0,
            "part_time": part_time * 1.0,
            "gpa": grades(quantiles(ability, 0.9)),
            "credits_attempted": attempted,
            "credits_earned": np.round(attempted * (1 - failed)),
            "enrolled": enrolled.astype(int),
            "gpa_fall": grades(quantiles(ability, 0.8)),
            "credits_spring": enrolled * (random.integers(12, 18, size) - 8 * part_time),
        }
    )
    # The gaps are nested, as the paper's counts suggest: the least attached students have no record at all.
    standing = stats.norm.cdf(attachment)
    no_record, no_credits, no_grades = batch.missing
    new = random.random(size) < (no_grades - no_credits) / (1 - no_credits)
    students.loc[standing < no_record, ["age", "transfer"]] = np.nan
    students.loc[standing < no_credits, ["part_time", "credits_attempted", "credits_earned", "gpa_fall"]] = (
        np.nan
    )
    students.loc[(standing < no_credits) | new, "gpa"] = np.nan
    return students


def _with_outcomes(students: pd.DataFrame, batch: _Batch, random: np.random.Generator) -> pd.DataFrame:
    from scipy import optimize, special

    def centred(name: str, centre: float) -> Floats:
        return np.asarray(np.nan_to_num(students[name].to_numpy(float) - centre))

    def shifted(log_odds: Floats, mean: float) -> Floats:
        shift = optimize.brentq(lambda shift: special.expit(log_odds + shift).mean() - mean, -20, 20)
        return np.asarray(log_odds + shift)

    untreated = shifted(
        2.4 * centred("enrolled", 0)
        - 1.2 * students["credits_attempted"].isna().to_numpy()
        + 0.45 * centred("gpa", 2.5)
        + 0.3 * centred("gpa_fall", 2.5)
        - 0.035 * np.maximum(centred("credits_earned", 30), 0)
        + 0.4 * np.tanh(centred("age", 22) / 5)
        - 0.5 * centred("part_time", 0)
        + 0.3 * centred("female", 0)
        + 0.25 * (students["college"] == "B").to_numpy(),
        batch.filing,
    )
    extra = 0.12 * np.tanh(centred("credits_attempted", 15) / 10) - 0.1 * np.tanh(centred("age", 22) / 5)
    baseline = special.expit(untreated)
    effect = special.expit(shifted(untreated + extra, batch.filing + batch.effect)) - baseline
    size = len(students)
    nudged = random.permutation(size) < round(batch.propensity * size)
    return students.assign(
        propensity=batch.propensity,
        nudged=nudged.astype(int),
        filed=(random.random(size) < baseline + nudged * effect).astype(int),
        true_baseline=baseline,
        true_effect=effect,
    )
