"""The paper's conjecture: does the unified backup improve policy-gradient estimates?"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, ScalarFormatter

from jaxsigma import exact, stats
from jaxsigma.config.variant import Variant
from jaxsigma.confirmation import Confirmation, confirm_best
from jaxsigma.envs import get_tables
from jaxsigma.experiment import Experiment
from jaxsigma.learners.actor_critic import ActorCritic
from jaxsigma.learners.q_sigma import QSigma
from jaxsigma.plots import layout, lines, style
from jaxsigma.policies import EpsilonGreedy, Fixed
from jaxsigma.reproductions.studies.gradient_moments import Moments, compute_moments
from jaxsigma.reproductions.tables import format_difference, format_rows
from jaxsigma.results import Results
from jaxsigma.targets import Roles

TASKS = {
    "windy_gridworld": "Windy",
    "windy_gridworld(noise=0.1)": "Stochastic windy",
    "cliff_walking": "Cliff walking",
}
STEP_SIZES = ("alpha", "actor_alpha", "baseline_alpha")
#: The fresh runs, and the critics of each backup, for each run of the pilot.
RUN_FACTOR = 10
#: Gradients are estimated at an optimal policy that acts uniformly with this probability.
UNIFORM_FRACTION = 0.3
#: The critics of that policy have the paper's α and initial ε. A decay would leave `explore` at 1.
CRITIC_EPISODES, CRITIC_ALPHA, EPSILON = 1000, 0.1, 0.1
#: The estimates that need no learned critic.
REINFORCE, EXACT_CRITIC = "reinforce", "exact critic"
MAX_DRAWN_BIAS = 1.1
COLORS = dict(
    zip(
        ("on_policy", "unified", "off_policy_backup", "off_policy_acting", "importance_sampled"),
        style.PALETTE,
        strict=False,
    )
) | {"naive": style.BLACK, REINFORCE: style.GRAY, EXACT_CRITIC: style.SKY}


class Accuracy(NamedTuple):
    """Of a gradient estimate ĝ, over both the episode and the training of its critic."""

    #: ‖E[ĝ] − ∇J‖/‖∇J‖.
    bias: float
    #: E[‖ĝ − E[ĝ]‖²]/‖∇J‖² given each critic. Their mean is the total variance.
    variances: Float[np.ndarray, " critics"]


class Findings(NamedTuple):
    pilot: Results
    confirmation: Confirmation
    #: By task, and then by algorithm: the label of the tuned variant, and its estimate's accuracy.
    labels: dict[str, dict[str, str]]
    accuracies: dict[str, dict[str, Accuracy]]


def _create_critic(name: str, learner: ActorCritic, policy: np.ndarray) -> QSigma:
    """Return the critic of `learner`, for an actor that stays at `policy`."""
    critic = QSigma(
        label=name,
        backup=learner.backup,
        sigma=learner.sigma,
        alpha=CRITIC_ALPHA,
        target=Fixed(table=policy),
        behavior=EpsilonGreedy(epsilon=EPSILON),
    )
    is_unused = "behavior" in critic.list_unused_settings()
    return critic.replace(behavior=QSigma.behavior) if is_unused else critic


def measure_accuracies(variants: dict[str, Variant], run_count: int) -> dict[str, Accuracy]:
    """Measure the gradient estimates of one task's actor-critics, all at the same policy."""
    task = next(iter(variants.values())).task
    env = get_tables(task.env, "an exact gradient")
    pi = (1 - UNIFORM_FRACTION) * np.asarray(exact.optimal_policy(env))
    pi += UNIFORM_FRACTION * env.uniform_policy()
    v = np.asarray(exact.policy_values(env, pi))
    reinforce = compute_moments(env, pi, pi, -v[:, None] * np.ones_like(pi), uses_returns=True)
    gradient, norm = reinforce.mean, np.linalg.norm(reinforce.mean)

    def compute_critic_moments(q: np.ndarray, behavior_acts: bool) -> Moments:
        is_best = q == q.max(1, keepdims=True)
        mu = EPSILON / env.actions + (1 - EPSILON) * is_best / is_best.sum(1, keepdims=True)
        acting, advantage = mu if behavior_acts else pi, q - (pi * q).sum(1, keepdims=True)
        return compute_moments(env, pi, acting, pi / acting * advantage, uses_returns=False)

    def summarize(moments: list[Moments]) -> Accuracy:
        means, squares = map(np.array, zip(*moments, strict=True))
        mean = means.mean(0)
        variances = squares - 2 * (means * mean).sum((1, 2)) + (mean**2).sum()
        return Accuracy(float(np.linalg.norm(mean - gradient) / norm), variances / norm**2)

    critics = {
        name: _create_critic(name, variant.learner, pi)
        for name, variant in variants.items()
        if isinstance(variant.learner, ActorCritic)
    }
    results = Experiment(
        learners=list(critics.values()),
        env=task.env,
        runs=run_count,
        episodes=CRITIC_EPISODES,
        record_every=CRITIC_EPISODES,
        max_episode_steps=task.max_episode_steps,
        record=["values"],
    ).run()
    exact_q = np.asarray(exact.action_values(env, v))
    moments = {REINFORCE: [reinforce], EXACT_CRITIC: [compute_critic_moments(exact_q, False)]}
    for name, critic in critics.items():
        acts, values = Roles.from_name(critic.backup).acts, results[name]["values"].values
        moments[name] = [compute_critic_moments(q, bool(acts)) for q in values.astype(float)]
    return {name: summarize(each) for name, each in moments.items()}


def run_confirmation(pilot: Results) -> Findings:
    """Rerun each method's best step sizes on a fresh seed, and measure its gradient estimates."""
    run_count = RUN_FACTOR * pilot.dataset.sizes["run"]
    confirmation = confirm_best(pilot, against="naive", runs=run_count, over=STEP_SIZES)
    labels: dict[str, dict[str, str]] = {task: {} for task in TASKS}
    for name, method in pilot.group_methods(STEP_SIZES).items():
        if isinstance(label := confirmation.table.label[name], str):
            labels[method.task][method.algorithm.removeprefix("sigma/")] = label
    variants = {each.label: each for each in Experiment.from_best(pilot, over=STEP_SIZES).variants}
    accuracies = {
        task: measure_accuracies({name: variants[label] for name, label in each.items()}, run_count)
        for task, each in labels.items()
    }
    return Findings(pilot, confirmation, labels, accuracies)


def format_tables(findings: Findings) -> str:
    """Return `unified` against `on_policy` at each schedule, and then every method's results."""
    pilot, (table, fresh), labels, accuracies = findings
    edges = pilot.best(over=STEP_SIZES).set_index("label").edge
    table, pairs, rows, p_values = table.set_index("label"), [], [], []
    for task, title in TASKS.items():
        for schedule in ("count", "explore"):
            names = f"unified/{schedule}", f"on_policy/{schedule}"
            unified, on_policy = (accuracies[task][name] for name in names)
            change = stats.compare_paired(unified.variances, on_policy.variances)
            percentages = 100 * np.array(change[:3]) / on_policy.variances.mean()
            gain = stats.compare_paired(*(fresh[labels[task][n]].mean_return.values for n in names))
            p_values.append(gain.p_value)
            pairs.append({
                "Task": title,
                "σ": schedule,
                "Bias, on-policy": f"{on_policy.bias:.2f}",
                "Bias, unified": f"{unified.bias:.2f}",
                "Change in variance, %": format_difference(*percentages, decimals=0),
                "Gain in return": format_difference(*gain[:3]),
            })  # fmt: skip
        for name, (bias, variances) in accuracies[task].items():
            row = {"Task": title, "Method": name, "Bias": f"{round(bias, 2):.3g}"}
            row["Variance"], cells = f"{variances.mean():.3g}", ["–"] * 5
            if label := labels[task].get(name):
                tuned = table.loc[label]
                sizes = ", ".join(
                    f"{k} = {v:.2g}" for k, v in tuned[[*STEP_SIZES]].dropna().items()
                )
                gain_text = format_difference(*tuned["difference":"difference_high"])
                cells = [sizes, edges[label] or "–", f"{tuned.mean_return:.1f}"]
                cells += ["–" if name == "naive" else gain_text, tuned.verdict]
            columns = "Best step sizes", "On the edge", "Return", "Gain over naive", "Verdict"
            rows.append(row | dict(zip(columns, cells, strict=True)))
    for pair, p_value in zip(pairs, stats.holm(p_values), strict=True):
        pair["Holm's p"] = f"{p_value:.2g}"
    return f"{format_rows(pairs)}\n{format_rows(rows)}"


def _draw_task(findings: Findings, task: str, estimates: Axes, returns: Axes) -> None:
    fresh, off_scale = findings.confirmation.results, []
    for name, (bias, variances) in findings.accuracies[task].items():
        color, is_explore = COLORS[name.split("/")[0]], name.endswith("explore")
        properties: style.Style = {
            "color": color,
            "linestyle": "--" if is_explore else "-",
            "linewidth": 1.1,
        }
        marker: style.Style = {
            "marker": "x" if is_explore else "o",
            "fillstyle": "none",
            "clip_on": False,
        }
        is_shown = bias <= MAX_DRAWN_BIAS
        off_scale += [] if is_shown else [f"{name}: bias {bias:.2g}"]
        estimates.plot(
            bias if is_shown else np.nan, variances.mean(), label=name, **properties | marker
        )
        if label := findings.labels[task].get(name):
            curve = fresh.curve(label)
            lines.draw_line_with_band(returns, fresh.dataset.episode.values, curve, "", properties)
    note = "\n".join(["not shown:", *off_scale]) if off_scale else ""
    estimates.text(0.98, 0.98, note, ha="right", va="top", size=8, transform=estimates.transAxes)
    estimates.set(title=TASKS[task], xlabel="relative bias", xlim=(0, MAX_DRAWN_BIAS))
    estimates.set(ylabel="relative variance", yscale="log", ylim=(0.4, 150))
    returns.set(xlabel="episode", ylabel="return at the best step sizes", yscale="symlog")
    returns.yaxis.set_major_locator(FixedLocator([-20, -50, -100, -300, -1000, -3000]))
    returns.yaxis.set_major_formatter(ScalarFormatter())


def draw_findings(findings: Findings) -> Figure:
    """Draw the estimates' bias and variance above the tuned learning curves, for each task."""
    grid = layout.create_axes(len(TASKS), 2, (3.8, 3.3))
    for index, task in enumerate(TASKS):
        _draw_task(findings, task, grid[index], grid[len(TASKS) + index])
    figure, entries = layout.get_figure(grid[0]), grid[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    return figure
