"""Rendering figures in a second process."""

import subprocess

import pytest

import jaxsigma as js
from jaxsigma.plots import output
from jaxsigma.render_process import open_render_process
from tests.synthetic_results import build_method_sweep


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_render_process_gives_the_same_file(tmp_path, monkeypatch, is_killed):
    class KilledProcess(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.kill()
            self.wait()

    figure = js.plots.curves(build_method_sweep(), ["m0"])
    js.plots.save(figure, tmp_path / "expected.pdf")
    if is_killed:
        monkeypatch.setattr(subprocess, "Popen", KilledProcess)
    else:
        monkeypatch.delattr("jaxsigma.render_process._render_request")
    with open_render_process() as submit:
        rendered = submit(figure, output.get_save_options("pdf"))
        figure.clear()
        assert rendered.result() == (tmp_path / "expected.pdf").read_bytes()
