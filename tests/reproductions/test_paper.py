"""The paper's experiment against an independent implementation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsigma as js
from jaxsigma.cli import main
from jaxsigma.reproductions.paper import claims, list_output_paths
from jaxsigma.reproductions.paper.figures import draw_figures

#: README.md states its source.
REFERENCE = pd.read_csv(Path(__file__).with_name("paper_reference.csv"), index_col="label")
RUN_COUNT = 200


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("figures")
    assert main(["figures", "--runs", str(RUN_COUNT), "--out", str(directory)]) == 0
    return directory


@pytest.mark.parametrize("score", ["mean_return", "final_return"])
def test_all_34_variants_agree_within_sampling_error(output_directory, score):
    measured = pd.read_csv(output_directory / "summary.csv", index_col="label")
    assert list(measured.index) == list(REFERENCE.index)
    error = np.sqrt(measured[f"{score}_sd"] ** 2 / RUN_COUNT + REFERENCE[f"{score}_sd"] ** 2 / 1000)
    assert (abs(measured[score] - REFERENCE[score]) < 3.5 * error).all()  # 3% over all 68 together


def test_figures_and_claims_are_written(output_directory):
    for suffix, magic in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        assert all(
            (output_directory / f"fig{n:02}.{suffix}").read_bytes()[:4] == magic
            for n in range(1, 11)
        )
    assert (
        "| 4 | unified is best | **contradicted** |" in (output_directory / "claims.md").read_text()
    )


def test_a_figure_keeps_nothing_from_the_previous_one(output_directory, monkeypatch):
    def render_last_figure():
        *_, (_, figure) = draw_figures(claims.evaluate_claims(results), results)
        figure.canvas.draw()
        return np.array(figure.canvas.buffer_rgba())

    results = js.Results.load(output_directory)
    reused_image = render_last_figure()
    monkeypatch.setattr("jaxsigma.reproductions.paper.figures.FIGURES", claims.FIGURES[-1:])
    assert np.array_equal(reused_image, render_last_figure())


def test_verdicts_follow_the_data(output_directory):
    results = js.Results.load(output_directory)
    count = results.index("q_sigma/on_policy/count")
    for shift, expected in ((1, "supported"), (-2, "contradicted")):
        results.dataset.mean_return[count] += shift
        assert claims.combine_verdicts(claims.evaluate_claims(results)[1]) == expected
    two_runs = js.Results(js.Results.load(output_directory).dataset.isel(run=slice(2)))
    assert claims.combine_verdicts(claims.evaluate_claims(two_runs)[1]) == "unresolved"


def test_the_command_checks_every_output_before_simulating(output_directory, tmp_path, capsys):
    stored_names = {"blocks", "experiment.json", "results.nc", "runs.csv", ".jaxsigma-files"}
    outputs = {path for path in output_directory.iterdir() if path.name not in stored_names}
    assert set(list_output_paths(output_directory)) == outputs
    (tmp_path / "fig10.pdf").write_text("the user's figure")
    assert main(["figures", "--out", str(tmp_path)]) == 2
    assert "fig10.pdf would be overwritten" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["fig10.pdf"]
