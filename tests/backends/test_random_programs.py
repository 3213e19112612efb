"""The kernel compiler against JAX, on random programs with aliasing and masked control flow."""

import chex
import jax
import pytest

from tests.backends.helpers import build_loop, run_in_jax, run_program
from tests.backends.random_programs import ProgramGenerator, create_inputs
from tests.helpers import mark_slow

pytestmark = pytest.mark.unoptimized


@pytest.mark.parametrize("seed", [*range(4), *mark_slow(*range(4, 200))])
def test_a_random_program_matches_jax(seed):
    generator, jobs = ProgramGenerator(seed), create_inputs(seed, job_count=19)
    start, step = generator.generate_block(2), generator.generate_block(6)

    def count_chunks(job):
        return job[0] % 3 + 1  # lanes finish at different times, and are refilled

    def run_job(job):
        return jax.lax.fori_loop(0, 2 * count_chunks(job), lambda _, s: step(s), start(job))

    actual = run_program(build_loop(start, step, count_chunks), jobs, [8, 1, 4, 16][seed % 4])
    chex.assert_trees_all_equal(actual, run_in_jax(run_job, jobs))
