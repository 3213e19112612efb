"""The studies with networks."""

import re

import numpy as np

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.reproductions.studies import STUDIES, list_output_paths, write_study
from tests.synthetic_results import build_results


def create_results(name, compute_mean):
    """Return results with the study's real variants, and scores around `compute_mean(variant)`."""
    variants = js.Experiment.bundled(f"studies/{name}").variants
    means = np.array([[compute_mean(variant)] for variant in variants])
    scores = means + np.random.default_rng(0).normal(0, 0.001, (len(variants), 6))
    return build_results(
        [(variant.block, variant.swept) for variant in variants], {"mean_return": scores}
    )


def test_each_claim_is_tested_on_its_own_variants(tmp_path):
    def compute_mean(variant):
        learner = variant.learner
        is_insensitive = learner.name == "dqn" or learner.sigma == js.Constant(value=1)
        penalty = learner.target_update_period / (1500 if is_insensitive else 100)
        return learner.n - penalty - 7 * (learner.backup == "importance_sampled")

    write_study("deep_q_sigma", create_results("deep_q_sigma", compute_mean), tmp_path)
    lines = (tmp_path / "deep_q_sigma.md").read_text("utf-8").splitlines()
    means = [re.findall(r"(\S+) \[", line) for line in lines]
    assert means[2] == ["-7.0", "+2.0", "+19.0", "+1.0"]  # Sarsa
    assert means[6] == ["+2.0", "+19.0", "+15.0"]  # Retrace
    assert means[-1] == ["+14.0"]
    assert all(path.exists() for path in list_output_paths("deep_q_sigma", tmp_path))


def test_a_helpful_schedule_is_found():
    results = create_results(
        "neural_sigma", lambda variant: 5 * isinstance(variant.learner.sigma, js.ErrorRatio)
    )
    rows = STUDIES["neural_sigma"].format_table(results).splitlines()[2:]
    assert len(rows) == 4
    assert all("error_ratio | +5.0" in row for row in rows)


def test_the_command_writes_a_study(tmp_path, monkeypatch, capsys):
    results = create_results("neural_sigma", lambda variant: 0)
    run_counts = []
    monkeypatch.setattr(
        js.Experiment, "run", lambda e, *_, **__: run_counts.append(e.runs) or results
    )
    assert main(["study", "neural_sigma", "--runs", "100", "--out", str(tmp_path)]) == 0
    assert run_counts == [100]
    assert (tmp_path / "neural_sigma.pdf").exists()
    assert main(["study", "neural"]) == 2
    assert "Choose from: conjecture, deep_q_sigma, neural_sigma" in capsys.readouterr().err
