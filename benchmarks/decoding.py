"""Problems a second in evaluation and in `predict`, against `generate` on sorted prompts at its best batch size.

Both start from the true answer as a guess, which helps only where the model is right. Answers are compared too.
"""

from collections.abc import Iterator

import pyarrow as pa
import torch
from transformers import AutoTokenizer

import numeral_arith
from benchmarks.harness import WORK, Row, Side, isolated, rates
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.metrics.summary import summarize
from numeral_arith.trainer_scripts.inference.decoding import SPARE_TOKENS
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel

# The demo model's architecture, trained until it is good at addition, or has only learnt how long a product is.
MODELS = {
    "right": {"dataset_config": "base10_add_2p17_d5", "max_steps": 2500},
    "wrong": {"dataset_config": "base10_mul_2p13", "max_steps": 200},
}
ROWS = 22_850
BATCH_SIZES = (256, 1024)


def prepare(name: str) -> Side:
    results = numeral_arith.train(**MODELS[name], max_eval_samples=100, output_dir=WORK / name)
    return Side([results["train"]["rows"] / results["train"]["seconds"]])


def evaluate(name: str, repeats: int) -> Side:
    saved = SavedModel.open(WORK / name)
    problems = saved.corpus.problems("test", ROWS)

    def work() -> tuple[list[str | None], float]:
        table = saved.table(problems)
        return table["prediction"].to_pylist(), summarize(table)["exact_match_accuracy"]

    return rates(work, len(problems), repeats)


def predict(name: str, repeats: int) -> Side:
    """From text to text, loading the model each time."""
    corpus = SavedModel.open(WORK / name).corpus
    prompts = corpus.task.prompts(corpus.problems("test", ROWS))
    return rates(lambda: numeral_arith.predict(WORK / name, prompts), len(prompts), repeats)


def generate(name: str, repeats: int) -> Side:
    saved, tokenizer = SavedModel.open(WORK / name), AutoTokenizer.from_pretrained(WORK / name)
    table = pa.concat_tables(tables(saved.corpus, saved.corpus.problems("test", ROWS)))
    prompts, answers = table["prompt"].to_pylist(), table["answer"].to_pylist()

    @torch.inference_mode()
    def work(batch_size: int, rows: int) -> list[str | None]:
        predictions: list[str | None] = [None] * rows
        by_length = sorted(range(rows), key=lambda row: (len(prompts[row]), prompts[row]))
        for start in range(0, rows, batch_size):
            batch = by_length[start : start + batch_size]
            texts = [prompts[row] for row in batch]
            inputs = tokenizer(texts, padding=True, return_tensors="pt").to(saved.model.device)
            width = inputs["input_ids"].shape[1]
            outputs = saved.model.generate(**inputs, max_new_tokens=width + SPARE_TOKENS)[:, width:]
            for row, output in zip(batch, tokenizer.batch_decode(outputs), strict=True):
                text, stopped, _ = output.partition(tokenizer.eos_token)
                in_time = stopped and len(text) < len(prompts[row]) + SPARE_TOKENS
                if in_time and text.removeprefix("-").isdecimal():
                    predictions[row] = str(int(text))
        numeral_arith.score_predictions(predictions, answers[:rows])
        return predictions

    best = max(BATCH_SIZES, key=lambda size: rates(lambda: work(size, len(prompts)), 1, 1).rate)
    return rates(lambda: work(best, len(prompts)), len(prompts), repeats, f"batches of {best}")


def closest_call(name: str, row: int) -> float:
    """The smallest gap between the two top logits while `generate` answers a row. A tie can fall either way."""
    saved = SavedModel.open(WORK / name)
    rows = saved.corpus.encode(saved.corpus.problems("test", ROWS)[row : row + 1])
    prompt = torch.from_numpy(rows.ids[rows.is_prompt][None]).long().to(saved.model.device)
    logits = saved.model.generate(prompt, output_logits=True, return_dict_in_generate=True).logits
    return float(-torch.cat(logits).topk(2).values.diff().max())


def run(repeats: int) -> Iterator[Row]:
    for name in MODELS:
        isolated(prepare, name)
        plain, scored, predicted = (isolated(side, name, repeats) for side in (generate, evaluate, predict))
        predictions, accuracy = scored.output
        for work, tuned, answers in (("Evaluate", scored, predictions), ("`predict`", predicted, predicted.output)):
            differing = [row for row, answer in enumerate(answers) if answer != plain.output[row]]
            tuned.note = f"differing answers: {len(differing)}"
            if differing:
                tuned.note += f", at logit gaps up to {max(closest_call(name, row) for row in differing):.0e}"
            yield Row(f"{work}, {accuracy:.1%} right", "problems/s", tuned, "`generate`, sorted", plain)
