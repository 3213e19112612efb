"""The generated text in the backends' pages is what the code gives."""

import collections
import re
from pathlib import Path

from jaxsigma.backends.llvm.support import ALL, TABLE

DOCS = Path(__file__).parents[2] / "docs"


def format_support_table():
    rows = collections.defaultdict(list)
    for names, dtypes, parameters in TABLE:
        # A parameter with no listed values may have any.
        limits = [item.replace("|", "/") for item in parameters.split() if "=" in item]
        rows["all" if dtypes == ALL else dtypes, *limits].append(names)
    lines = ["| Primitives | Dtypes | Only with |", "|---|---|---|"]
    for (dtypes, *limits), names in rows.items():
        limits = ", ".join(f"`{limit}`" for limit in limits)
        lines.append(f"| `{' '.join(names)}` | {dtypes.replace(' ', ', ')} | {limits} |")
    return "\n".join(lines)


def test_the_list_of_supported_primitives_is_current():
    table = format_support_table()
    assert f"\n\n{table}\n\n" in (DOCS / "backends.md").read_text("utf-8"), f"expected:\n{table}"


def test_the_worked_example_shows_its_output(capsys):
    page = (DOCS / "compiler.md").read_text("utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (code, *_), namespace = [text for language, text in blocks if language == "python"], {}
    exec(code, namespace)
    # The numbers of SSA values depend on the processor.
    printed, *shown = (
        re.sub(r"%v\d+", "%v", text)
        for text in (
            capsys.readouterr().out,
            *(t for language, t in blocks if language != "python"),
        )
    )
    assert len(shown) == 3
    for text in shown:
        assert text in printed
