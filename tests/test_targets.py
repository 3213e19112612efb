"""The pure target functions, compared with rlax and with the definitions of the backups."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from numpy.testing import assert_allclose

import jaxsigma as js
from jaxsigma import targets
from jaxsigma.step import Clock, create_idle_step
from tests.helpers import create_dummy_task

pytestmark = pytest.mark.unoptimized

N, RNG = 6, np.random.default_rng(0)
Q, REWARDS = jnp.float32(RNG.normal(size=(N, 3))), jnp.float32(RNG.normal(size=N))
PI, MU = jnp.float32(RNG.dirichlet(np.ones(3), (2, N)))
ACTIONS, DISCOUNTS, ROWS = jnp.int32(RNG.integers(3, size=N)), jnp.full(N, 0.9), np.arange(N)


def compute_return(compute_term, backup_name, sigma, length=N, **options):
    def get_term(reward, discount, q, pi, mu, action):
        roles = targets.Roles.from_name(backup_name)
        backup = targets.compute_backup(roles, pi, mu, sigma, action, mu[action], lambda _: 0.5)
        return compute_term(reward, discount, backup, q, **options)

    terms = jax.vmap(get_term)(REWARDS, DISCOUNTS, Q, PI, MU, ACTIONS)
    return targets.compute_n_step_return(terms, DISCOUNTS, length > jnp.arange(N))


@pytest.mark.parametrize("length", [1, 4, N])
@pytest.mark.parametrize("backup", ["off_policy_acting", "importance_sampled"])
def test_the_n_step_q_sigma_return_agrees_with_rlax(backup, length):
    taken, pi = Q[ROWS, ACTIONS], PI[ROWS, ACTIONS]
    rho = pi / MU[ROWS, ACTIONS] if backup == "importance_sampled" else 1
    v, c = 0.3 * rho * taken + 0.7 * (PI * Q).sum(1), 0.3 * rho + 0.7 * pi
    expected = rlax.general_off_policy_returns_from_q_and_v(
        taken[: length - 1], v[:length], REWARDS[:length], DISCOUNTS[:length], c[: length - 1]
    )
    actual = compute_return(targets.compute_q_sigma_term, backup, 0.3, length)
    assert_allclose(actual, expected[0], rtol=1e-5)


def test_the_retrace_return_agrees_with_rlax():
    zeros = jnp.zeros((N, 3))
    errors = rlax.retrace(
        zeros, Q, ACTIONS, ACTIONS, REWARDS, DISCOUNTS, PI, MU[ROWS, ACTIONS], 1.0
    )
    actual = compute_return(
        targets.compute_q_sigma_term, "off_policy_acting", 0.0, continuation="retrace"
    )
    assert_allclose(actual, errors[0], rtol=1e-5)


def test_the_uncorrected_return_agrees_with_rlax():
    expected = rlax.n_step_bootstrapped_returns(REWARDS, DISCOUNTS, (PI * Q).sum(1), N)
    actual = compute_return(targets.compute_uncorrected_term, "off_policy_acting", 0.0)
    assert_allclose(actual, expected[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("backup", "acting", "sampling", "mean_omega"),
    [
        ("on_policy", "pi", "pi", "pi"),
        ("off_policy_backup", "pi", "mu", "mu"),
        ("unified", "pi", "pi", "pi"),
        ("off_policy_acting", "mu", "mu", "mu"),
        ("importance_sampled", "mu", "mu", "pi"),
    ],
)
def test_which_policy_draws_each_action(backup, acting, sampling, mean_omega):
    policies = {"pi": jnp.array([0.7, 0.2, 0.1]), "mu": jnp.array([0.2, 0.3, 0.5])}
    env, zero = create_dummy_task(1, 3).tables, jnp.int32(0)

    def sample(run):
        step = create_idle_step(env, zero, js.Noise.of(0, run), Clock(zero, zero))
        return targets.sample_backup(targets.Roles.from_name(backup), *policies.values(), 1.0, step)

    backups = jax.jit(jax.vmap(sample))(jnp.arange(50_000))
    assert_allclose(np.bincount(backups.action) / 50_000, policies[acting], atol=0.01)
    assert_allclose(np.bincount(backups.sampled) / 50_000, policies[sampling], atol=0.01)
    assert_allclose(backups.omega.mean(0), policies[mean_omega], atol=0.025)
    assert np.array_equal(backups.sampled, backups.action) == (acting == sampling)
