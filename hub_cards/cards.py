"""Render the cards. Their YAML headers are dumped from data, never templated, so no value can break them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from numeral_arith.dataset_builder.parquet_store import StoredConfig
from numeral_arith.metrics.modules import NAMES as METRIC_NAMES
from numeral_arith.metrics.percentages import percent

_TEMPLATES = Environment(
    loader=PackageLoader("numeral_arith.hub_cards"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def dataset_card(configs: Sequence[StoredConfig], seed: int, repo_id: str = "numeral-arith") -> str:
    header = {
        "pretty_name": "numeral-arith",
        "license": "apache-2.0",
        "task_categories": ["text-generation"],
        "tags": ["arithmetic", "tokenization", "synthetic"],
        "configs": [
            {
                "config_name": config.name,
                # The cache key of `datasets` covers this text but not the files, so it stands in for them.
                "description": f"Content hash {config.content_hash}",
                "data_files": [{"split": split, "path": paths} for split, paths in config.files.items()],
            }
            for config in configs
        ],
    }
    return _card(header, "dataset.md.jinja", configs=configs, seed=seed, repo_id=repo_id)


def model_card(
    results: Mapping[str, Any], *, parent: str | None, parent_is_local: bool, repo_id: str | None, **values: Any
) -> str:
    """`parent` is the model that was fine-tuned, if any. Only one on the Hub can be a `base_model`."""
    config = results["dataset_config"]
    header = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["arithmetic", "numeral-arith"],
        **({"base_model": parent} if parent and not parent_is_local else {}),
        "model-index": [
            {
                "name": repo_id.split("/")[-1] if repo_id else config,
                "results": [
                    {
                        "task": {"type": "text-generation"},
                        "dataset": {"type": "numeral-arith", "name": "numeral-arith", "config": config, "split": split},
                        "metrics": [
                            {"type": name, "value": scores[name]} for name in METRIC_NAMES if scores[name] is not None
                        ],
                    }
                    for split, scores in results["metrics"].items()
                ],
            }
        ],
    }
    split = "test" if "test" in results["cells"] else next(iter(results["cells"]))
    grid = {(cell["a_digits"], cell["b_digits"]): cell["exact_match_accuracy"] for cell in results["cells"][split]}
    values |= {"parent": parent, "parent_is_local": parent_is_local, "source": repo_id or "."}
    values |= {name: results.get(name) for name in ("overlap", "before", "text")}
    values["binned"] = "bin_digits" in results["cells"][split][0]
    return _card(header, "model.md.jinja", **{**results, **values}, grid=grid, grid_split=split)


def with_verdicts(card: str, verdicts: Sequence[Mapping[str, Any]]) -> str:
    """A model card with these verdicts in place of any others. The rest, which its author may have edited, stays."""
    section = _TEMPLATES.get_template("verdicts.md.jinja").render(verdicts=verdicts) if verdicts else ""
    spot = re.search(r"(?ms)^## What `verify` showed$.*?(?=^## |\Z)", card) or re.search("(?m)^(?=## Use$)", card)
    return card[: spot.start()] + section + card[spot.end() :] if spot else f"{card}\n{section}"


def tokenizer_card(base: int, repo_id: str, example: str, tokens: Sequence[int]) -> str:
    header = {"library_name": "transformers", "license": "apache-2.0", "tags": ["arithmetic", "tokenizer"]}
    return _card(header, "tokenizer.md.jinja", base=base, repo_id=repo_id, example=example, tokens=tokens)


def metric_space(name: str, card: str, repo_id: str) -> dict[str, str]:
    """What turns a module's folder into a static Space: its card, with its Hub name, and a page that shows the card."""
    _, header, text = card.split("---\n", 2)
    text = text.replace(f'evaluate.load("{name}")', f'evaluate.load("{repo_id}")')
    return {
        "README.md": _header(yaml.safe_load(header) | {"sdk": "static"}) + text,
        "index.html": _TEMPLATES.get_template("metric.html.jinja").render(name=name, text=text),
    }


def results_card(name: str, runs: Mapping[str, Mapping[str, Any]], figures: Sequence[str]) -> str:
    """`runs` holds each model's repo id with its results."""
    header = {
        "pretty_name": name,
        "tags": ["arithmetic", "numeral-arith"],
        "configs": [{"config_name": "runs", "data_files": "runs.csv"}],
    }
    return _card(header, "results.md.jinja", name=name, runs=runs, figures=figures)


def split_words(name: str) -> str:
    """A key of a run's `metrics`.

    >>> split_words("test"), split_words("test_seen")
    ('test', 'test, seen in training')
    """
    return name.replace("_seen", ", seen in training").replace("_nomirror", ", without mirrors of training problems")


def _card(header: Mapping[str, Any], template: str, **values: Any) -> str:
    return f"{_header(header)}\n{_TEMPLATES.get_template(template).render(values)}"


def _header(header: Mapping[str, Any]) -> str:
    return f"---\n{yaml.safe_dump(dict(header), sort_keys=False)}---\n"


def _fence(text: str, shortest: int) -> str:
    """More backticks than `text` has in a row, so that nothing in it can end the code that shows it."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(text.split())
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


_TEMPLATES.filters |= {"split_words": split_words, "percent": percent}
_TEMPLATES.filters["python_text"] = lambda text: json.dumps(text, ensure_ascii=False)
_TEMPLATES.filters |= {"code": _code, "shell_block": lambda text: f"{_fence(text, 3)}sh\n{text}\n{_fence(text, 3)}"}
