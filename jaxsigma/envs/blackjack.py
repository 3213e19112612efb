"""Blackjack with an infinite deck."""

import collections
import functools
import itertools
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Interval
from jaxtyping import Float

from jaxsigma.envs.finite import FiniteTask, PolicyTable
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import tabulate
from jaxsigma.errors import InputError

#: A total, and whether an ace in it counts as 11.
type Hand = tuple[int, bool]

STICK, HIT = 0, 1
CARD_PROBABILITIES = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
NATURAL_PROBABILITY = 2 * CARD_PROBABILITIES[1] * CARD_PROBABILITIES[10]
#: Each state's usable ace, player's total and dealer's card. The natural's state follows them.
STATES = list(itertools.product((False, True), range(12, 22), range(1, 11)))
NATURAL = len(STATES)


def _add_card(hand: Hand, card: int) -> Hand:
    total, is_soft = hand[0] + card, hand[1]
    if card == 1 and total <= 11:
        return total + 10, True
    return (total - 10, False) if is_soft and total > 21 else (total, is_soft)


@functools.cache
def _draw_until(hand: Hand, minimum_total: int) -> dict[Hand, float]:
    """Return the distribution of the hand that results from hitting below `minimum_total`."""
    if hand[0] >= minimum_total:
        return {hand: 1.0}
    distribution = collections.defaultdict[Hand, float](float)
    for card, card_probability in CARD_PROBABILITIES.items():
        for final, probability in _draw_until(_add_card(hand, card), minimum_total).items():
            distribution[final] += card_probability * probability
    return distribution


class Blackjack(FiniteTask, name="blackjack"):
    """Example 5.1. Action 0 sticks and 1 hits. The default target policy sticks on 20 or 21.

    The first 200 states reshape to [usable ace, player's total 12 to 21, dealer's card 1 to 10].
    State 200 is a natural, where either action pays 1, or 0 if the dealer has a natural too.

    Attributes:
        start: "deal", or "uniform" over the 200 states, for exploring starts.
        player_total: If set, only states with this total start an episode, and no natural does.
        dealer_card: Likewise for the dealer's card. An ace is 1.
        usable_ace: Likewise for whether the player has an ace that counts as 11.
    """

    start: Literal["deal", "uniform"] = "deal"
    player_total: Annotated[int, Interval(ge=12, le=21)] | None = None
    dealer_card: Annotated[int, Interval(ge=1, le=10)] | None = None
    usable_ace: bool | None = None

    #: Soft 12 to 21, then hard 12 to 21.
    max_episode_length: ClassVar[int] = 20

    @staticmethod
    def get_state(player_total: int, dealer_card: int, usable_ace: bool = False) -> int:
        """Return the index of a state."""
        if player_total not in range(12, 22) or dealer_card not in range(1, 11):
            raise InputError(
                "player_total must be 12 to 21 and dealer_card 1 to 10,"
                f" not {player_total} and {dealer_card}"
            )
        return 100 * usable_ace + 10 * (player_total - 12) + dealer_card - 1

    def build(self) -> TabularMDP:
        shape = NATURAL + 1, 2, len(CARD_PROBABILITIES)
        successor, probability, reward = np.zeros((3, *shape))
        terminal = np.ones(shape, bool)
        # Sticking has three outcomes: a loss, a draw and a win. Hitting has one for each card.
        reward[:, STICK, :3] = reward[NATURAL, HIT, :3] = -1, 0, 1
        probability[NATURAL, :, 1:3] = NATURAL_PROBABILITY, 1 - NATURAL_PROBABILITY
        for state, (is_soft, total, shown) in enumerate(STATES):
            for (dealer, _), chance in _draw_until(_add_card((0, False), shown), 17).items():
                outcome = 2 if dealer > 21 else 1 + np.sign(total - dealer)
                probability[state, STICK, outcome] += chance
            for card, chance in CARD_PROBABILITIES.items():
                index = state, HIT, card - 1
                next_total, is_next_soft = _add_card((total, is_soft), card)
                probability[index], terminal[index] = chance, next_total > 21
                if next_total > 21:
                    reward[index] = -1
                else:
                    successor[index] = self.get_state(next_total, shown, is_next_soft)
        return tabulate(
            successor=np.where(terminal, np.arange(NATURAL + 1)[:, None, None], successor),
            probability=probability,
            reward=reward,
            terminal=terminal,
            start=self._compute_start_distribution(),
            coordinates=[*STATES, (True, 22, 10)],
        )

    def target_policy(self) -> PolicyTable:
        return np.eye(2)[[*(STICK if total >= 20 else HIT for _, total, _ in STATES), STICK]]

    def get_time_limit(self) -> int:
        """No episode exceeds it, and it sizes the buffers of learners that store an episode."""
        return self.max_episode_length

    def _compute_start_distribution(self) -> Float[np.ndarray, " states"]:
        start = np.append(np.ones(NATURAL), 0)
        if self.start == "deal":
            hands = _draw_until((0, False), 12).copy()
            hands[21, True] -= NATURAL_PROBABILITY
            dealt = [hands[total, soft] * CARD_PROBABILITIES[card] for soft, total, card in STATES]
            start = np.append(dealt, NATURAL_PROBABILITY)
        conditions = self.usable_ace, self.player_total, self.dealer_card
        for condition, column in zip(conditions, np.transpose(STATES), strict=True):
            if condition is not None:
                start *= np.append(column == condition, False)
        return start / start.sum()
