"""The text of one LLVM function, with structured control flow.

`llvmlite.ir` would build the same text. Writing it here lets each pure instruction be emitted only
once and outside any loop that it does not depend on, so LLVM needs few passes.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple


@dataclasses.dataclass
class Region:
    """The body of the function, a branch or a loop. It joins its parent when it is closed."""

    depth: int
    is_loop: bool = False
    is_open: bool = True
    lines: list[str] = dataclasses.field(default_factory=list)


class Guard(NamedTuple):
    """An instruction runs only if the `i1` named `predicate` is true. Else its result is 0."""

    predicate: str
    result_type: str

    def format(self, name: str, text: str) -> str:
        test, body, end = (f"{name[1:]}.{label}" for label in ("test", "body", "end"))
        return (
            f"br label %{test}\n{test}:\nbr i1 {self.predicate}, label %{body}, label %{end}\n"
            f"{body}:\n{name}.value = {text}\nbr label %{end}\n{end}:\n"
            f"{name} = phi {self.result_type} [{name}.value, %{body}], [zeroinitializer, %{test}]"
        )


_UNDEFINED: tuple[Any, Region] = None, Region(0, is_open=False)


class Function:
    """A function under construction. `depth` is the nesting level that defines a value."""

    def __init__(self) -> None:
        self.regions = [Region(0)]
        self.entry: list[str] = []
        self.declarations: dict[str, None] = {}
        #: The definitions of the other functions that it calls, by name.
        self.subroutines: dict[str, str] = {}
        #: Results of memory reads, valid until the next store or region boundary.
        self.read_cache: dict[Hashable, Any] = {}
        self._definitions: dict[Hashable, tuple[Any, Region]] = {}
        self._numbers = itertools.count()
        #: How many pure instructions there are, and how many of them inline special functions.
        self.pure_count = self.inlined_count = 0

    @property
    def depth(self) -> int:
        return len(self.regions) - 1

    def add_statement(self, text: str) -> None:
        self.regions[-1].lines.append(text)

    def add_instruction(self, text: str) -> tuple[str, int]:
        """Append an instruction that must stay in place. Return its name and depth."""
        name = f"%v{next(self._numbers)}"
        self.add_statement(f"{name} = {text}")
        return name, self.depth

    def add_pure_instruction(
        self, text: str, operand_depth: int, guard: Guard | None = None
    ) -> tuple[str, int]:
        """Reuse or append an instruction that has no effect and cannot trap."""
        name, region = self._definitions.get(text, _UNDEFINED)
        if not region.is_open:
            region = self.regions[-1]
            for inner in self.regions[operand_depth + 1 :]:
                if inner.is_loop:
                    region = self.regions[inner.depth - 1]
                    break
            name = f"%v{next(self._numbers)}"
            region.lines.append(guard.format(name, text) if guard else f"{name} = {text}")
            self.pure_count += 1
            self._definitions[text] = name, region
        return name, region.depth

    def call_intrinsic(self, result_type: str, name: str, *arguments: str) -> tuple[str, int]:
        """Append a call that must stay in place. Each argument is a type and a value."""
        types = ", ".join(argument.split()[0] for argument in arguments)
        self.declarations[f"declare {result_type} @llvm.{name}({types})"] = None
        call = f"call {result_type} @llvm.{name}({', '.join(arguments)})"
        if result_type != "void":
            return self.add_instruction(call)
        self.add_statement(call)
        return "", self.depth

    def allocate(self, type_name: str, alignment: int) -> str:
        """Reserve stack memory, and return the name of its pointer."""
        name = f"%v{next(self._numbers)}"
        self.entry.append(f"{name} = alloca {type_name}, align {alignment}")
        return name

    def define_once[T](self, key: Hashable, depth: int, define: Callable[[], T]) -> T:
        """Call `define` to emit code before the open regions below `depth`, or reuse its result."""
        result, region = self._definitions.get(key, _UNDEFINED)
        if not region.is_open:
            regions, cache = self.regions, self.read_cache
            self.regions, self.read_cache = regions[: depth + 1], {}
            for inner in regions[depth + 1 :]:
                inner.is_open = False
            result = define()
            for inner in regions[depth + 1 :]:
                inner.is_open = True
            self._definitions[key] = result, regions[depth]
            self.regions, self.read_cache = regions, cache
        return result

    @contextlib.contextmanager
    def branch_if(self, predicate: str) -> Iterator[None]:
        """Run the enclosed code if the `i1` named `predicate` is true."""
        body, end = self._create_label(), self._create_label()
        with self._open_region(is_loop=False):
            self.add_statement(f"br i1 {predicate}, label %{body}, label %{end}\n{body}:")
            yield
            self.add_statement(f"br label %{end}\n{end}:")

    @contextlib.contextmanager
    def loop(self) -> Iterator[Callable[[str], None]]:
        """Repeat the enclosed code. Yield a function that leaves the loop unless an `i1` holds."""
        header, end = self._create_label(), self._create_label()

        def continue_if(predicate: str) -> None:
            rest = self._create_label()
            self.add_statement(f"br i1 {predicate}, label %{rest}, label %{end}\n{rest}:")

        with self._open_region(is_loop=True):
            self.add_statement(f"br label %{header}\n{header}:")
            yield continue_if
            self.add_statement(f"br label %{header}\n{end}:")

    def format_definition(self, signature: str, result: str = "void") -> str:
        body = [*self.entry, *self.regions[0].lines, f"ret {result}"]
        return "\n".join([f"define {signature} #0 {{", *body, "}"])

    def format_module(self, signature: str, attributes: str) -> str:
        """Return a module that defines this function and those that it calls."""
        parts = [self.format_definition(signature), *self.declarations, *self.subroutines.values()]
        return "\n".join([*parts, f"attributes #0 = {{ {attributes} }}"])

    def _create_label(self) -> str:
        return f"b{next(self._numbers)}"

    @contextlib.contextmanager
    def _open_region(self, is_loop: bool) -> Iterator[None]:
        region = Region(len(self.regions), is_loop)
        self.regions.append(region)
        self.read_cache = {}
        yield
        self.regions.pop()
        region.is_open, self.read_cache = False, {}
        self.regions[-1].lines += region.lines
