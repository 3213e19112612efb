"""The files that figures are written to."""

import matplotlib
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import jaxsigma as js


def has_only_truetype_fonts(path):
    content = path.read_bytes()
    return b"/FontFile2" in content and b"/Type3" not in content


@pytest.mark.parametrize("is_callers_figure", [False, True])
def test_savefig_embeds_no_type_3_font(sweep, tmp_path, is_callers_figure):
    axes = Figure().subplots() if is_callers_figure else None
    js.plots.curves(sweep, {"m0": r"Q($\sigma$)"}, axes=axes).savefig(tmp_path / "a.pdf")
    assert has_only_truetype_fonts(tmp_path / "a.pdf")
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_save_embeds_no_type_3_font_in_any_figure(tmp_path):
    figure = Figure()
    figure.suptitle("σ")
    js.plots.save(figure, tmp_path / "a.pdf")
    assert has_only_truetype_fonts(tmp_path / "a.pdf")
    with pytest.raises(js.InputError, match="unknown file format 'docx'"):
        js.plots.save(figure, tmp_path / "a.docx")


def test_a_multi_page_pdf_keeps_the_callers_font_type(tmp_path):
    figure, _ = js.plots.create_figure()
    with PdfPages(tmp_path / "a.pdf") as pages:
        pages.savefig(figure)
    with PdfPages(tmp_path / "expected.pdf") as pages:
        Figure.savefig(figure, pages, format="pdf")
    assert (tmp_path / "a.pdf").stat().st_size == (tmp_path / "expected.pdf").stat().st_size


def test_a_notebook_displays_a_figure_without_pyplot():
    assert js.plots.create_figure()[0]._repr_png_().startswith(b"\x89PNG")
