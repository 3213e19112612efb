"""Gridworld maps as users write them."""

import itertools
import json
import textwrap

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

import jaxsigma as js
from jaxsigma import exact

UP, RIGHT, DOWN, LEFT = range(4)
MAZE = "#######\n#S #  #\n#    G#\n#######"
DOTTED_MAZE = MAZE.replace(" ", ".")
DIGITS = {"0": "floor", "1": "wall", "2": "start", "3": "goal"}


def parse_tasks(**settings):
    experiment = js.Experiment(env={"name": "gridworld"} | settings, learners=["sarsa"], steps=1)
    return [variant.task.env for variant in experiment.variants]


def get_map_text(task):
    return "\n".join(map("".join, task.grid()))


@pytest.mark.parametrize(
    ("settings", "optimum"),
    [
        ({"map": "S    \n     \n    G"}, -6),
        ({"map": MAZE}, -5),
        ({"map": "S   G"}, -4),
        ({"map": "S \n G"}, -2),
        ({"map": "S#G\n   "}, -4),
        ({"map": "   \nS#G"}, -4),
        ({"map": "S \n# \nG "}, -4),
        ({"map": "S    \n  G  \n     "}, -3),
        ({"map": "#####\n#S. #\n#  G#\n#####"}, -3),
        ({"map": "XXXXX\nXS.GX\nXXXXX", "legend": {"X": "wall"}}, -2),
        ({"map": "2,0,0\n1,1,3", "legend": DIGITS}, -3),
        ({"map": "2 0 0\n1 1 3", "legend": DIGITS}, -3),
        ({"map": "2; 0; 0;\n1; 1; 3;\n;;;", "legend": DIGITS}, -3),
        ({"map": "2\t0\t0\n1\t1\t3", "legend": DIGITS}, -3),
        ({"map": np.array([[2, 0, 0], [1, 1, 3]]), "legend": dict(enumerate(DIGITS.values()))}, -3),
        ({"map": " 2 -1  3\n 0  0  0", "legend": DIGITS | {"-1": "wall"}}, -4),
        ({"map": "2.0,0.0,0.0\n1.0,1.0,3.0", "legend": DIGITS}, -3),
        ({"map": "2E+00,0,0\n1,1.0,3", "legend": DIGITS}, -3),
        ({"map": "sep=;\r\n2;0;0\r\n1;1;3", "legend": DIGITS}, -3),
        ({"map": "\ufeffsep=|\nS|.|.\n#|#|G"}, -3),
        ({"map": "2.0\n1.3", "legend": DIGITS}, -3),
        ({"map": "S,#,G\n,,"}, -4),
        ({"map": "S,G", "legend": {",": "floor"}}, -2),
        ({"map": " S# \n  #G\n    ", "legend": {" ": "floor"}}, -5),
        ({"map": "S G\n...", "legend": {" ": "wall"}}, -4),
        ({"map": "#####\n#@  .\n#####", "legend": {"@": "start", ".": "goal"}}, -3),
        ({"map": "S.  G\n#####", "rewards": {".": -5}}, -8),
        ({"map": "S   M   G", "rewards": {"M": -5}}, -12),
        ({"map": "S  \nM  \nG  ", "rewards": {"M": -5}}, -4),
        ({"map": "S F F\nF F G", "rewards": {"F": -2}}, -5),
        ({"map": "SGGE", "legend": {"G": "floor", "E": "goal"}}, -3),
        ({"map": ["S..", "#.G"]}, -3),
        ({"map": ["S  \n", "# G\n"]}, -3),
        ({"map": [list("S.."), list("#.G")]}, -3),
        ({"map": "G..S.H", "goals": ["G", "H"]}, -2),
        ({"map": "SG.H", "goals": ["H"]}, -3),
        ({"map": "SgG", "rewards": {"g": -3, "G": 10}}, 7),
        ({"map": "SgG", "rewards": {"g": 4}}, 4),
        ({"map": "SgG", "rewards": {"g": -3}, "goals": "G"}, -4),
        ({"map": "s.h", "rewards": {"h": 5}, "goals": "H"}, 4),
        ({"map": "SgG\n...", "legend": {"g": "wall"}}, -4),
        ({"map": "SxXG\n....", "legend": {"x": "floor", "X": "wall"}}, -5),
    ],
)
def test_optimum_of_a_map(settings, optimum):
    assert exact.optimal_return(js.Gridworld(**settings)) == pytest.approx(optimum)
    (task,) = parse_tasks(**settings)
    assert exact.optimal_return(task) == pytest.approx(optimum)
    # Plots rebuild the task from its stored settings.
    (rebuilt,) = parse_tasks(**json.loads(json.dumps(task.summary)))
    assert rebuilt.summary == task.summary


@pytest.mark.parametrize(
    "text",
    [
        MAZE,
        "\n" + textwrap.indent(MAZE, "    ") + "\n    ",
        textwrap.indent(MAZE, "\t"),
        MAZE.replace("\n", "  \r\n\r\n"),
        MAZE.replace(" ", "\xa0").lower(),
        DOTTED_MAZE.replace("\n", "\n        "),
        "\n" + textwrap.indent(DOTTED_MAZE, "  ") + "\n  ",
        "\n".join(map(" ".join, DOTTED_MAZE.splitlines())),
        "\n".join(map("   ".join, DOTTED_MAZE.splitlines())),
        "\n".join('"' + '","'.join(row) + '"' for row in DOTTED_MAZE.splitlines()),
    ],
)
def test_spellings_of_one_map_have_one_identity(text):
    assert parse_tasks(map=text)[0].summary == parse_tasks(map=DOTTED_MAZE)[0].summary


@given(st.integers(1, 5), st.integers(2, 6), st.randoms(use_true_random=False))
def test_a_map_with_spaces_as_floor_is_read_exactly_or_refused(height, width, random):
    cells = ["S", "G", *random.choices(" #", k=height * width - 2)]
    random.shuffle(cells)
    text = "\n".join(map("".join, itertools.batched(cells, width, strict=True)))
    try:
        task = js.Gridworld(map=text)
    except js.InputError:
        task = js.Gridworld(map=text, legend={" ": "floor"})
    expected = js.Gridworld(map=text.replace(" ", "."))
    assert exact.optimal_return(task) == pytest.approx(exact.optimal_return(expected))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"map": "S G"}, "floor or separators"),
        ({"map": "S. .\n. .G"}, "floor or separators"),
        ({"map": "S..\n   \n..G"}, "floor or separators"),
        ({"map": "# # # # #\n# S   G #\n# # # # #"}, "floor or separators"),
        ({"map": "  S  \n    G"}, "floor or indentation"),
        ({"map": "S\n\n    G"}, "counting each space as a cell"),
        ({"map": "S\t\t\n\t\tG"}, "has a tab"),
        ({"map": "S,,.\n.,.,G"}, "row 1 of the map has no cell in field 2"),
        ({"map": "2,0,0\n1,1,3"}, "row 1 of the map has '2'.* legend"),
        ({"map": "My maze,,\n,,\nS,.,.\n#,#,G"}, "row 1 of the map .*'My maze' if it is a title"),
        ({"map": "S,.,.\n#,#,G\nBy me"}, "row 3 of the map .*'By me' if it is a title"),
        ({"map": "Maze\nS..\n##G"}, "row 1 of the map .*'Maze' if it is a title"),
        ({"map": "2.5,0,0\n2,1,3", "legend": DIGITS}, "row 1 of the map has '2.5'"),
        ({"map": " \n"}, "is empty"),
        ({"map": 5}, "text, or a list of rows"),
        ({"map": "SXG", "legend": {"X": "wal"}}, "Did you mean wall"),
        ({"map": "S.G", "goals": "H"}, "no such cell"),
        ({"map": "S.G", "goals": ["GH"]}, "not one character"),
        ({"map": "S#G", "rewards": {"#": -5}}, "a wall, which is never entered"),
    ],
)
def test_an_ambiguous_or_invalid_map_is_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        parse_tasks(**settings)


def test_both_cases_of_a_letter_are_different_cells():
    tables = js.Gridworld(map="gSG", rewards={"g": 1, "G": 10}).tables
    assert tables.reward[1, [LEFT, RIGHT], 0].tolist() == [1, 10]
    assert tables.terminal[1, [LEFT, RIGHT], 0].tolist() == [False, True]


def test_maps_and_goals_can_be_swept():
    assert len(parse_tasks(map=js.sweep("S.G", ["S.", ".G"]))) == 2
    assert len(parse_tasks(map=["S.\n.G", "S..\n..G"])) == 2
    assert len(parse_tasks(map="GSH", goals=js.sweep("H", ["G", "H"]))) == 2


def test_plots_get_the_standard_symbols():
    assert get_map_text(js.Gridworld(map="2 0 0\n1 1 3", legend=DIGITS)) == "S..\n##G"


def test_a_map_file_may_be_a_path(tmp_path):
    (tmp_path / "maze.txt").write_text(MAZE)
    assert get_map_text(parse_tasks(file=tmp_path / "maze.txt")[0]) == DOTTED_MAZE


def test_a_map_saved_by_numpy(tmp_path):
    np.savetxt(tmp_path / "maze.txt", [[2, 0, 0], [1, 1, 3]])
    assert get_map_text(parse_tasks(file=tmp_path / "maze.txt", legend=DIGITS)[0]) == "S..\n##G"


@pytest.mark.parametrize(
    ("column", "wind", "action", "expected_row"),
    [
        (".#S", 2, LEFT, 2),
        (".#.S", 2, LEFT, 2),
        (".#.S", 3, LEFT, 2),
        (".#S", 1, UP, 2),
        ("S.#.", -3, LEFT, 1),
        ("..S#", 2, DOWN, 1),
    ],
)
def test_wind_stops_at_a_wall(column, wind, action, expected_row):
    tables = js.Gridworld(map=list(column), wind=[wind]).tables
    assert tables.successor[column.index("S"), action, 0] == expected_row


@given(st.lists(st.integers(-5, 5), min_size=3, max_size=3))
def test_wind_without_walls_is_added_to_the_move(wind):
    tables = js.Gridworld(map="S..\n...\n...\n...", wind=wind, kings_moves=True).tables
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]
    expected = [
        [
            3 * np.clip(row + down - wind[col], 0, 3) + np.clip(col + right, 0, 2)
            for down, right in moves
        ]
        for row, col in np.ndindex(4, 3)
    ]
    assert_array_equal(tables.successor[..., 0], expected)
