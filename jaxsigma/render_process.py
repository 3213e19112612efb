"""Rendering figures in a second process, since Matplotlib holds the GIL while it draws.

The paper's ten PDFs take 3.7 s of CPU time, which this moves to another core.

The process runs this file as a script, so it imports neither jaxsigma nor JAX. `multiprocessing`
would either fork a process in which JAX has started threads, or import the user's script again.
"""

import contextlib
import gc
import io
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import matplotlib
from matplotlib.figure import Figure

#: TrueType fonts. Many publishers refuse Matplotlib's default, Type 3.
FONT_SETTINGS: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
#: Takes a figure and the options of `savefig`, and gives the contents of the file.
Submit = Callable[[Figure, dict[str, Any]], Future[bytes]]


@contextlib.contextmanager
def open_render_process() -> Iterator[Submit]:
    """Yield a function that queues a copy of a figure for rendering."""
    # In its own session it gets no Ctrl-C. It exits when its standard input closes.
    process = subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def send_request(request: bytes) -> bytes:
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            # The process has ended. If the figure caused that, this raises the same error.
            return _render_request(request)

    executor = ThreadPoolExecutor(1)
    try:
        yield lambda *request: executor.submit(send_request, pickle.dumps(request))
    finally:
        executor.shutdown(cancel_futures=True)
        process.kill()
        process.communicate()


def _render_request(request: bytes) -> bytes:
    figure, options = pickle.loads(request)
    buffer = io.BytesIO()
    with matplotlib.rc_context(FONT_SETTINGS):
        figure.savefig(buffer, **options)
    return buffer.getvalue()


if __name__ == "__main__":
    gc.set_threshold(200_000)
    # Load the PDF writer and the fonts before the first request arrives.
    warm_up = Figure()
    warm_up.suptitle("σ")
    _render_request(pickle.dumps((warm_up, {"format": "pdf"})))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(_render_request(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
