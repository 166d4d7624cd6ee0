"""Libraries that few users need, and that are installed as extras."""

import importlib
from typing import Any

from dnfsim.core.errors import DnfsimError


def extra(module: str, name: str) -> Any:
    """A module that comes with the extra of that name."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise DnfsimError(f'This needs {module}. In the source folder of dnfsim: pip install ".[{name}]"') from None
