"""Hooks for MkDocs: the menu follows the contents page, and the reference documents the names that it lists."""

import operator
import re
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError

import dnfsim

_LIST = re.compile(r"^`[\w.]+`(?:,\s`[\w.]+`)*$", re.MULTILINE)
_DATA = {"Parameter": "dnfsim.core.parameters.Parameter", "__version__": "dnfsim.__version__"}


def on_config(config: Any) -> None:
    sections = re.split(r"^\| ([\w ]+) \| \|$", (Path(config.docs_dir) / "index.md").read_text(), flags=re.MULTILINE)
    pages = [re.findall(r"\]\(([\w-]+\.md)\)", section) for section in sections[2::2]]
    config.nav = [{"Contents": "index.md"}, *({title: own} for title, own in zip(sections[1::2], pages, strict=True))]


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    return reference(markdown) if page.file.src_uri == "reference.md" else markdown


def reference(markdown: str) -> str:
    """The page with each list of names as links, followed by their docstrings. Every public name must be in one."""
    public = {*dir(dnfsim), "__version__", *(f"plot.{name}" for name in dnfsim.plot.__all__)} - {"plot"}
    listed = [name for group in _LIST.findall(markdown) for name in _names(group)]
    faults = {
        "in no group": public - {*listed},
        "not public": {*listed} - public,
        "listed twice": {name for name in listed if listed.count(name) > 1},
    }
    if found := [f"{fault}: {', '.join(sorted(names))}" for fault, names in faults.items() if names]:
        raise PluginError(f"Correct these names in docs/reference.md; {'; '.join(found)}.")
    return _LIST.sub(lambda group: _entries(_names(group[0])), markdown)


def _names(group: str) -> list[str]:
    return re.findall(r"`(.+?)`", group)


def _entries(names: list[str]) -> str:
    links = ", ".join(f"[`{name}`][{_home(name)}]" for name in names)
    entries = (f"::: {_home(name)}\n    options: {{heading: {name}, toc_label: {name}}}" for name in names)
    return "\n\n".join([links, *entries])


def _home(name: str) -> str:
    item = operator.attrgetter(name)(dnfsim)
    return _DATA.get(name) or f"{item.__module__}.{item.__name__}"
