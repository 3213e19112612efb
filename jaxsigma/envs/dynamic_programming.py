"""The tasks that Sutton & Barto solve by dynamic programming (chapters 3 and 4)."""

from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval
from jaxtyping import Float

from jaxsigma.envs.finite import FiniteTask
from jaxsigma.envs.gridworld import MOVES, Gridworld, NamedGridworld
from jaxsigma.envs.tables import TabularMDP
from jaxsigma.envs.tabulation import check_size, tabulate
from jaxsigma.errors import InputError
from jaxsigma.types import STATIC, Numbers, Probability, Real, Size


class TeleportGridworld(NamedGridworld, name="teleport_gridworld"):
    """Example 3.5: a continuing 5 × 5 grid, in which a move off the grid pays −1.

    Every action in A pays 10 and leads to a; in B it pays 5 and leads to b.
    """

    gamma: ClassVar[float] = 0.9

    def to_gridworld(self) -> Gridworld:
        """Return the map, for pictures. It lacks the transitions out of A and B."""
        rows = [".A.B.", ".....", "..Sb.", ".....", ".a..."]
        return Gridworld(map=rows, rewards=dict.fromkeys("AaBb", 0))

    def build(self) -> TabularMDP:
        cells = np.argwhere(np.ones((5, 5)))
        successor = (cells[:, None] + MOVES[:4]).clip(0, 4) @ (5, 1)
        reward = np.where(successor == np.arange(25)[:, None], -1, 0)
        successor[[1, 3]], reward[[1, 3]] = [[21], [13]], [[10], [5]]
        return tabulate(
            successor=successor[..., None], reward=reward[..., None], start=12, coordinates=cells
        )


class CarRental(FiniteTask, name="car_rental"):
    """Jack's car rental (Example 4.2). It never ends, and starts in a uniformly random state.

    State i·(`max_cars` + 1) + j has i cars at the first site and j at the second. Action a moves
    a − `max_move` cars from the first to the second, and is available if the source has them. A
    transition pays the expected reward of its state and action.

    Attributes:
        max_cars: The capacity of each site. Further cars disappear.
        max_move: The most cars that can be moved in one night.
        request_means: The mean of each site's Poisson number of requests a day.
        return_means: The same for returned cars, which can be rented from the next day.
        rental_reward: The reward for each car rented out.
        move_cost: The cost of each car moved.
    """

    max_cars: Size = 20
    max_move: Size = 5
    request_means: Numbers = (3.0, 4.0)
    return_means: Numbers = (3.0, 2.0)
    rental_reward: Real = 10.0
    move_cost: Real = 2.0

    gamma: ClassVar[float] = 0.9

    def validate(self) -> None:
        for name in ("request_means", "return_means"):
            if (means := np.asarray(getattr(self, name))).shape != (2,) or (means < 0).any():
                raise InputError(f"{name} must be two nonnegative numbers, not {means.tolist()}")

    def build(self) -> TabularMDP:
        state_count = (self.max_cars + 1) ** 2
        check_size(state_count, 2 * self.max_move + 1, state_count)
        cars = np.argwhere(np.ones((self.max_cars + 1,) * 2))
        moves = np.arange(-self.max_move, self.max_move + 1)
        morning = cars.T[..., None] + np.stack([-moves, moves])[:, None]  # [site, state, action]
        (first, first_rentals), (second, second_rentals) = (
            self._model_day(site, morning[site].clip(0, self.max_cars)) for site in range(2)
        )
        reward = self.rental_reward * (first_rentals + second_rentals) - self.move_cost * abs(moves)
        return tabulate(
            successor=np.arange(state_count),
            probability=(first[..., None] * second[..., None, :]).reshape(*reward.shape, -1),
            reward=reward[..., None],
            start=np.full(state_count, 1 / state_count),
            coordinates=cars,
            available=(morning >= 0).all(0),
        )

    def _model_day(self, site: int, morning: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each count in `morning`: the distribution of the evening's, and the mean rentals."""
        counts = np.arange(self.max_cars + 1)
        # Requests are returns to the count of missing cars, max_cars − cars.
        remaining = _add_poisson(self.request_means[site], self.max_cars)[::-1, ::-1]
        evening = remaining @ _add_poisson(self.return_means[site], self.max_cars)
        return evening[morning], (counts - remaining @ counts)[morning]


def _add_poisson(mean: float, cap: int) -> Float[np.ndarray, "counts counts"]:
    """The transition matrix from i to min(i + N, `cap`), for Poisson N with this `mean`."""
    from scipy.special import gammaln, xlogy

    counts = np.arange(cap + 1)
    masses = np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    matrix = np.triu(masses[counts - counts[:, None]])
    matrix[:, -1] = (1 - matrix[:, :-1].sum(1)).clip(0)
    return matrix


class Gambler(FiniteTask, name="gambler"):
    """The gambler's problem (Example 4.3). The state is the capital, and the action is the stake.

    A stake ranges from 1 to min(capital, `goal` − capital). An episode starts with a uniformly
    random capital, and ends at 0, or at `goal` with a reward of 1.

    Attributes:
        goal: The capital that wins.
        win_probability: The probability of winning a stake.
    """

    goal: Annotated[int, Interval(ge=2, le=100_000), STATIC] = 100
    win_probability: Probability = 0.4

    def build(self) -> TabularMDP:
        check_size(self.goal + 1, self.goal // 2 + 1, 2)
        capital, stake = np.arange(self.goal + 1)[:, None], np.arange(self.goal // 2 + 1)
        successor = np.stack([capital + stake, capital - stake], -1)
        available = (stake > 0) & (stake <= np.minimum(capital, self.goal - capital))
        return tabulate(
            successor=successor,
            probability=[self.win_probability, 1 - self.win_probability],
            reward=successor == self.goal,
            terminal=successor % self.goal == 0,
            start=available.any(1) / (self.goal - 1),
            available=available,
        )
