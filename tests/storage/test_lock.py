"""The lock on a results directory."""

import errno
import functools
import os
import socket
import subprocess
import sys

import pytest

import jaxsigma as js
from jaxsigma.storage.lock import lock_directory
from tests.storage.helpers import EXPERIMENT


def disable_flock(monkeypatch, error_number):
    def fail(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail)


@pytest.mark.parametrize("error_number", [None, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_held_lock_names_its_file_and_owner(finished, monkeypatch, error_number):
    if error_number:
        disable_flock(monkeypatch, error_number)
    run = functools.partial(EXPERIMENT.run, finished)
    with lock_directory(finished), pytest.raises(js.InputError) as refusal:
        run()
    owner = f"process {os.getpid()} on host {socket.gethostname()}"
    assert f"{finished / 'blocks' / '.lock'} is held by {owner}" in str(refusal.value)
    assert run().simulated == 0


def test_a_lock_left_by_another_host_can_be_deleted(finished, monkeypatch):
    disable_flock(monkeypatch, errno.ENOSYS)
    (lock_path := finished / "blocks" / ".lock").write_text("4242\nnode-17\n")
    with pytest.raises(js.InputError, match=r"process 4242 on host node-17.*delete the lock file"):
        EXPERIMENT.run(finished)
    lock_path.unlink()
    assert EXPERIMENT.run(finished).simulated == 0


def test_a_soft_lock_of_a_dead_local_process_is_taken_over(tmp_path, monkeypatch):
    script = "import filelock, os, sys\nwith filelock.SoftFileLock(sys.argv[1]): os._exit(0)"
    subprocess.run([sys.executable, "-c", script, tmp_path / "blocks" / ".lock"], check=True)
    disable_flock(monkeypatch, errno.ENOSYS)
    with lock_directory(tmp_path):
        assert (tmp_path / "blocks" / ".lock").read_text().startswith(f"{os.getpid()}\n")
