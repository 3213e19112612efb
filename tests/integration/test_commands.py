"""Whole commands: their output, exit status and refusals."""

import subprocess
import sys

import pytest

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.execution import programs

pytestmark = pytest.mark.unoptimized


def test_the_command_reports_divergence(tmp_path, capsys):
    file = tmp_path / "baird.toml"
    file.write_text(
        'env = "baird"\nfeatures = "native"\nsteps = 5000\n'
        '[[learners]]\nname = "td"\nalpha = 1\ninitial_weights = 1'
    )
    assert main(["run", str(file), "--out", str(tmp_path / "out"), "--no-report"]) == 0
    assert "warning: 20 of 20 runs diverged, in td" in capsys.readouterr().err


TOP = 'env = "windy_gridworld"\nepisodes = 3\nruns = 2\n'


SARSA = '[[learners]]\nname = "sarsa"\n'


Q_SIGMA = '[[learners]]\nname = "q_sigma"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode = 3\n" + TOP + SARSA, "unknown key 'episode'. Did you mean episodes?"),
        (
            TOP + SARSA.replace("sarsa", "sarsaa"),
            "learners[1]: unknown learner 'sarsaa'. Did you mean sarsa?",
        ),
        (TOP + SARSA + "alhpa = 0.1", "unknown sarsa setting 'alhpa'. Did you mean alpha?"),
        (TOP + SARSA + "sigma = 0.5", "unknown sarsa setting 'sigma'"),
        (
            TOP + Q_SIGMA + 'backup = "unifed"',
            "learners[1].backup: unknown choice 'unifed'. Did you mean unified?",
        ),
        (
            TOP + Q_SIGMA + "sigma = 1.5",
            "learners[1].sigma: should be less than or equal to 1, not 1.5",
        ),
        (TOP + Q_SIGMA + "sigma = true", "sigma: should be a valid number"),
        (
            TOP + Q_SIGMA + 'sigma = { name = "random", p = [0.5, 2] }',
            "learners[1].sigma.p: should be less",
        ),
        (TOP + SARSA + "lambda = -0.1", "lambda: should be greater than or equal to 0"),
        (TOP + SARSA + "alpha = -1", "alpha: should be greater than or equal to 0"),
        (TOP + SARSA + "alpha = nan", "alpha: should be a finite number"),
        (TOP + SARSA + 'alpha = "0.1"', "alpha: should be a valid number"),
        (TOP + SARSA + "alpha = []", "alpha: an axis needs 1 to"),
        (TOP + SARSA + "alpha = [[0.1]]", "alpha: should be a valid number"),
        (TOP + SARSA + "alpha = { log = [0, 1], count = 3 }", "positive ends"),
        (TOP + SARSA + "alpha = { linear = [0, 1], count = 1000000000000 }", "count = 2 to"),
        (TOP + SARSA + "alpha = [0.1, 0.1]", "labels must differ"),
        (TOP + (SARSA + 'label = "a"\n') * 2, "2 variants are 'a'"),
        (TOP + SARSA + 'label = "a\\nb"', "one line of text"),
        (TOP + SARSA + "behavior = { epsilon = 0.1 }", "behavior: needs a name"),
        (
            TOP + Q_SIGMA + 'sigma = "explore"\ntarget = "greedy"',
            "needs a target or behavior that is epsilon_greedy",
        ),
        (TOP + Q_SIGMA + 'choose_action = "after"', "needs sigma = 0 and lambda = 0"),
        (TOP + "steps = 5\n" + SARSA, "either episodes or steps"),
        (TOP + "seed = -1\n" + SARSA, "seed: should be greater"),
        (TOP + "seed = [1, 2]\n" + SARSA, "seed: this takes one value"),
        (TOP + 'record = ["eror"]\n' + SARSA, "Did you mean error?"),
        (TOP, "needs a [[learners]] block"),
        (TOP + "[[learners]\n", "is not valid TOML"),
        (
            'env = { name = "gridworld", map = "S.\\n..G" }\nsteps = 1\n' + SARSA,
            "row 2 of the map has 3 cells",
        ),
        (
            'env = { name = "gridworld", map = "S?G" }\nsteps = 1\n' + SARSA,
            "row 1 of the map has '?'",
        ),
        ('env = { name = "gridworld", map = "..G" }\nsteps = 1\n' + SARSA, "no start"),
        (
            'env = { name = "gridworld", file = "none.txt" }\nsteps = 1\n' + SARSA,
            "cannot read the map none.txt",
        ),
        (
            TOP
            + SARSA
            + "".join(
                f"{key} = {{ linear = [0, 1], count = 100000 }}\n"
                for key in ("alpha", "lambda", "alpha_decay")
            ),
            "the limits are",
        ),
        (
            'env = "cliff_walking"\nepisodes = 10000\nruns = 10000000\n' + SARSA,
            "raise record_every",
        ),
    ],
)
def test_bad_input_is_refused_before_any_compilation(tmp_path, capsys, text, message):
    (path := tmp_path / "bad.toml").write_text(text)
    compiled = programs.count_compilations()
    assert main(["run", str(path), "--out", str(tmp_path / "out")]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert str(path) in error
    assert programs.count_compilations() == compiled
    assert not (tmp_path / "out").exists()


def test_an_unwritable_directory_is_refused(tmp_path, capsys):
    (path := tmp_path / "good.toml").write_text(TOP + SARSA)
    assert main(["run", str(path), "--out", str(path / "inside a file")]) == 2
    assert "cannot write to the directory" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_does_not_load_jax(tmp_path, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "jaxsigma", *arguments]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "jaxsigma.cli" in imports
    assert "jaxlib" not in imports


def test_list_dry_run_and_steps(tmp_path, capsys):
    assert main(["list"]) == 0
    listed = capsys.readouterr().out
    assert all(f"\n{name}\n" in listed for name in js.Learner.registry)
    assert "threshold = 5" in listed

    (path := tmp_path / "sweep.toml").write_text(
        TOP + Q_SIGMA + 'lambda = [0, 0.5, 0.9]\nsigma = [0, "count"]'
    )
    assert main(["run", str(path), "--dry-run"]) == 0
    assert {"variants: 6", "compilations: 2"} <= set(capsys.readouterr().out.splitlines())

    assert main(["steps", str(path), "--label", "q_sigma/lambda=0.5/count", "--steps", "3"]) == 0
    header, first, *others = capsys.readouterr().out.splitlines()
    assert header.split() == ["episode", "s", "a", "r", "next_s", "sigma", "delta", "end", "trace"]
    assert (first.split()[2], first.split()[-1][:4], len(others)) == ("30", "(30,", 2)
