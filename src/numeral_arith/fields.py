"""How a setting is declared."""

from dataclasses import field
from typing import Any


def setting(default: Any, text: str) -> Any:
    """A dataclass field that is a flag, a YAML key, a Python keyword and a study axis. `text` is its help."""
    return field(default=default, metadata={"help": text})
