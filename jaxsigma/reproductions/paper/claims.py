"""What each of the paper's figures shows and claims, and whether the results support the claim."""

import itertools
from typing import NamedTuple

from jaxsigma import stats
from jaxsigma.reproductions.tables import format_difference, format_rows
from jaxsigma.results import Results

LEVEL = 0.05
SCHEDULES = ("decay", "count", "random", "explore")
BACKUPS = ("on_policy", "off_policy_backup", "unified")
ADAPTIVE = ("count", "explore")
NAIVE_ON, NAIVE_OFF = "actor_critic/naive_on_policy", "actor_critic/naive_off_policy"

Pair = tuple[str, str]


class PaperFigure(NamedTuple):
    """A figure of the paper: the variants that it shows, and its claim about them."""

    number: int
    title: str
    labels: list[str]
    claim: str | None
    #: The variants to compare; the claim is that the first of each pair has the higher return.
    pairs: list[Pair]


def _build_labels(learner: str, backups: tuple[str, ...], schedules: tuple[str, ...]) -> list[str]:
    return ["/".join(parts) for parts in itertools.product([learner], backups, schedules)]


def _build_pairs(winners: list[str], losers: list[str]) -> list[Pair]:
    return [pair for pair in itertools.product(winners, losers) if pair[0] != pair[1]]


def _build_unified_pairs(learner: str) -> list[Pair]:
    return [
        (f"{learner}/unified/{schedule}", f"{learner}/{backup}/{schedule}")
        for schedule, backup in itertools.product(ADAPTIVE, BACKUPS[:2])
    ]


def _define_figures() -> list[PaperFigure]:
    on, off, unified = (_build_labels("q_sigma", (backup,), SCHEDULES) for backup in BACKUPS)
    critic_on, critic_off, _ = (_build_labels("actor_critic", (b,), SCHEDULES) for b in BACKUPS)
    critic_unified = _build_labels("actor_critic", ("unified",), ADAPTIVE)
    traces_on, traces_off = (
        _build_labels("q_sigma_lambda", (backup,), SCHEDULES)
        for backup in ("on_policy", "off_policy_acting")
    )
    rows = [
        ("On-policy Q(σ)", on, "count is best", _build_pairs([on[1]], on)),
        ("Off-policy Q(σ)", off, "count is worst", _build_pairs(off, [off[1]])),
        (
            "Unified Q(σ)",
            unified,
            "count and explore beat random and decay",
            _build_pairs(unified[1::2], unified[::2]),
        ),
        (
            "Q(σ): the three backups",
            _build_labels("q_sigma", BACKUPS, ADAPTIVE),
            "unified is best",
            _build_unified_pairs("q_sigma"),
        ),
        (
            "On-policy actor-critic(σ)",
            [NAIVE_ON, *critic_on],
            "naive is best",
            _build_pairs([NAIVE_ON], critic_on),
        ),
        (
            "Off-policy actor-critic(σ)",
            [NAIVE_OFF, *critic_off],
            "every schedule beats naive",
            _build_pairs(critic_off, [NAIVE_OFF]),
        ),
        (
            "Actor-critic(σ): the three backups",
            _build_labels("actor_critic", BACKUPS, ADAPTIVE),
            "unified is best",
            _build_unified_pairs("actor_critic"),
        ),
        (
            "Unified and naive actor-critics",
            [*critic_unified, NAIVE_ON, NAIVE_OFF],
            "unified is no worse than naive on-policy, and beats naive off-policy",
            _build_pairs(critic_unified, [NAIVE_ON, NAIVE_OFF]),
        ),
        ("On-policy Q(σ, λ)", traces_on, "count is best", _build_pairs([traces_on[1]], traces_on)),
        ("Off-policy Q(σ, λ)", traces_off, None, _build_pairs(traces_off, [traces_off[1]])),
    ]
    return [PaperFigure(number, *row) for number, row in enumerate(rows, start=1)]


FIGURES = _define_figures()


class Finding(NamedTuple):
    """One comparison of a claim, on the mean return over all episodes."""

    pair: Pair
    overall: stats.Comparison
    #: The same over the last fifth of the episodes; it does not enter the verdict.
    final: stats.Comparison
    adjusted_p: float

    @property
    def verdict(self) -> str:
        """One of "supported", "contradicted" and "unresolved"."""
        if not self.adjusted_p < LEVEL:
            return "unresolved"
        return "supported" if self.overall.difference > 0 else "contradicted"


def combine_verdicts(findings: list[Finding]) -> str:
    """Return "contradicted" if any comparison is, "supported" if all are, else "unresolved"."""
    verdicts = {finding.verdict for finding in findings}
    return next(each for each in ("contradicted", "unresolved", "supported") if each in verdicts)


def evaluate_claims(results: Results) -> dict[int, list[Finding]]:
    """Each figure's comparisons, with p-values adjusted over those of all the claims."""
    claimed = [pair for figure in FIGURES if figure.claim for pair in figure.pairs]
    p_values = stats.holm([results.compare(*pair).p_value for pair in claimed])
    adjusted = dict(zip(claimed, p_values, strict=True))

    def evaluate_pair(pair: Pair) -> Finding:
        overall, final = (
            results.compare(*pair, score) for score in ("mean_return", "final_return")
        )
        return Finding(pair, overall, final, adjusted.get(pair, float("nan")))

    return {figure.number: list(map(evaluate_pair, figure.pairs)) for figure in FIGURES}


def format_claims(findings: dict[int, list[Finding]], results: Results) -> str:
    """Return the text of `claims.md`."""
    claimed = [figure for figure in FIGURES if figure.claim]
    count = sum(len(figure.pairs) for figure in claimed)
    verdicts = format_rows(
        {"Figure": str(n), "Claim": str(claim), "Verdict": f"**{combine_verdicts(findings[n])}**"}
        for n, _, _, claim, _ in claimed
    )
    sections = [
        "# The paper's claims\n",
        f"From {results.dataset.sizes['run']:,} runs of each variant. A run's score is its mean"
        " return over all episodes. Variants share each run's features and random streams, so a"
        " comparison is of per-run differences: their mean, its 95% Student-t interval, and the"
        " effect size d (the mean over the standard deviation).\n",
        f"A comparison is resolved if its paired t-test gives p < {LEVEL} after Holm's correction"
        f" over all {count}. A claim is contradicted if any of its comparisons is, supported if all"
        " are, and otherwise unresolved at this many runs. The paper gives no margin for “no worse"
        " than”, so only a resolved gain supports it. Figure 10 makes no claim.\n",
        verdicts,
    ]
    for number, title, _, claim, _ in claimed:
        sections.append(f"## Figure {number}, {title}: {claim}\n")
        sections.append(format_rows(map(_describe_finding, findings[number])))
    return "\n".join(sections)


def _describe_finding(finding: Finding) -> dict[str, str]:
    return {
        "Claimed higher": f"`{finding.pair[0]}`",
        "Claimed lower": f"`{finding.pair[1]}`",
        "Difference": format_difference(*finding.overall[:3], decimals=3),
        "d": f"{finding.overall.effect_size:+.2f}",
        "Adjusted p": f"{finding.adjusted_p:.2g}",
        "Verdict": finding.verdict,
        "Last 100 episodes": format_difference(*finding.final[:3], decimals=3),
    }
