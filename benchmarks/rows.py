"""The workloads that are timed against numba."""

import functools

from benchmarks.course import bandit, monte_carlo, planning, reinforce
from benchmarks.peers import numba_finite, numba_paper, numba_tiles, obvious_jax, windy
from benchmarks.row import Row

EPISODES, CAR_EPISODES, LARGE_EPISODES, COLLISION_STEPS = 500, 50, 20, 20_000
SARSA, GREEDY_SARSA = [windy.Variant(0, 0, 0, windy.ONE)], [windy.Variant(0, 0, 0, windy.ONE, 0.0)]
DECAYING = '{ name = "epsilon_greedy", epsilon = 0.1, decay = 0.99 }'
LARGE_MAP = "\\n".join(["S" + "." * 63, *["." * 64] * 62, "." * 63 + "G"])


def _format_experiment(env, features, budget, learner, time_limit=2000):
    top = f"env = {env}\nfeatures = {features}\n{budget}\nmax_episode_steps = {time_limit}"
    return f"{top}\n[[learners]]\n{learner}\n"


def _create_jax_peer(name, family, variants, episodes):
    def peer(runs, steps=500):
        return obvious_jax.run_control(name, family, variants, runs, episodes, steps)

    return peer


def _create_windy_row(title, family, learner):
    variants, policy = (
        [windy.parse_label("/unified/count")],
        "behavior" if family == "actor_critic" else "target",
    )
    learner += f'\nalpha = 0.1\nbackup = "unified"\nsigma = "count"\n{policy} = {DECAYING}'
    dense = functools.partial(numba_paper.run_control, family, variants, episodes=EPISODES)
    return Row(
        title,
        _format_experiment(
            '"windy_gridworld"', '"random_fourier"', f"episodes = {EPISODES}", learner
        ),
        dense,
        None if family == "n_step" else _create_jax_peer("windy", family, variants, EPISODES),
        functools.partial(dense, gram=True),
    )


def _create_collision_row(title, learner, emphatic):
    return Row(
        title,
        _format_experiment(
            '"collision"',
            '"native"',
            f"steps = {COLLISION_STEPS}\nrecord_every = 200",
            f"{learner}\nalpha = {2**-9}",
        ),
        functools.partial(numba_finite.run_collision, emphatic, steps=COLLISION_STEPS),
        functools.partial(obvious_jax.run_collision, emphatic, steps=COLLISION_STEPS),
    )


def _create_car_row(title, settings):
    learner = f'name = "sarsa"\nalpha = 0.1\nbehavior = "greedy"\n{settings}'
    return Row(
        title,
        _format_experiment(
            '"mountain_car"', '"tile_coding"', f"episodes = {CAR_EPISODES}", learner
        ),
        functools.partial(numba_tiles.run_mountain_car, bool(settings), episodes=CAR_EPISODES),
        _create_jax_peer(
            "mountain_car", "replacing" if settings else "one_step", GREEDY_SARSA, CAR_EPISODES
        ),
    )


PRODUCT_ROWS = {
    "tabular": Row(
        "Tabular Sarsa",
        _format_experiment(
            '"windy_gridworld"',
            '"one_hot"',
            f"episodes = {EPISODES}",
            'name = "sarsa"\nalpha = 0.5',
        ),
        functools.partial(numba_finite.run_tabular, episodes=EPISODES),
        _create_jax_peer("tabular", "one_step", SARSA, EPISODES),
    ),
    "one_step": _create_windy_row("400 features, Q(σ)", "one_step", 'name = "q_sigma"'),
    "traces": _create_windy_row(
        "400 features, Q(σ, λ)", "traces", 'name = "q_sigma"\nlambda = 0.8'
    ),
    "actor_critic": _create_windy_row(
        "400 features, actor-critic", "actor_critic", 'name = "actor_critic"\nactor_alpha = 0.01'
    ),
    "n_step": _create_windy_row(
        "400 features, 4-step Q(σ)", "n_step", 'name = "n_step_q_sigma"\nn = 4'
    ),
    "gradient": _create_collision_row(
        "Collision, TDC", f'name = "tdc"\nbeta = {2**-9}', emphatic=False
    ),
    "emphatic": _create_collision_row(
        "Collision, emphatic TD", 'name = "emphatic_td"', emphatic=True
    ),
    "large": Row(
        "4,096 states, 64 dense features",
        _format_experiment(
            f'{{ name = "gridworld", map = "{LARGE_MAP}" }}',
            '"rbf"',
            f"episodes = {LARGE_EPISODES}",
            'name = "sarsa"\nalpha = 0.1',
            numba_finite.LARGE_TIME_LIMIT,
        ),
        functools.partial(numba_finite.run_large, episodes=LARGE_EPISODES),
        _create_jax_peer("large", "one_step", SARSA, LARGE_EPISODES),
    ),
    "tiles": _create_car_row("Mountain car, Sarsa", ""),
    "tile_traces": _create_car_row("Mountain car, Sarsa(λ)", 'lambda = 0.9\ntrace = "replacing"'),
    "own_parts": Row(
        "Your own schedule and task",
        _format_experiment(
            '"drift"',
            '"tile_coding"',
            f"episodes = {EPISODES}",
            'name = "q_sigma"\nalpha = 0.1\nsigma = "gap"',
        ),
        functools.partial(numba_tiles.run_drift, episodes=EPISODES),
        _create_jax_peer("drift", "gap", SARSA, EPISODES),
    ),
}
COURSE_ROWS = bandit.ROWS | planning.ROWS | monte_carlo.ROWS | reinforce.ROWS
ROWS = PRODUCT_ROWS | COURSE_ROWS
