import numpy as np
import pytest
from scipy.optimize import linprog

from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.policy.ladder import Ladder, lottery
from pygrf_targeting.policy.valuation import Spending, Trial, Valuation


def problem(seed, num_rows=25):
    """Whole numbers on even seeds, for ties, free arms and collinear arms."""
    random = np.random.default_rng(seed)
    shape = (num_rows, random.integers(1, 5))
    benefit, cost = random.normal(1, 2, shape), random.uniform(0, 3, shape)
    return (benefit, cost) if seed % 2 else (benefit.round(), cost.round())


@pytest.mark.parametrize("seed", range(12))
def test_the_budget_path_solves_the_linear_program(seed):
    benefit, cost = problem(seed)
    weights = np.random.default_rng(seed).dirichlet(np.ones(25))
    spending = Spending.of(Ladder.of_hull(benefit, cost), cost, weights, np.zeros(25, int))
    limits = np.array([0, 0.1, 0.5, 1, 1.7, 4])
    constraints = np.vstack([(weights[:, None] * cost).ravel(), np.kron(np.eye(25), np.ones(cost.shape[1]))])
    objective = -(weights[:, None] * benefit).ravel()
    best = [-linprog(objective, constraints, [limit, *np.ones(25)]).fun for limit in limits]
    assert spending.path(benefit, limits) == pytest.approx(best, abs=1e-8)
    assert [weights @ (benefit * spending.chances(limit)).sum(axis=1) for limit in limits] == pytest.approx(
        best
    )


@pytest.mark.parametrize("seed", range(12))
def test_an_assignment_keeps_the_budget_and_is_within_one_row_of_the_path(seed):
    benefit, cost = problem(seed)
    ladder, rows = Ladder.of_hull(benefit, cost), np.arange(25)
    for limit in (0, 3.3, 20, 1000):
        arms, chances = ladder.draw(cost, limit, seed)
        spent, gained = (np.pad(by_arm, ((0, 0), (1, 0)))[rows, arms].sum() for by_arm in (cost, benefit))
        bound = Spending.of(ladder, cost, np.ones(25), 0 * rows).path(benefit, np.array([limit / 25]))[0] * 25
        assert spent <= limit
        assert bound - benefit.max() <= gained <= bound + 1e-9
        chances = np.column_stack([1 - chances.sum(axis=1), chances])
        assert (chances >= -1e-12).all() and (chances[rows, arms] > 0).all()


def test_a_lottery_among_equals_fills_the_budget_with_equal_chances():
    won, chance = lottery(np.full(10, 0.1), 0.35, seed=0)
    assert won.sum() == 3
    assert chance == pytest.approx(0.3)


def test_recorded_chances_are_the_frequencies_when_loads_differ():
    loads = np.array([1.0, 1, 2, 3, 5, 9])
    draws = [lottery(loads, 6, seed) for seed in range(3000)]
    assert max(loads @ won for won, _ in draws) == 6
    won, chance = np.mean(draws, axis=0)
    assert won == pytest.approx(chance, abs=0.03)


def test_rounding_in_a_sum_of_costs_does_not_lose_the_last_row():
    arms, _ = Ladder.of_best_arm(np.arange(5.0)[:, None], False).draw(np.full((5, 1), 0.1), 0.3, 0)
    assert arms.tolist() == [0, 0, 1, 1, 1]


def test_standard_errors_under_a_binding_budget_match_the_spread_of_estimates():
    """Effects are large beside the noise, so ignoring the estimated cutoff would widen the errors."""
    found, num_rows = [], 500
    design = Design(
        np.arange(num_rows) % 2.0,
        np.full(num_rows, 0.5),
        np.full(num_rows, 1 / num_rows),
        np.arange(num_rows),
    )
    for seed in range(300):
        random = np.random.default_rng(seed)
        cost, benefit = (
            random.uniform(1, 2, (num_rows, 2)) * [1, 2],
            random.uniform(3, 6, (num_rows, 2)) * [1, 1.6],
        )
        trial = Trial(design, np.arange(num_rows) % 2, benefit + random.normal(size=(num_rows, 2)))
        spending = Spending.of(Ladder.of_hull(benefit, cost), cost, design.weights, trial.folds)
        valuation = Valuation(trial, spending, 1.0, rho=0)
        estimates = valuation.gain(trial.scores), valuation.over_random(trial.scores)
        found.append([(estimate.value, np.sqrt(estimate.variance)) for estimate in estimates])
    values, errors = np.transpose(found, (2, 0, 1))
    assert errors.mean(axis=0) == pytest.approx(values.std(axis=0), rel=0.15)
