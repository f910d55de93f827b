"""A user's position scheme, model class, loss and callback, through every command. The parts are the guide's."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.numerals.rows import ANSWER, STEP
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, fingerprint, identity
from numeral_arith.trainer_scripts.settings.own_parts import load_parts, model_part
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.whole_run import run
from tests.helpers import QUICK, ROOT, bpe_file, flags, free_port, plain_loss, python, weights
from tests.trainer_scripts.training.test_ranks import LAUNCH, SCRIPT, SMOOTH, assert_follows_one_process, halved

GUIDE = (ROOT / "docs/own-methods.md").read_text()
FILES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL))
ALIBI, LOOPED = {"positions": "alibi.py:Alibi"}, {"model_name_or_path": "looped.py:Looped"}
IMPORTS = """import torch
from torch import nn
from transformers import GPT2LMHeadModel, GPTNeoXConfig, GPTNeoXForCausalLM, TrainerCallback
"""


@pytest.fixture(autouse=True)
def guide_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def mine(text):
    Path("mine.py").write_text(IMPORTS + text)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def train(folder="run", **settings):
    return numeral_arith.train(**QUICK | settings, output_dir=folder)


def built(**values):
    settings = resolve({"scale": 5}, values)
    corpus = settings.corpus()
    torch.manual_seed(0)
    model = build_model(settings.model, corpus.numerals, part=model_part(load_parts(settings)))[0]
    return model, corpus, corpus.encode(corpus.problems("train"))


def test_each_example_is_short():
    assert list(FILES) == ["alibi.py", "looped.py", "extras.py"]
    assert all(len(text.splitlines()) < 30 for text in FILES.values())


def test_alibi_is_the_attention_of_a_model_whose_scores_are_otherwise_zero():
    train(**ALIBI)
    model = numeral_arith.load_model("run", trust_code=True)
    model.set_attn_implementation("eager")
    for parameter in model.gpt_neox.layers[0].attention.query_key_value.parameters():
        parameter.data.zero_()
    found = model(torch.tensor([[1, 2, 10, 3, 13]]), output_attentions=True).attentions[0][0]
    distances = torch.arange(5)[:, None] - torch.arange(5)
    scores = -torch.tensor([1 / 4, 1 / 16, 1 / 64, 1 / 256])[:, None, None] * distances
    torch.testing.assert_close(found, scores.masked_fill(distances < 0, -torch.inf).softmax(dim=2))


@pytest.mark.parametrize(
    "values",
    [
        {"task": "sub", "base": 100, "reverse": True},
        {"task": "mul", "longest": 3, "scratchpad": True, "reverse": True, "reverse_operands": True},
        {"task": "gcd", "radix": 3, "longest": 2},
        {"task": "adddecimal", "longest": 3},
        {"digit_rule": "right3"},
        {"task": "sub", "tokenizer_name": "bpe/tokenizer.json"},
    ],
    ids=str,
)
def test_a_scheme_gets_the_roles_and_places_of_any_format(values):
    bpe_file(Path("bpe/tokenizer.json"))
    model, corpus, rows = built(**ALIBI, **values)
    ids = torch.from_numpy(rows.ids.clip(0)).long()
    layout, (roles, places) = model.layout(ids, torch.zeros_like(ids, dtype=torch.bool)), corpus.numerals.layout(rows)
    assert np.array_equal(layout.role.numpy()[rows.ids >= 0], np.where(roles == STEP, ANSWER, roles)[rows.ids >= 0])
    known = rows.ids >= 0 if corpus.numerals.reverse else rows.is_prompt
    assert np.array_equal(layout.place.numpy()[known], places[known])
    assert train(**ALIBI, **values, dataset_config="base10_add_2p5_d3", max_steps=1)["train"]["steps"] == 1


def test_a_scheme_keeps_the_weights_that_it_starts_with():
    mine("""
class Places(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.table = nn.Embedding(20, config.hidden_size)
        nn.init.zeros_(self.table.weight)
    def embeddings(self, layout):
        return self.table(layout.place + 1)
""")
    assert not built(positions="mine.py:Places")[0].scheme.own.table.weight.any()
    train(positions="mine.py:Places")
    assert weights("run")["scheme.own.table.weight"].any(dim=1).tolist() == [True] * 4 + [False] * 16


def test_the_looped_model_loops_in_training_decoding_flops_and_dissection():
    model, _, rows = built(**LOOPED, dataset_config="base10_add_2p4_d2", scale=4, num_hidden_layers=2, hidden_size=24)
    ids = torch.from_numpy(rows.ids).long()
    logits = model(ids[:, :-1].clamp(min=0)).logits[rows.is_answer[:, 1:]]
    first = {"dataset_config": "base10_add_2p4_d2", "max_steps": 1, "seed": 0}
    looped, stock = train(**LOOPED | first), train("stock", **first)
    expected = torch.nn.functional.cross_entropy(logits, ids[rows.is_answer]).item()
    assert RunFolder(Path("run")).log()[0]["loss"] == pytest.approx(expected, rel=1e-4)
    head = weights("stock")["embed_out.weight"].numel()
    assert looped["multiplying_parameters"] - head == 3 * (stock["multiplying_parameters"] - head)

    train("longer", **LOOPED, max_steps=30)
    model, tokens = numeral_arith.load_model("longer", trust_code=True), [4, 7, 10, 3, 8, 13]
    written = model.generate(torch.tensor([tokens]), max_new_tokens=4)[0].tolist()
    assert model(torch.tensor([written[:-1]])).logits[0, 5:].argmax(dim=1).tolist() == written[6:]
    assert numeral_arith.predict("longer", "47+38", trust_code=True) == ["".join(map(str, written[6:-1]))]
    inside = numeral_arith.dissect("longer", ["47+38"], max_eval_samples=20, trust_code=True)
    for maps in inside.attention.values():
        assert maps.shape[:2] == (2, 4) and np.allclose(maps.sum(axis=3), 1, atol=1e-4) and not np.triu(maps, 1).any()


def test_a_class_may_have_its_own_config_and_tensors_or_another_family():
    mine("""
class Config(GPTNeoXConfig):
    gain: float = 3.0
class Gained(GPTNeoXForCausalLM):
    config_class = Config
    def __init__(self, config):
        super().__init__(config)
        self.gain = torch.tensor(config.gain)
        self.lm_head.register_forward_hook(lambda _, __, logits: logits * self.gain)
class Second(GPT2LMHeadModel):
    pass
""")
    scores = train(model_name_or_path="mine.py:Gained")["metrics"]["test"]
    assert numeral_arith.evaluate("run", max_eval_samples=20, trust_code=True).items() >= scores.items()
    assert numeral_arith.load_model("run", trust_code=True).gain == 3
    train("second", model_name_or_path="mine.py:Second", number_embedding="fourier", loss="extras.py:z_loss")
    assert numeral_arith.load_model("second", trust_code=True).config.n_layer == 2


@pytest.mark.usefixtures("any_machine")
@pytest.mark.parametrize("options", [{}, {"shortcuts": False, "gradient_accumulation_steps": 3}], ids=str)
def test_losses_are_added_as_means_and_get_their_tokens_row_by_row(options):
    mine("""
def by_row(outputs, rows):
    assert outputs.targets.tolist() == rows.ids[rows.is_answer].tolist()
    lengths = outputs.tensor(rows.lengths[rows.is_answer.nonzero()[0]])
    return (outputs.states[-2][:, 0] * lengths).mean()
by_row.layers = [-2]
""")
    shape = {"dataset_config": "base10_add_2p4_d6", "scale": 4, "num_hidden_layers": 2, "hidden_size": 24}
    model, _, rows = built(**shape)
    output = model(torch.from_numpy(rows.ids[:, :-1].clip(0)).long(), output_hidden_states=True)
    writes, lengths = rows.is_answer[:, 1:], torch.from_numpy(rows.lengths)[:, None]
    expected = plain_loss(model, rows) + 0.1 * output.logits[writes].logsumexp(dim=1).square().mean()
    expected += (output.hidden_states[1][..., 0] * lengths)[writes].mean()
    train(**shape | options, loss=["extras.py:z_loss", "mine.py:by_row"], max_steps=1, seed=0)
    assert RunFolder(Path("run")).log()[0]["loss"] == pytest.approx(expected.item(), rel=1e-4)
    assert AutoModelForCausalLM.from_pretrained("run").config.model_type == "gpt_neox"


def test_the_callback_stops_a_run_that_does_not_learn():
    steps = train(callback="extras.py:StopWhenFlat", logging_steps=1, learning_rate=1e-9, max_steps=99)["train"][
        "steps"
    ]
    losses = [record["loss"] for record in RunFolder(Path("run")).log() if "loss" in record]
    assert len(losses) == steps == np.argmin(losses) + 6


def test_no_shortcut_passes_over_a_callbacks_hook():
    mine("""
class Mute(TrainerCallback):
    def on_train_begin(self, args, state, control, model, **_):
        model.gpt_neox.layers[0].mlp.register_forward_hook(lambda _, __, output: 0 * output)
""")
    scores = train(callback="mine.py:Mute")["metrics"]["test"]
    assert not weights("run")["gpt_neox.layers.0.mlp.dense_4h_to_h.bias"].any()
    assert numeral_arith.evaluate("run", max_eval_samples=20).items() >= scores.items()


@pytest.mark.parametrize("part", [ALIBI, LOOPED], ids=str)
def test_a_run_with_every_part_resumes_bit_for_bit(part):
    mine("""
import pathlib
SCALE = [1.0]
class Probe(nn.Module):
    layers = [0]
    def __init__(self, config, numerals):
        super().__init__()
        self.head, self.calls = nn.Linear(config.hidden_size, len(numerals.vocabulary)), 0
    def forward(self, outputs, rows):
        self.calls += 1
        logits = self.head(nn.functional.dropout(outputs.states[0]))
        return SCALE[0] * self.calls * nn.functional.cross_entropy(logits, outputs.targets)
class Anneal(TrainerCallback):
    def on_train_begin(self, args, state, control, **_):
        self.scale = 1.0
    def on_step_begin(self, args, state, control, **_):
        SCALE[0] = self.scale = self.scale / 2
        assert state.global_step < 4 or not pathlib.Path("break").exists(), "broken on purpose"
""")
    settings = part | {"loss": "mine.py:Probe", "callback": "mine.py:Anneal", "save_steps": 3}
    train("unbroken", **settings)
    Path("break").touch()
    with pytest.raises(InputError, match=r"mine.py:Anneal raised AssertionError in line 21: broken on purpose"):
        train(**settings)
    with pytest.raises(ValueError, match="numeral_arith_own"):
        AutoModelForCausalLM.from_pretrained("run/checkpoint-3")
    Path("break").unlink()
    train(**settings)
    torch.testing.assert_close(weights("run"), weights("unbroken"), rtol=0, atol=0)
    assert not any("loss" in name for name in weights("run"))


@pytest.mark.slow
def test_two_ranks_follow_one_process(tmp_path):
    values = SMOOTH | LOOPED | {"loss": "extras.py:z_loss", "callback": "extras.py:StopWhenFlat", "max_steps": 3}
    python(*LAUNCH, "--main_process_port", free_port(), SCRIPT, *halved(values), cwd=tmp_path)
    assert_follows_one_process(values, tmp_path)


def test_a_run_goes_by_its_sources_and_not_by_where_they_are():
    def name(reference="mine.py:first"):
        return fingerprint(identity(resolve({"loss": reference})))

    mine("def first(outputs, rows):\n    from helper import WEIGHT\nsecond = first\n")
    Path("helper.py").write_text("WEIGHT = 1")
    before, planned = name(), resolve(QUICK, {"loss": "mine.py:first", "output_dir": "run"})
    shutil.copytree(".", "moved")
    assert before == name("moved/mine.py:first") != name("mine.py:second")
    edit("helper.py", "1", "2")
    assert name() != before
    with pytest.raises(InputError, match="has changed since this run was planned"):
        run(planned)


def test_opening_imports_nothing_unasked_and_notices_an_edit(cli, caplog):
    edit("alibi.py", "import torch\n", "import torch\nopen('imported', 'w').close()\n")
    Path("tasks.py").write_text("def twice(a): return 2 * a")
    scores = train(**ALIBI, task="tasks.py:twice", dataset_config="base10_add_2p5_d3")["metrics"]["test"]
    Path("imported").unlink()
    for command in (["evaluate", "run"], ["predict", "run", "12"], ["dissect", "run"]):
        code, _, errors = cli(*command)
        assert code == 2 and "alibi.py:Alibi" in errors and "--trust_code" in errors and errors.count("\n") == 1
    with pytest.raises(InputError, match="--trust_code"):
        numeral_arith.load_model("run")
    with pytest.raises(InputError, match="never imports code; if you trust it, pass --trust_code"):
        train("child", model_name_or_path="run", num_hidden_layers=None, hidden_size=None)
    numeral_arith.report("run"), numeral_arith.publish("run", dry_run=True)
    assert not Path("imported").exists()
    assert cli("evaluate", "run", "--digits", 5, "--max_eval_samples", 3, "--trust_code")[0] == 0
    with pytest.raises(ValueError, match="numeral_arith_own"):
        AutoModelForCausalLM.from_pretrained("run")

    assert "has changed" not in caplog.text
    edit("tasks.py", "2 * a", "a + a")
    edit("alibi.py", "class Alibi", "# A comment.\nclass Alibi")
    assert numeral_arith.evaluate("run", max_eval_samples=20, trust_code=True).items() >= scores.items()
    assert "Alibi has changed since training" in caplog.text and "twice has changed since training" in caplog.text
    edit("alibi.py", "-self.slopes", "self.slopes")
    with pytest.raises(InputError, match="has changed since training, and does not give the logits"):
        numeral_arith.predict("run", "12", trust_code=True)


@pytest.mark.parametrize("part", [ALIBI, LOOPED], ids=str)
def test_a_published_run_has_no_path_and_its_card_works(part, tmp_path, monkeypatch, cli):
    train(**part, loss="extras.py:z_loss", callback="extras.py:StopWhenFlat")
    numeral_arith.publish("run", dry_run=True)
    (copy,) = (path.parent for path in tmp_path.rglob("results.json") if path.parent != tmp_path / "run")
    assert not [path for path in copy.rglob("*.*") if str(tmp_path).encode() in path.read_bytes()]
    card = (copy / "README.md").read_text()
    assert "`./extras.py` for `--loss`" in card and "--trust_code" in card
    monkeypatch.chdir(
        shutil.copytree(tmp_path, tmp_path / "elsewhere", ignore=lambda _, names: set(names) - set(FILES))
    )
    exec(re.sub('source = ".*"', f"source = {str(copy)!r}", re.search("```python\n(.*?)```", card, re.DOTALL)[1]), {})
    assert cli(*shlex.split(re.search("numeral-arith train.*", card)[0])[1:], "--output_dir", "again")[0] == 0
    torch.testing.assert_close(weights("again"), weights(copy), rtol=0, atol=0)


@pytest.mark.parametrize(
    "how", [{"jobs": 1}, *(pytest.param(own, marks=pytest.mark.slow) for own in ({"jobs": 2}, {"executor": "local"}))]
)
def test_a_sweep_has_parts_as_axes(how, study):
    grid = {"model_name_or_path": ["looped.py:Looped"], "loss": [None, "extras.py:z_loss"]}
    name = study(grid=grid, by_place=True)
    assert [row["state"] for row in numeral_arith.sweep(name, dry_run=True)] == ["new", "new"]
    rows = numeral_arith.sweep(name, callback="extras.py:StopWhenFlat", **how)
    first, second = (json.loads((folder / "training_log.json").read_text())[0] for folder in rows.table["folder"])
    assert second["loss"] > first["loss"] + 0.1 and "A0_generated" in rows[0]
    assert numeral_arith.report("runs/study").exists()


SCHEME = "class Part(nn.Module):\n    def __init__(self, config): super().__init__()\n    def "
MODEL = """class Part(GPTNeoXForCausalLM):
    def forward(self, input_ids, **_):
        out = super().forward(input_ids)
"""
CALLBACK = "class Part(TrainerCallback):\n    def "
FAULTS = [
    ("positions", "def Part(config): pass", "must be a subclass of torch.nn.Module"),
    ("positions", SCHEME + "bias(self): pass", "needs a method embeddings"),
    (
        "positions",
        SCHEME + "attention_bias(self, q, k): return 1.0 * (q.place - k.place)",
        "(rows, heads, queries, keys)",
    ),
    ("positions", SCHEME + "attention_bias(self, q, k): return (q.place > k.place)[:, None]", "not torch.bool"),
    ("positions", SCHEME + "embeddings(self, layout): return layout.plaice", "AttributeError in line 6"),
    (
        "positions",
        SCHEME + "embeddings(self, own): return own.ids.roll(-1, 1)[..., None] * torch.arange(24.)",
        "causal",
    ),
    ("model_name_or_path", "class Part(nn.Module): pass", "must be a subclass of a causal model"),
    ("model_name_or_path", MODEL + "        return out.logits", "must return an output with logits"),
    ("model_name_or_path", MODEL + "        out.logits = out.logits.mT; return out", "(rows, tokens, vocabulary)"),
    ("model_name_or_path", MODEL + "        out.logits = out.logits.flip(1); return out", "is not causal"),
    ("model_name_or_path", MODEL + "        out.logits = out.logits.exp().add_(1); return out", "inplace operation"),
    (
        "model_name_or_path",
        MODEL + "        out.logits = out.logits + vars(self).setdefault('noise', torch.randn(17)); return out",
        "is another model once it is saved",
    ),
    ("loss", "def Part(outputs): pass", "raised TypeError"),
    ("loss", "def Part(outputs, rows): return outputs.logits.sum(1)", "one number"),
    ("loss", "def Part(outputs, rows): return outputs.logits.detach().mean()", "has no gradient"),
    ("loss", "def Part(outputs, rows): return outputs.logits.log().mean()", "gives a loss of nan"),
    ("loss", "def Part(outputs, rows): raise SystemExit(0)", "raised SystemExit in line 4"),
    ("loss", "def Part(outputs, rows): pass\nPart.layers = [2]", "the model's are 0 to 1"),
    ("loss", "def part(outputs, rows): pass", "did you mean 'part'"),
    ("callback", "def Part(): pass", "must be a subclass of transformers.TrainerCallback"),
    ("callback", CALLBACK + "on_step_ended(self, *_, **__): pass", "did you mean 'on_step_end'"),
    ("callback", CALLBACK + "on_train_end(self, args, state, control): pass", "**kwargs) in on_train_end"),
]


@pytest.mark.parametrize(("setting", "text", "message"), FAULTS, ids=[own[2] for own in FAULTS])
def test_a_faulty_part_gets_one_line_before_anything_is_written(cli, setting, text, message):
    mine(text)
    code, _, errors = cli("train", *flags(QUICK), f"--{setting}", "mine.py:Part", "--output_dir", "run")
    assert code == 2 and errors.count("\n") == 1 and message in errors and "mine.py" in errors, errors
    assert not Path("run").exists()


def test_a_part_that_failed_before_any_checkpoint_can_be_mended_in_the_same_folder():
    mine(CALLBACK + "on_step_end(self, *_, **__): return 1")
    with pytest.raises(InputError, match="must return its control or None from on_step_end"):
        train(callback="mine.py:Part")
    edit("mine.py", "return 1", "pass")
    assert train(callback="mine.py:Part")["train"]["steps"] == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (ALIBI | LOOPED, "cannot be combined with your model class"),
        (LOOPED | {"init": "pretrained"}, "has no pretrained weights"),
        ({"loss": plain_loss}, "give loss as the text FILE.py:NAME"),
        ({"positions": "alibi.py"}, "FILE.py:NAME or MODULE:NAME"),
        ({"callback": "StopWhenFlat"}, "FILE.py:NAME or MODULE:NAME"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        resolve(settings)


def test_a_model_need_not_be_a_transformer():
    mine("""
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput
class Config(PreTrainedConfig):
    hidden_size: int = 8
class Recurrent(PreTrainedModel, GenerationMixin):
    config_class = Config
    def __init__(self, config):
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.cell = nn.GRU(config.hidden_size, config.hidden_size, batch_first=True)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size)
        self.post_init()
    def forward(self, input_ids, **_):
        return CausalLMOutput(logits=self.lm_head(self.cell(self.embed_tokens(input_ids))[0]))
""")
    settings = {"model_name_or_path": "mine.py:Recurrent", "num_hidden_layers": None}
    with pytest.raises(InputError, match="Recurrent has no ModuleList of blocks"):
        train(**settings)
    scores = train(**settings, use_muon=False)["metrics"]["test"]
    assert numeral_arith.evaluate("run", max_eval_samples=20, trust_code=True).items() >= scores.items()


def test_learning_curves_leave_out_the_rows_that_occur_in_training():
    def curves(folder, *rows):
        Path("validation.csv").write_text("\n".join(["a,b,answer", *rows]))
        train(
            folder,
            task="add",
            train_file="train.csv",
            validation_file="validation.csv",
            curve_steps=3,
            test_file="test.csv",
        )
        return [record["curves"] for record in RunFolder(Path(folder)).log() if "curves" in record]

    Path("train.csv").write_text("a,b,answer\n" + "".join(f"{a},1,{a + 1}\n" for a in range(10, 50)))
    Path("test.csv").write_text("a,b,answer\n7,8,15\n")
    assert curves("seen", "11,1,12", "55,4,59") == curves("unseen", "55,4,59") != []
