import csv
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, LlamaConfig, TrainerCallback

from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.models.shapes import model_config
from numeral_arith.trainer_scripts.settings.groups import ModelSettings
from numeral_arith.trainer_scripts.settings.sources import resolve

ROOT = Path(__file__).parent.parent
# A run that takes about a second.
QUICK = {
    "dataset_config": "base10_add_2p7_d2",
    "num_hidden_layers": 2,
    "hidden_size": 24,
    "max_steps": 6,
    "per_device_train_batch_size": 16,
    "max_eval_samples": 20,
}
FAMILIES = ("tiny-neox", "parallel-neox", "tiny-gpt2", "llama")
OTHER_FAMILIES = ("qwen2", "gemma2", "phi", "opt", "gptj", "mamba")


def partly_slow(cases, *, quick):
    """Cases for `parametrize`. All but those at the indices `quick` run with the slow tests, and on the floors."""
    slow = pytest.mark.slow(floors=True)
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=() if index in quick else slow)
        for index, case in enumerate(cases)
    ]


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


def python(*arguments, cwd, code=0, **environment):
    """Run a fresh interpreter, which must end with this exit code, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr[-3000:]
    return done.stdout


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def problems_of(*pairs):
    return Problems.of(pairs, 2)


def pairs_of(problems):
    return list(zip(problems.a.tolist(), problems.b.tolist(), strict=True))


def model_source(family, folder):
    """What to give --model_name_or_path for a family that is not built in."""
    if family == "llama":
        shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
        LlamaConfig(num_hidden_layers=2, max_position_embeddings=80, **shape).save_pretrained(folder / family)
    elif family == "parallel-neox":
        config = random_model("tiny-neox", "base10_add_2p5", folder).config
        config.use_parallel_residual = True
        config.save_pretrained(folder / family)
    elif family in OTHER_FAMILIES:
        config = AutoConfig.for_model(family)
        config.update({name: 0.0 for name in ("dropout", "resid_pdrop") if hasattr(config, name)})
        config.save_pretrained(folder / family)
        heads = {} if family == "mamba" else {"num_attention_heads": 2}
        model_config(ModelSettings(str(folder / family), num_hidden_layers=2, hidden_size=16, **heads)).save_pretrained(
            folder / family
        )
    else:
        return family
    return str(folder / family)


def random_model(family, corpus, folder, positions=0, scheme=None, **settings):
    corpus = corpus_for(corpus) if isinstance(corpus, str) else corpus
    settings = {
        "model_name_or_path": model_source(family, folder),
        "init": "scratch",
        "initializer_range": 0.2,
        "positions": scheme,
    } | settings
    torch.manual_seed(0)
    return build_model(resolve(settings).model, corpus.numerals, positions)[0]


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def snapshot(folder):
    """Every file's content and modification time."""
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}


class KeepGradients(TrainerCallback):
    def on_pre_optimizer_step(self, *_, model, **__):
        self.gradients = {name: parameter.grad.clone() for name, parameter in model.named_parameters()}


def plain_loss(model, rows):
    """Transformers' own loss on a padded batch, with every logit."""
    ids = torch.from_numpy(rows.ids).long()
    labels = ids.masked_fill(torch.from_numpy(rows.is_prompt) | (ids < 0), -100)
    return model(input_ids=ids.clamp(min=0), attention_mask=ids >= 0, labels=labels).loss


def bpe_file(path, digits="0123456789", merges=(("1", "2"), ("12", "3"), ("0", "0"), ("=", "-"), ("a", "b"))):
    """A small irregular tokenizer. Like GPT-2's, it joins `=-` and has no token for unknown text."""
    tokens = [*digits, *"+-*=ab ", *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: id_ for id_, token in enumerate(tokens)}, list(merges)))
    path.parent.mkdir(exist_ok=True)
    tokenizer.save(str(path))
    return path


def generated(folder, prompt, **options):
    """What stock Transformers writes after a prompt."""
    model, tokenizer = (kind.from_pretrained(folder) for kind in (AutoModelForCausalLM, AutoTokenizer))
    inputs = tokenizer(prompt, return_tensors="pt")
    return tokenizer.decode(model.generate(**inputs, **options)[0, inputs["input_ids"].shape[1] :])
