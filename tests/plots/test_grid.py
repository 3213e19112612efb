"""Pictures of gridworlds."""

import jaxsigma as js
from jaxsigma.plots import layout
from jaxsigma.plots.grid import draw_cells


def test_a_long_cliff_does_not_displace_the_start_and_goal(monkeypatch):
    monkeypatch.setattr("jaxsigma.plots.grid.MAX_LETTER_COUNT", 3)
    (axes,) = layout.create_axes()
    draw_cells(axes, js.Gridworld(map="CCCC\nS..G"), None, "")
    assert sorted(text.get_text() for text in axes.texts) == ["C", "G", "S"]
    assert "3 of 6 letters" in axes.get_xlabel()
