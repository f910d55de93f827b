"""Real TRL and lm-evaluation-harness on the exports. Only `make install` has them, so they are imported late."""

import json
import re
import shutil

import pytest
import torch
from datasets import load_dataset
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from numeral_arith import build, reward, score
from tests.helpers import python

pytestmark = pytest.mark.slow

CONFIG = "base10_mod_2p4_d1"
# Like most, it does not mark the assistant's tokens.
TEMPLATE = (
    "{% for message in messages %}[{{ message.role }}]{{ message.content }}<eos>{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
ON_A_CPU = {"use_cpu": True, "bf16": False, "report_to": [], "save_strategy": "no", "logging_steps": 1, "max_steps": 1}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A token is a character. Whatever it is asked, it writes 0, 1, 2 or its EOS, each as likely as chance has it."""
    folder = tmp_path_factory.mktemp("model")
    tokens = ["<eos>", *"012\n", *(chr(code) for code in range(32, 127) if chr(code) not in "012")]
    inner = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, " "))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated"), decoders.Fuse()
    PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<eos>", chat_template=TEMPLATE).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"n_layer": 1, "n_head": 2, "n_embd": 16, "tie_word_embeddings": False}
    made = GPT2LMHeadModel(GPT2Config(vocab_size=len(tokens), bos_token_id=0, eos_token_id=0, **shape))
    with torch.no_grad():
        made.transformer.ln_f.weight[0], made.transformer.ln_f.bias[0] = 0, 1
        made.lm_head.weight[1:4, 0], made.lm_head.weight[0, 0] = 20, 19.5
    made.save_pretrained(folder)
    return str(folder)


def exported(format):
    return load_dataset(str(build([CONFIG], format=format) / CONFIG), split="train")


def text_of(turn):
    return turn if isinstance(turn, str) else turn[0]["content"]


@pytest.mark.parametrize("format", ["messages", "prompt_completion"])
def test_sft_reads_the_question_and_learns_the_reply_alone(model, format):
    from trl import SFTConfig, SFTTrainer

    rows = exported(format)
    trainer = SFTTrainer(model, SFTConfig("sft", per_device_train_batch_size=16, **ON_A_CPU), train_dataset=rows)
    batch, decode = next(iter(trainer.get_train_dataloader())), trainer.processing_class.decode
    seen = [
        (decode(ids[(labels == -100) & mask.bool()]), decode(labels[labels != -100]))
        for ids, labels, mask in zip(batch["input_ids"], batch["labels"], batch["attention_mask"], strict=True)
    ]
    context = "[user]{}<eos>[assistant]" if format == "messages" else "{}"
    wanted = [(context.format(text_of(row["prompt"])), f"{text_of(row['completion'])}<eos>") for row in rows]
    assert sorted(seen) == sorted(wanted)
    assert trainer.train().training_loss > 0


@pytest.mark.parametrize("format", ["messages", "prompt_completion"])
def test_a_step_of_grpo_rewards_the_right_replies(model, format):
    from trl import GRPOConfig, GRPOTrainer

    def plainly_right(completions, a, b, **_):
        return [float(text_of(own) == str(int(x) % int(y))) for own, x, y in zip(completions, a, b, strict=True)]

    sizes = {"per_device_train_batch_size": 64, "num_generations": 4, "max_completion_length": 1}
    settings = GRPOConfig("grpo", reward_weights=[1, 0], learning_rate=0.01, **sizes, **ON_A_CPU)
    trainer = GRPOTrainer(model, [reward, plainly_right], settings, train_dataset=exported(format))
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()
    logged = trainer.state.log_history[0]
    assert 0 < logged["rewards/reward/mean"] == logged["rewards/plainly_right/mean"] < 1
    assert logged["grad_norm"] > 0 and not trainer.model.lm_head.weight.equal(before)


def test_the_harness_s_command_runs_a_moved_export_and_score_agrees(model, tmp_path):
    shutil.move(build([CONFIG], format="lm_eval"), tmp_path / "moved here")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    python(
        *("-m", "lm_eval", "--include_path", tmp_path / "moved here", "--tasks", f"numeral_arith_{CONFIG}"),
        *("--model_args", f"pretrained={model}", "--device", "cpu", "--batch_size", 8, "--apply_chat_template"),
        *("--gen_kwargs", "max_gen_toks=1", "--log_samples", "--output_path", "logs"),
        cwd=elsewhere,
        HF_HUB_OFFLINE="1",
    )
    (log,), (results,) = (elsewhere.glob(f"logs/*/{kind}_*") for kind in ("samples", "results"))
    theirs, ours = json.loads(results.read_text())["results"][f"numeral_arith_{CONFIG}"], score(log)
    assert 0 < theirs["exact_match,score"] == pytest.approx(ours["exact_match_accuracy"])
    assert ours["rows"] == 40 and ours["exact_match_accuracy"] < 1 and ours["marks"]["disagreements"] == 0


@pytest.mark.parametrize("is_chat", [False, True], ids=["text", "chat"])
def test_the_harness_takes_examples_from_train_and_passes_over_a_reply_s_form(model, is_chat):
    from lm_eval import simple_evaluate
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks import TaskManager

    forms = ["{answer}", "  {answer} ", "\n{a} % {b} = {answer}.", "{a} % {b} = {answer}1", "{a} % {b}"]

    class Scripted(HFLM):
        def generate_until(self, requests, **_):
            return [forms[request.doc_id % 5].format(**request.doc) for request in requests]

    folder, name = build([CONFIG], format="lm_eval"), f"numeral_arith_{CONFIG}_extrapolation"
    found = simple_evaluate(
        Scripted(model, device="cpu"),
        tasks=[name],
        task_manager=TaskManager(include_path=folder, include_defaults=False),
        num_fewshot=3,
        limit=50,
        apply_chat_template=is_chat,
        fewshot_as_multiturn=is_chat,
    )
    samples = found["samples"][name]
    assert [sample["exact_match"] for sample in samples] == [1, 1, 1, 0, 0] * 10
    assert score(samples)["exact_match_accuracy"] == pytest.approx(found["results"][name]["exact_match,score"])
    turn = "[user]{prompt}<eos>[assistant]{answer}<eos>" if is_chat else "{prompt} {answer}\n\n"
    lines = (folder / CONFIG / "train.jsonl").read_text().splitlines()
    example = "|".join(re.escape(turn.format(**json.loads(line))) for line in lines)
    for sample in samples:
        asked = ("[user]{}<eos>[assistant]" if is_chat else "{}").format(sample["doc"]["prompt"])
        assert re.fullmatch(f"(?:{example}){{3}}{re.escape(asked)}", sample["arguments"][0][0])
