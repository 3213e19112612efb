"""The command's arguments."""

import pytest

import jaxsigma as js
from jaxsigma.cli import main


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"jaxsigma {js.__version__}\n"


@pytest.mark.parametrize("text", ["2.5", "true", "inf"])
def test_a_count_must_be_a_whole_number(capsys, text):
    with pytest.raises(SystemExit, match="2"):
        main(["figures", "--runs", text])
    assert f"--runs: should be a whole number, not {text!r}" in capsys.readouterr().err
