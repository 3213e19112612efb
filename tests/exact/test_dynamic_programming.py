"""Sweeps and policy iteration, against the worked examples of Sutton & Barto's chapter 4."""

import numpy as np
import pytest

import jaxsigma as js
from jaxsigma import exact
from jaxsigma.envs.dynamic_programming import CarRental, Gambler, TeleportGridworld
from tests.helpers import random_mdp

GRID, RANDOM_POLICY = js.Gridworld(map=["G...", ".S..", "....", "...G"]), [0.25] * 4


def test_synchronous_sweeps_match_figure_4_1():
    sweeps = exact.run_policy_evaluation(GRID, RANDOM_POLICY)
    assert [sweeps[k][1] for k in (0, 1, 2, 3)] == [0, -1, -1.75, -2.4375]
    np.testing.assert_allclose(sweeps[-1][:4], [0, -14, -20, -22], atol=1e-8)
    for sweep, is_optimal in ((2, False), (3, True)):
        values = exact.policy_values(GRID, exact.compute_greedy_policy(GRID, sweeps[sweep]))
        assert np.allclose(values, exact.optimal_values(GRID)) == is_optimal


def test_an_in_place_sweep_reads_the_newest_values():
    _, values = exact.run_policy_evaluation(GRID, RANDOM_POLICY, sweep_count=1, in_place=True)
    assert values[:6].tolist() == [0, -1, -1.25, -1.3125, -1, -1.5]


@pytest.mark.parametrize("in_place", [False, True])
def test_every_method_converges_to_the_optimal_values(in_place):
    env = random_mdp()
    expected = exact.optimal_values(env, 0.9)
    sweeps = exact.run_value_iteration(env, 0.9, in_place=in_place, initial_values=5)
    truncated = exact.run_policy_iteration(env, gamma=0.9, sweep_count=2, in_place=in_place)
    for values in (
        sweeps[-1],
        truncated[-1].values,
        exact.run_policy_iteration(env, None, 0.9)[-1][1],
    ):
        np.testing.assert_allclose(values, expected, atol=1e-9)


def test_policy_iteration_terminates_despite_ties_and_enclosed_cells():
    env = js.Gridworld(map=["S..#.", "..G#."])
    assert exact.run_policy_iteration(env)[-1].values[0] == pytest.approx(-3)


def test_every_iterate_can_be_plotted():
    sweeps, iterates = exact.run_value_iteration(GRID), exact.run_policy_iteration(GRID)
    image = js.plots.plot_values(sweeps[1]).axes[0].images[-1].get_array()
    assert image[1].tolist() == [-1] * 4
    assert js.plots.plot_policy(iterates[0].policy).axes[0].collections[0].N == 14 * 4


def test_the_teleport_gridworld_matches_figure_3_5():
    values = exact.run_value_iteration(TeleportGridworld())[-1]
    np.testing.assert_allclose(values[:5], [21.9775, 24.4194, 21.9775, 19.4194, 17.4775], atol=5e-5)


def test_car_rental_matches_figure_4_2():
    iterates = exact.run_policy_iteration(CarRental(), np.arange(-5, 6) == 0)
    moves = np.array([policy.argmax(1) for policy, _ in iterates]) - 5
    assert np.count_nonzero(np.diff(moves, axis=0), axis=1).tolist() == [318, 272, 79, 8]
    assert "".join(map(str, moves[-1, -21:])) == "555544333322222111000"
    np.testing.assert_allclose(iterates[-1].values[::220], [421.414, 574.948, 636.990], atol=5e-4)


def test_the_gambler_matches_figure_4_3():
    sweeps = exact.run_value_iteration(env := Gambler(), in_place=True)
    assert sweeps[1][99] == pytest.approx(0.953344)
    np.testing.assert_allclose(sweeps[-1][::25], [0, 0.16, 0.4, 0.64, 0], atol=1e-10)
    policy, capital = np.asarray(exact.compute_greedy_policy(env, sweeps[-1])), np.arange(1, 100)
    distance = np.minimum(capital % 25, -capital % 25)
    expected = np.where(distance > 0, distance, np.minimum(capital, 100 - capital))
    np.testing.assert_array_equal(policy[capital].argmax(1), expected)
    assert np.flatnonzero(policy[51]).tolist() == [1, 49]


def test_a_fair_gamble_is_worth_its_share_of_the_goal():
    values = exact.optimal_values(Gambler(goal=7, win_probability=0.5))
    np.testing.assert_allclose(values[:7], np.arange(7) / 7)


@pytest.mark.slow
@pytest.mark.unoptimized
@pytest.mark.parametrize("env", [CarRental(max_cars=3, max_move=2), Gambler(), TeleportGridworld()])
def test_a_task_passes_the_checks(env):
    js.check(env)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact.run_value_iteration(js.MountainCar()), "needs a finite task"),
        (lambda: exact.run_value_iteration(GRID, sweep_count=-1), "sweep_count"),
        (lambda: exact.run_value_iteration(GRID, initial_values=[0, 1]), r"\[states\] = \[16\]"),
        (lambda: exact.run_policy_evaluation(GRID, [1, 0, 0, 0]), "did not converge in 500 sweeps"),
        (lambda: exact.run_policy_iteration(GRID, [1, 0, 0, 0]), "may never terminate"),
        (lambda: exact.run_policy_iteration(GRID, in_place=True), "needs a sweep_count"),
        (lambda: exact.compute_greedy_policy(GRID, np.nan), "values must be finite"),
        (lambda: CarRental(request_means=[3, -1]), "two nonnegative numbers"),
    ],
)
def test_invalid_input_is_refused(call, message, monkeypatch):
    monkeypatch.setattr(exact.dynamic_programming, "MAX_SWEEP_COUNT", 500)
    with pytest.raises(js.InputError, match=message):
        call()


def test_a_fixed_point_that_is_not_the_values_is_refused():
    """Staying pays 0, so without a discount every initial value above 1 is a fixed point."""
    env = js.MDP(
        transitions=[[[1, 0], [0, 1]], [[0, 0], [0, 0]]], rewards=[[0, 1], [0, 0]], terminal=[1]
    )
    assert exact.run_value_iteration(env)[-1][0] == 1
    with pytest.raises(js.InputError, match="converge to 5 in state 0, whose value is 1"):
        exact.run_value_iteration(env, initial_values=5)
    with pytest.raises(js.InputError, match="converge to 5 in state 0, whose value is 0"):
        exact.run_policy_evaluation(env, [1, 0], initial_values=5)
