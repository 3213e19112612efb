"""Writing figures to files."""

import functools
import io
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from jaxsigma.errors import create_unknown_name_error
from jaxsigma.render_process import FONT_SETTINGS
from jaxsigma.storage.files import write_atomically, write_output

DPI = 130


def get_save_options(file_format: str) -> dict[str, Any]:
    """The arguments of `Figure.savefig`: reproducible PDFs, and PNGs that are quick to compress."""
    options: dict[str, dict[str, Any]] = {
        "pdf": {"metadata": {"CreationDate": None}},
        "png": {"pil_kwargs": {"compress_level": 2}},
    }
    return {"format": file_format, "dpi": DPI, **options.get(file_format, {})}


def save(figure: Figure, path: str | Path, **options: object) -> None:
    """Write a figure atomically. PDF and PostScript files get TrueType fonts, never Type 3.

    Args:
        figure: Any Matplotlib figure.
        path: The file to write or replace. Its suffix names the format.
        **options: Arguments of `Figure.savefig`, such as `dpi=300`.

    Raises:
        InputError: If Matplotlib has no format with that suffix.
    """
    path, formats = Path(path), FigureCanvasBase.get_supported_filetypes()
    if (file_format := path.suffix[1:].lower()) not in formats:
        raise create_unknown_name_error("file format", file_format, formats)
    with write_atomically(path) as temporary_path:
        _save_with_truetype(figure, temporary_path, **get_save_options(file_format) | options)


def save_outputs(figure: Figure, *paths: Path) -> None:
    """Like `save`, for names that jaxsigma chose: a user's file is never replaced."""
    for path in paths:
        with write_output(path) as temporary_path:
            _save_with_truetype(figure, temporary_path, **get_save_options(path.suffix[1:]))
        figure.set_layout_engine("none")  # the next file reuses the layout


def attach_output_methods(figure: Figure) -> Figure:
    """Make `figure.savefig` embed TrueType fonts, and notebooks display it without pyplot.

    Matplotlib has only a global setting for the font type, which a library should not change.
    """
    vars(figure).setdefault("savefig", functools.partial(_save_with_truetype, figure))
    vars(figure).setdefault("_repr_png_", functools.partial(_render_png, figure))
    return figure


def _save_with_truetype(figure: Figure, fname: Any, **options: Any) -> None:
    # `PdfPages` writes its fonts when it closes, and they must match the setting during drawing.
    with matplotlib.rc_context(None if hasattr(fname, "get_pagecount") else FONT_SETTINGS):
        type(figure).savefig(figure, fname, **options)


def _render_png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), **get_save_options("png"))
    return buffer.getvalue()
