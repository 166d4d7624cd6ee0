"""Hooks for MkDocs: the menu follows the contents page, and the reference lists every public name."""

import re
from pathlib import Path
from typing import Any

import dnfsim
import dnfsim.plot


def on_config(config: Any) -> None:
    sections = re.split(r"^\| ([\w ]+) \| \|$", (Path(config.docs_dir) / "index.md").read_text(), flags=re.MULTILINE)
    pages = [re.findall(r"\]\(([\w-]+\.md)\)", section) for section in sections[2::2]]
    config.nav = [{"Contents": "index.md"}, *({title: own} for title, own in zip(sections[1::2], pages, strict=True))]


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "reference.md":
        return markdown
    public = {name: getattr(dnfsim, name) for name in dnfsim.__all__ if name not in ("plot", "Parameter")}
    public |= {f"plot.{name}": getattr(dnfsim.plot, name) for name in dnfsim.plot.__all__}
    entries = [
        f"::: {item.__module__}.{item.__name__}\n    options: {{heading: {name}, toc_label: {name}}}\n"
        for name, item in sorted(public.items(), key=lambda pair: pair[0].casefold())
    ]
    return "\n".join([markdown, *entries])
