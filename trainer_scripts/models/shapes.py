"""A model's architecture, with a run's changes to its shape. No weights are loaded."""

from typing import Any

from transformers import GPT2Config, GPTNeoXConfig, PreTrainedConfig
from transformers.activations import ACT2CLS

from numeral_arith.errors import InputError, unknown
from numeral_arith.trainer_scripts.models.families import FAMILIES
from numeral_arith.trainer_scripts.models.loading import load_config, loading
from numeral_arith.trainer_scripts.models.own_models import class_of
from numeral_arith.trainer_scripts.settings.groups import BUILT_IN_MODELS, SHAPE, ModelSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part

# Room for two 18-digit operands and the longest answer that decoding allows them.
USUAL_POSITIONS = 80
_OTHER_NAMES = {
    "intermediate_size": ("ffn_dim", "n_inner", "ffn_hidden_size"),
    "hidden_act": ("hidden_activation", "activation_function", "activation"),
    "max_position_embeddings": ("max_seq_len",),
    "initializer_range": ("init_std",),
}


def model_config(settings: ModelSettings, part: Part | None = None) -> PreTrainedConfig:
    name = settings.model_name_or_path
    if part and settings.own_class:
        with part.blamed():
            whole = _of_class(class_of(part).config_class)
    else:
        with loading(name):
            whole = _built_in(name) if name in BUILT_IN_MODELS else load_config(name)
    config = whole.get_text_config()
    if settings.hidden_act not in (None, *ACT2CLS):
        raise unknown("hidden_act", str(settings.hidden_act), ACT2CLS)
    asked = {key: value for key in (*SHAPE, "initializer_range") if (value := getattr(settings, key)) is not None}
    for key in asked:
        if config_name(config, key) is None:
            raise InputError(f"a {config.model_type} model has no {key}; change its config.json instead")
    changes = asked | _following(config, settings)
    config.update({own: value for key, value in changes.items() if (own := config_name(config, key))})
    with loading(name):
        config.validate()
    return whole


def config_name(config: PreTrainedConfig, key: str) -> str | None:
    """What a config calls one of our settings, if it has it."""
    if (family := FAMILIES.get(config.model_type)) and key in family.config_names:
        return family.config_names[key]
    return next((name for name in (key, *_OTHER_NAMES.get(key, ())) if hasattr(config, name)), None)


def in_family_of(name: str, config: PreTrainedConfig) -> PreTrainedConfig:
    """`config` if it is of that built-in model's family, and otherwise that model in its shape."""
    other = _built_in(name)
    if config.model_type == other.model_type:
        return config
    if config.model_type not in ("gpt_neox", "gpt2"):
        raise InputError(f"--positions needs a built-in, GPT-NeoX or GPT-2 model, and not a {config.model_type} one")
    shape = {key: getattr(config, str(config_name(config, key))) for key in (*SHAPE, "initializer_range")}
    # GPT-2 may leave its MLP's width unsaid.
    shape["intermediate_size"] = shape["intermediate_size"] or 4 * config.hidden_size
    other.update({config_name(other, key): value for key, value in shape.items()})
    return other


def _following(config: PreTrainedConfig, settings: ModelSettings) -> dict[str, Any]:
    """The sizes that must change with those that were asked for."""
    changes: dict[str, Any] = {}
    if layers := settings.num_hidden_layers:
        # A list with an entry for each block keeps its pattern.
        lists = {name: own for name, own in vars(config).items() if isinstance(own, list) and "layer" in name}
        changes |= {
            name: (own * layers)[:layers] for name, own in lists.items() if len(own) == config.num_hidden_layers
        }
        if "attention_layers" in changes:
            changes["attention_types"] = [[changes["attention_layers"], 1]]
    if not (settings.hidden_size or settings.num_attention_heads):
        return changes
    heads = settings.num_attention_heads or getattr(config, "num_attention_heads", 1)
    head_size = (settings.hidden_size or config.hidden_size) // heads
    if getattr(config, "rope_parameters", None) or getattr(config, "rotary_dim", None):
        # Rotary positions turn pairs of coordinates.
        head_size -= head_size % 2
    if head_size < 1:
        raise InputError(f"{heads} heads need a hidden_size of at least {2 * heads}")
    width = heads * head_size
    sizes = {"head_dim": head_size, "num_key_value_heads": heads, "rotary_dim": head_size}
    sizes |= dict.fromkeys(("word_embed_proj_dim", "attention_hidden_size"), width)
    changes |= {name: size for name, size in sizes.items() if vars(config).get(name)}
    return changes | {"hidden_size": width, "intermediate_size": settings.intermediate_size or 4 * width}


def _of_class(kind: type[PreTrainedConfig]) -> PreTrainedConfig:
    """One that derives from a built-in model's has that model's shape, wherever it states no default of its own."""
    for config in map(_built_in, BUILT_IN_MODELS):
        if issubclass(kind, type(config)):
            stock = type(config)().to_dict()
            own = {key: value for key, value in kind().to_dict().items() if value != stock.get(key)}
            return kind(**{key: value for key, value in (config.to_dict() | own).items() if key != "model_type"})
    return kind()


def _built_in(name: str) -> PreTrainedConfig:
    shared = {"bos_token_id": None, "eos_token_id": None, "tie_word_embeddings": False}
    if name == "tiny-gpt2":
        no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
        shape = {"n_layer": 3, "n_head": 3, "n_embd": 96, "n_positions": USUAL_POSITIONS}
        return GPT2Config(**shape, activation_function="gelu", initializer_range=0.06, **no_dropout, **shared)
    return GPTNeoXConfig(
        num_hidden_layers=3,
        num_attention_heads=4,
        hidden_size=64,
        intermediate_size=256,
        use_parallel_residual=False,
        # The default, a quarter of each head at theta 10,000, leaves so small a model little sense of position.
        rope_parameters={"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 1.0},
        initializer_range=0.05,
        max_position_embeddings=USUAL_POSITIONS,
        **shared,
    )
