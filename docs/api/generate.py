"""MkDocs hooks that generate the API reference, and add the repository's top-level pages."""

import ast
import collections
import dataclasses
import importlib
import inspect
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

from jaxsigma.components.base import Component
from jaxsigma.components.description import describe
from jaxsigma.components.fields import get_settings

ROOT = Path(__file__).parents[2]
#: The site's name for each page outside docs/.
TOP_LEVEL_PAGES = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
}


def on_files(files, config):
    """Add the top-level pages, and an API page for each subpackage that has public names."""
    pages = {name: (ROOT / path).read_text("utf-8") for path, name in TOP_LEVEL_PAGES.items()}
    sections = collections.defaultdict(list)
    for path in _list_public_paths():
        sections[path.split(".")[1]].append(_format_entry(path))
    index = files.get_file_from_path("api/index.md")
    links = "".join(f"- [`{name}`]({name}.md)\n" for name in sorted(sections))
    index.content_string = f"{index.content_string}\n{links}"
    pages |= {f"api/{name}.md": "\n\n".join([f"# {name}", *s]) for name, s in sections.items()}
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))


def on_page_markdown(markdown, page, **_):
    """Translate what only GitHub renders: links into the repository, and named code blocks."""
    name = page.file.src_uri
    source_directory = "" if name in TOP_LEVEL_PAGES.values() else posixpath.dirname(f"docs/{name}")

    def convert_link(match):
        text, target, anchor = match.groups()
        path = posixpath.normpath(posixpath.join(source_directory, target))
        if path not in TOP_LEVEL_PAGES and not path.startswith("docs/"):
            return text
        site_path = TOP_LEVEL_PAGES.get(path, path.removeprefix("docs/"))
        return f"[{text}]({posixpath.relpath(site_path, posixpath.dirname(name) or '.')}{anchor})"

    markdown = re.sub(r"\[([^\[\]]*)\]\((?!http)([\w./-]+)((?:#[^)]*)?)\)", convert_link, markdown)
    return re.sub(r"^(```\w+) \S+$", r"\1", markdown, flags=re.MULTILINE)


def _list_public_paths():
    """Yield the import path of each name in the package's stub."""
    for node in ast.parse((ROOT / "jaxsigma" / "__init__.pyi").read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ".".join(filter(None, ("jaxsigma", node.module, alias.name)))


def _format_entry(path):
    module, name = path.rsplit(".", 1)
    is_module = module == "jaxsigma"
    value = (
        importlib.import_module(path) if is_module else vars(importlib.import_module(module))[name]
    )
    if is_module:
        return f"::: {path}\n    options: {{show_root_heading: false}}"
    if not (inspect.isclass(value) and issubclass(value, Component)):
        # An alias such as `Probability` has no docstring, and is shown by its definition.
        option = "inherited_members" if inspect.isclass(value) else "show_if_no_docstring"
        return f"::: {path}\n    options: {{{option}: true}}"
    settings = ",\n".join(f"    {_format_setting(field)}" for field in get_settings(value))
    signature = f"{name}(\n{settings},\n)" if settings else f"{name}()"
    if value.registry.get(value.name) is value:
        signature += f'  # name = "{value.name}" in an experiment file'
    options = "{show_root_heading: false, show_root_toc_entry: false, heading_level: 3}"
    return f"## `{name}`\n\n```python\n{signature}\n```\n\n::: {path}\n    options: {options}"


def _format_setting(field):
    if field.default is dataclasses.MISSING:
        return field.name
    return f"{field.name}={describe(field.default)!r}"
