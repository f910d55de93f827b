"""How a run's numbers reach its model: what a report sets side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from matplotlib.colors import to_hex, to_rgb

from numeral_arith.analysis.reports.style import BASE_COLOURS, OTHER_COLOURS

# Each number embedding's words, marker, and the grey that its base's colour is mixed with.
_EMBEDDINGS = {
    "table": ("", "o", None),
    "fourier": ("Fourier embeddings", "s", 0.0),
    "digits": ("digit embeddings", "^", 1.0),
}


@dataclass(frozen=True)
class Encoding:
    base: int
    # The digit rule, tokenizer or radix that replaces the base, if any.
    splitter: str = ""
    embedding: str = "table"
    # Keeps two tokenizers of one name apart.
    source: str = ""
    radix: int = 0

    @classmethod
    def of(cls, base: int, settings: Mapping[str, Any]) -> "Encoding":
        name = settings["tokenizer_name"] or ""
        # Nearly every tokenizer's file has the same name.
        splitter = settings["digit_rule"] or "/".join(Path(name).parts[-2 if name.endswith("tokenizer.json") else -1 :])
        splitter = f"radix {settings['radix']}" if settings["radix"] else splitter
        source = (settings["content_hashes"] or {}).get("tokenizer_name", name)
        return cls(base, splitter, settings["number_embedding"], source, settings["radix"] or 0)

    def __lt__(self, other: "Encoding") -> bool:
        first, second = (
            (list(_EMBEDDINGS).index(own.embedding), own.radix, own.splitter, own.base) for own in (self, other)
        )
        return first < second

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.splitter or f"base {self.base}", _EMBEDDINGS[self.embedding][0]]))

    @property
    def title(self) -> str:
        return str(self) if self.splitter else f"B{str(self)[1:]}"

    @property
    def marker(self) -> str:
        return _EMBEDDINGS[self.embedding][1]

    @property
    def colour(self) -> str:
        other = OTHER_COLOURS[crc32(self.splitter.encode()) % len(OTHER_COLOURS)]
        colour, grey = other if self.splitter else BASE_COLOURS[self.base], _EMBEDDINGS[self.embedding][2]
        if grey is None:
            return colour
        red, green, blue = (0.6 * part + 0.4 * grey for part in to_rgb(colour))
        return to_hex((red, green, blue))

    @property
    def columns(self) -> dict[str, Any]:
        """What names it in a table."""
        names: dict[str, Any] = {"base": None, "tokenizer": self.splitter} if self.splitter else {"base": self.base}
        names = {"base": None, "radix": self.radix} if self.radix else names
        return names | ({} if self.embedding == "table" else {"number_embedding": self.embedding})
