"""Render the cards. Their YAML headers are dumped from data, never templated, so no value can break them."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from numeral_arith.dataset_builder.parquet_store import StoredConfig
from numeral_arith.metrics.modules import NAMES as METRIC_NAMES

_TEMPLATES = Environment(
    loader=PackageLoader("numeral_arith.hub_cards"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def dataset_card(configs: Sequence[StoredConfig], seed: int) -> str:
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
    return _card(header, "dataset.md.jinja", configs=configs, seed=seed)


def model_card(results: Mapping[str, Any], command: str, base_model: str | None, example_prompt: str) -> str:
    """`base_model` is the model that was fine-tuned, or None for one trained from scratch."""
    config = results["dataset_config"]
    header = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["arithmetic", "numeral-arith"],
        **({"base_model": base_model} if base_model else {}),
        "model-index": [
            {
                "name": config,
                "results": [
                    {
                        "task": {"type": "text-generation"},
                        "dataset": {"type": "numeral-arith", "name": "numeral-arith", "config": config, "split": split},
                        "metrics": [{"type": name, "value": scores[name]} for name in METRIC_NAMES],
                    }
                    for split, scores in results["metrics"].items()
                ],
            }
        ],
    }
    return _card(header, "model.md.jinja", **results, command=command, base_model=base_model, prompt=example_prompt)


def _card(header: Mapping[str, Any], template: str, **values: Any) -> str:
    return (
        f"---\n{yaml.safe_dump(dict(header), sort_keys=False)}---\n\n{_TEMPLATES.get_template(template).render(values)}"
    )
