"""The example notebooks run, and their results agree with their text."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.unoptimized

ROOT = Path(__file__).parents[2]
#: For each notebook, a last cell that asserts what its text states.
CLAIMS = {
    "off_policy_and_traces": """
assert [update.is_stable for update in updates.values()] == [False, True, True, True]
errors = counterexample.dataset.error.mean("run").values
assert errors[0, -1] > 10 * errors[0, 0] and 1.5 < errors[1, -1] < 2.5
for name in ("lambda_return", "td"):
    assert walk.select(block=name).best(over="all")["lambda"].item() in (0.4, 0.8)
assert [np.count_nonzero(agent.trace) for agent in agents.values()] == [7, 4]
""",
    "tabular_methods": """
assert bandits.scores("final_reward").mean(1).argsort().tolist() == [0, 1, 2]
assert sweeps[8][7] == 0 < sweeps[9][7]  # the start is 9 steps from the goal
returns = blackjack.dataset.episode_return.mean("run").values[0]
assert returns[0] < returns[-5:].mean() < blackjack.dataset.optimum.item()
assert cliff["sarsa"].final_return.mean() > cliff["q_learning"].final_return.mean()
assert walk.best(over="all")["n"].item() == 4
assert dyna.scores("mean_episode_length").mean(1).argsort().tolist() == [2, 1, 0]
""",
    "study": """
assert confirmed.labels[1].startswith("q_sigma")
assert Path("car.pdf").read_bytes().startswith(b"%PDF")
assert names["q_sigma"] in Path("car.tex").read_text()
""",
}


@pytest.mark.cpu
@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_runs_and_displays_its_figures(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "store notebooks without outputs"
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[path.stem]))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
    figure_cells = [cell for cell in cells if cell.source.endswith("\nfigure")]
    assert figure_cells
    assert all("image/png" in cell.outputs[-1].data for cell in figure_cells)
