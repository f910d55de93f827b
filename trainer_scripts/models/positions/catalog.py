"""The position schemes, by name. `learned` is a stock GPT-2, and `rotary` and `none` are a stock GPT-NeoX."""

from dataclasses import asdict
from typing import Any

from transformers import PreTrainedConfig

from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.numerals.numerals import END_OF_STEP, WITHIN_STEP, Numerals
from numeral_arith.dataset_builder.numerals.token_text import digits_of
from numeral_arith.trainer_scripts.models.positions.layout import Alphabet
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceConfig
from numeral_arith.trainer_scripts.models.shapes import in_family_of
from numeral_arith.trainer_scripts.settings.groups import ModelSettings

# The rows in a table of places, unless --max_position_embeddings says.
USUAL_PLACES = 128


def with_positions(config: PreTrainedConfig, settings: ModelSettings, numerals: Numerals) -> PreTrainedConfig:
    """A config of the same shape, with the scheme that the settings name."""
    config = in_family_of("tiny-gpt2" if settings.positions == "learned" else "tiny-neox", config)
    if settings.positions in ("learned", "rotary"):
        return config
    # With no coordinate turned, the causal mask is the only sign of order.
    config.rope_parameters = {**config.rope_parameters, "partial_rotary_factor": 0.0}
    if settings.positions == "none":
        return config
    own = {
        "positions": str(settings.positions).rpartition(":")[2],
        **layout_settings(numerals),
        "max_position_embeddings": settings.max_position_embeddings or USUAL_PLACES,
    }
    shape = {name: value for name, value in config.to_dict().items() if name != "model_type"}
    return PlaceConfig(**shape | own)


def layout_settings(numerals: Numerals) -> dict[str, Any]:
    """A real tokenizer's ids are in no order, so there the layout goes by each token's kind: number, = or other."""
    if isinstance(numerals, NumeralFormat):
        return {"alphabet": asdict(alphabet_of(numerals))}
    kinds = "".join("0" if digits_of(token) else "1" if "=" in token else "2" for token in numerals.vocabulary)
    return {"alphabet": asdict(Alphabet(1, 1, -1, -1, False)), "token_kinds": kinds}


def alphabet_of(numerals: NumeralFormat) -> Alphabet:
    end, within = map(numerals.id_of, (END_OF_STEP, WITHIN_STEP)) if numerals.scratchpad else (-1, -1)
    return Alphabet(numerals.numeric_ids, numerals.id_of("="), end, within, numerals.reverse_operands)
