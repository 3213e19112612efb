"""Makes compiling, which is most of the tests' cost, cheaper and less frequent."""

import atexit
import contextlib
import os
import shutil
import tempfile
from unittest import mock

import jax
import llvmlite.binding as llvm
from jax.extend.backend import get_backend

from jaxsigma.execution import programs

#: Each holds memory and memory mappings, of which Linux allows a process 65,530.
MAX_EXECUTABLE_COUNT = 500
MAX_CACHED_PROGRAMS = 256

#: Separate from `programs._programs`, so that no other module runs an unoptimized kernel.
_unoptimized_programs = type(programs._programs)()


def share_compiled_programs():
    """Give xdist's workers and all subprocesses one XLA cache, which starts empty."""
    programs.MAX_CACHED_PROGRAMS = MAX_CACHED_PROGRAMS
    if "PYTEST_XDIST_WORKER" in os.environ:  # it inherits the controller's variables
        return
    directory = tempfile.mkdtemp(prefix="jaxsigma-xla-cache-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    for name, value in {
        "jax_compilation_cache_dir": directory,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)


def limit_executable_count():
    if len(get_backend().live_executables()) > MAX_EXECUTABLE_COUNT:
        jax.clear_caches()


@contextlib.contextmanager
def disable_xla_optimizations():
    """This also applies to subprocesses."""
    jax.config.update("jax_disable_most_optimizations", True)
    with mock.patch.dict(os.environ, JAX_DISABLE_MOST_OPTIMIZATIONS="1"):
        yield
    jax.config.update("jax_disable_most_optimizations", False)


@contextlib.contextmanager
def disable_kernel_optimizations():
    """Generate kernels at LLVM's level 0, which changes their speed but no result."""
    create_real_machine = llvm.Target.create_target_machine

    def create_machine(target, processor, features, level, **options):
        return create_real_machine(target, processor, features, 0, **options)

    with (
        mock.patch.object(llvm.Target, "create_target_machine", create_machine),
        mock.patch.object(llvm.ModulePassManager, "add_instruction_combine_pass"),
        mock.patch.object(programs, "_programs", _unoptimized_programs),
    ):
        yield
