"""Return accounting: the sums behind a run's return and reward scores."""

from typing import NamedTuple

import jax.numpy as jnp

from jaxsigma.numerics import CompensatedSum
from jaxsigma.step import Clock, Step
from jaxsigma.stepper import Episode, Stepper
from jaxsigma.types import Flag, Index, Unit


def count_final(budget: int) -> int:
    """Return how many of `budget` episodes or steps the final scores cover: the last fifth."""
    return max(1, budget // 5)


class Mean(NamedTuple):
    total: CompensatedSum
    term_count: Index


class ReturnAccumulator(NamedTuple):
    """With a budget of episodes the rewards give the returns, so the last two sums stay at 0."""

    rewards: CompensatedSum
    final_rewards: CompensatedSum
    final_steps: Index
    #: Over steps, the sum of the return of each step's episode.
    weighted_returns: CompensatedSum
    final_weighted_returns: CompensatedSum

    @classmethod
    def create(cls) -> ReturnAccumulator:
        zero = CompensatedSum.create()
        return cls(zero, zero, jnp.int32(0), zero, zero)

    def add_step(self, step: Step, episode: Episode, unit: Unit, budget: int) -> ReturnAccumulator:
        """Add a step, which `episode` already includes."""
        is_final = step.clock.get_elapsed(unit) >= budget - count_final(budget)
        sums = self._replace(
            rewards=self.rewards.add_term(step.reward),
            final_rewards=self.final_rewards.add_term(jnp.where(is_final, step.reward, 0)),
            final_steps=self.final_steps + (is_final & step.moved),
        )
        return sums._add_episode(episode, step.last) if unit == "step" else sums

    def get_means(self, clock: Clock, stepper: Stepper, unit: Unit, budget: int) -> dict[str, Mean]:
        """Return the scores of a run that stopped at `clock`."""
        means = {
            "mean_reward": Mean(self.rewards, clock.step),
            "final_reward": Mean(self.final_rewards, self.final_steps),
        }
        if unit == "step":
            sums = self._add_episode(stepper.episode, ~stepper.is_episode_done)
            means["mean_return"] = Mean(sums.weighted_returns, clock.step)
            means["final_return"] = Mean(sums.final_weighted_returns, self.final_steps)
        else:
            means["mean_return"] = Mean(self.rewards, clock.episode)
            means["final_return"] = Mean(self.final_rewards, jnp.int32(count_final(budget)))
        return means

    def _add_episode(self, episode: Episode, applies: Flag) -> ReturnAccumulator:
        """Score each step of `episode` with its return."""
        episode_return = jnp.where(applies, episode.rewards.value, 0)
        lengths = episode.length, jnp.minimum(episode.length, self.final_steps)
        total, final = (episode_return * length.astype(jnp.float32) for length in lengths)
        return self._replace(
            weighted_returns=self.weighted_returns.add_term(total),
            final_weighted_returns=self.final_weighted_returns.add_term(final),
        )
