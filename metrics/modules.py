"""The `evaluate` modules as folders that stand alone."""

from pathlib import Path

NAMES = ("exact_match_accuracy", "normalized_edit_similarity", "relative_error")
_HERE = Path(__file__).parent


def module_files(name: str) -> dict[str, str]:
    """The text of each file in a module's folder, with our imports made relative: all that `evaluate` can follow."""
    sources = [
        _HERE / name / f"{name}.py",
        _HERE / "evaluate_base.py",
        _HERE / "per_row.py",
        _HERE / name / "README.md",
    ]
    return {
        source.name: source.read_text("utf-8").replace("from numeral_arith.metrics.", "from .") for source in sources
    } | {"requirements.txt": "evaluate\nrapidfuzz\n"}
