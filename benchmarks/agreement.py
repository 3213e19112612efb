"""A statistical check that two implementations reach the same scores."""

import numpy as np


def have_equal_means(first, second):
    """Return whether two arrays [variants, runs] have equal means, within four standard errors."""
    first, second = np.atleast_2d(first, second)
    variance = np.maximum(first.var(-1, ddof=1), second.var(-1, ddof=1))
    error = np.sqrt(variance * (1 / first.shape[-1] + 1 / second.shape[-1]))
    return bool(np.all(abs(first.mean(-1) - second.mean(-1)) <= 4 * error))
