"""Evaluation logs as other programs write them, through the public `score`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datasets import Dataset

import numeral_arith
from numeral_arith import InputError
from numeral_arith.tables.json_files import zipfile


@pytest.fixture
def score(tmp_path, monkeypatch):
    """Score a CSV's text, or records as JSON Lines."""
    monkeypatch.chdir(tmp_path)

    def run(content, **options):
        return numeral_arith.score(written("answers.txt", content), **options)

    return run


def written(name, content):
    text = content if isinstance(content, str | bytes) else "\n".join(map(json.dumps, content))
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def counts(scores):
    return round(scores["exact_match_accuracy"] * scores["rows"]), scores["rows"]


def outcomes(scores):
    return {name: count for name, count in scores["outcomes"].items() if count}


def logged(number, truth, reply, mark=0.0, filter="strict-match"):
    """A sample of lm-evaluation-harness."""
    worked = f"Count them all.\n#### {truth}"
    doc = {"question": f"How many eggs are in crate {number}?", "answer": worked, "completion": worked}
    replies = {"resps": [reply if isinstance(reply, list) else [reply]], "filtered_resps": ["[invalid]"]}
    return {"doc_id": number, "doc": doc, "target": worked, **replies, "filter": filter, "exact_match": mark}


def chat(*texts):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}} for text in texts]}


def batched(name, text):
    return {"id": f"r-{name}", "custom_id": name, "response": {"status_code": 200, "body": chat(text)}, "error": None}


def test_a_harness_log_is_scored_on_the_models_own_text(score):
    log = [logged(0, 24, "#### 24", 1.0), logged(1, 36, "#### 63"), logged(2, 12, "eggs are oval")]
    scores = score(log)
    assert counts(scores) == (1, 3) and outcomes(scores) == {"right": 1, "wrong": 1, "no_number": 1}
    assert scores["marks"]["disagreements"] == 0 and not scores["notes"]
    assert counts(score(log[1:2])) == counts(score(json.dumps(log[1:2], indent=2))) == (0, 1)


@pytest.mark.parametrize("reply", [[["-2.5", "False"]], [[-2.5, True], [-1e-05, False]]], ids=["one", "choices"])
def test_a_harness_log_of_likelihoods_is_refused(score, reply):
    with pytest.raises(InputError, match="no generated answers"):
        score([logged(0, 24, reply), logged(1, 36, reply)])


def test_a_problem_logged_for_two_filters_counts_once_and_disputes_are_named(score):
    log = [
        logged(number, truth, "There are 24.", float(truth == 24 and name == "loose"), name)
        for name in ("strict", "loose")
        for number, truth in enumerate((24, 36))
    ]
    scores = score(log)
    assert counts(scores) == (1, 2) and "another filter" in scores["notes"][0] and "on row 1" in scores["notes"][1]
    assert score(log, where="filter=loose")["marks"]["disagreements"] == 0
    assert [counts(own) for own in score(log, group_by="filter")["groups"].values()] == [(1, 2), (1, 2)]


@pytest.mark.parametrize(
    "content",
    [
        "target,answer,said\n35,35,9\n",
        [{"doc": {"question": "12+23", "completion": "35"}, "target": "35", "said": "9"}] * 2,
        [{"problem": {"a": 12, "b": 23, "op": "+", "output": "35"}, "said": "9"}] * 2,
        [{"item": {"question": "12+23", "response": "35"}, "said": "9"}] * 2,
    ],
)
def test_no_prediction_is_picked_by_elimination_or_among_the_problems_fields(score, content):
    with pytest.raises(InputError, match="--prediction_column"):
        score(content)
    assert score(content, prediction_column="said")["exact_match_accuracy"] == 0


def test_a_name_that_datasets_use_for_the_truth_comes_last_and_is_doubted(score):
    assert counts(score("input,output,generation\n12+23,35,9\n")) == (0, 1)
    assert "check that it is the model's" in score("prompt,completion\n12+23=,35\n")["notes"][0]


def test_a_label_that_marks_rows_is_no_reference(score):
    text = "a,b,prediction,label\n10,5,15,1\n7,7,14,1\n2,2,5,0\n"
    assert counts(score(text, operation="add")) == (2, 3)
    assert counts(score(text.replace("label", "target"), operation="add")) == (2, 3)
    assert counts(score("pred,label,answer\n15,True,15\n5,False,4\n")) == (1, 2)
    assert counts(score("pred,label\n1,1\n1,0\n")) == (1, 2)
    for content in (text, "a,b,prediction,label\n10,5,15,3\n7,7,14,2\n", "pred,label\n15,1\n5,0\n"):
        with pytest.raises(InputError, match=r"'label' (marks rows|is no sum)"):
            score(content)


def test_ambiguous_rows_are_counted_shown_and_settled(cli):
    written("f.csv", 'a,b,op,reply\n8,9,+,17 is the sum of 8 and 9.\n1,5,+,"6, since 1 and 5 are added"\n2,2,+,5\n')
    _, out, error = cli("score", "f.csv")
    assert "Ambiguous" in error and "rows 2, 3" in error and "17 is the sum of 8 and 9." in out
    settled = json.loads(cli("score", "f.csv", "--answer_regex", r"^(\d+)", "--json")[1])
    assert outcomes(settled) == {"right": 2, "wrong": 1}
    assert "no regular expression" in cli("score", "f.csv", "--answer_regex", "(")[2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,op,pred\n1,2,add,3\n8,2,div,4\n", "row 3: op is 'div'.*--where op=add"),
        ("a,b,op,pred\n8,2,/,4\n", "row 2: op is '/'"),
        ("a,b,question,pred\n1,2,1 + 2,3\n8,2,8 / 2,4\n", "row 3: question"),
        ("a,b,question,pred\n1,2,1 + 2,3\n8,2,8 * 2,16\n", "row 3: question.*disagrees"),
        ([{"a": 1, "b": 2, "response": "3"}, {"a": 1, "b": 3, "output": "4"}], "row 2 has nothing in 'response'"),
        ("a,b,response,output\n1,2,3,\n1,3,,4\n", "row 3 has nothing in 'response'"),
    ],
)
def test_a_row_that_is_something_else_is_refused_by_name(score, content, cause):
    with pytest.raises(InputError, match=cause):
        score(content, operation="add")


@pytest.mark.parametrize(
    "content",
    [
        "model,a,b,response\nm,10,5,15\nm,2,2,5\nTotal,12,7,\n",
        "model,a,b,response\nm,10,5,15\nm,2,2,5\nGrand total:,12,7,19\n",
        "id,a,b,response\n1,10,5,15\n2,2,2,5\n,12,7,20\n",
        "a,b,response\n10,5,15\n2,2,5\nAverage,6,10\n",
        [{"a": 10, "b": 5, "pred": 15}, {"a": 2, "b": 2, "pred": 5}, {"accuracy": 0.5}],
    ],
)
def test_a_summary_row_is_named_and_left_out(score, content):
    scores = score(content, operation="add")
    assert counts(scores) == (1, 2) and scores["notes"][0].startswith("Left out as a total or summary: row")


def test_a_task_that_is_called_sum_is_no_summary(score):
    assert counts(score("task,pred,answer\nproduct,6,6\nsum,5,5\nsum,,7\n")) == (2, 3)


@pytest.mark.parametrize(
    "layout",
    [
        lambda texts: {"completions": [{"model_answer": text, "seconds": 1} for text in texts]},
        lambda texts: {"responses": texts},
        lambda texts: {"response": chat(*texts)},
        lambda texts: {"outputs": [{"text": text} for text in texts]},
        lambda texts: {"resps": [texts]},
    ],
)
def test_each_sample_is_a_row_and_problems_give_pass_at_k(score, layout):
    replies = {"3*4": ["12", "7", "7", "7"], "5*5": ["25"] * 4, "2*9": ["11"] * 4}
    scores = score([{"question": question} | layout(texts) for question, texts in replies.items()])
    assert counts(scores) == (5, 12) and scores["samples"]["problems"] == 3
    assert scores["samples"]["pass_at_k"] == pytest.approx({"1": 5 / 12, "2": 1 / 2, "4": 2 / 3})
    # Twelve independent rows would give 19 % to 68 %.
    assert scores["intervals"]["exact_match_accuracy"] == pytest.approx([0.091, 0.836], abs=1e-3)
    assert counts(score([{"question": "3*4"} | layout(replies["3*4"])])) == (1, 4)


def test_numbered_samples_in_rows_of_their_own(score):
    scores = score("problem_id,sample,pred,answer\np,0,1,12\nq,0,25,25\np,1,12,12\nq,1,25,25\n")
    assert scores["samples"]["pass_at_k"] == {"1": 0.75, "2": 1}
    assert score("sample_id,problem,pred\n0,1+1,2\n1,1+2,3\n2,1+1,2\n")["samples"] is None


def test_a_path_reaches_into_lists(score):
    rows = [{"terms": [6, 7], "op": "mul", "tries": [{"said": "42", "ok": "y"}, {"said": "13", "ok": "n"}]}] * 2
    operands = {"a_column": "terms.0", "b_column": "terms[1]"}
    assert counts(score(rows, prediction_column="tries.said", **operands)) == (2, 4)
    assert counts(score(rows, prediction_column="tries.1.said", **operands)) == (0, 2)
    assert counts(score(rows, prediction_column="tries.said", where="tries.ok=y", **operands)) == (2, 2)
    assert counts(score([{"operands": [6, 7], "op": name, "response": "42"} for name in ("mul", "add")])) == (1, 2)


@pytest.mark.parametrize(
    "layout",
    [
        lambda text: chat(text),
        lambda text: {"response": {"content": [{"type": "thinking", "text": "9"}, {"type": "text", "text": text}]}},
        lambda text: {"response": [{"type": "reasoning", "text": "9"}, {"type": "text", "text": text}]},
        lambda text: {
            "candidates": [{"content": {"parts": [{"text": "9", "thought": True}, {"text": "So "}, {"text": text}]}}]
        },
        lambda text: {"message": {"role": "assistant", "content": text, "thinking": "9"}},
        lambda text: {"messages": [{"role": "user", "content": "9"}, {"role": "assistant", "content": text}]},
        lambda text: {"output": [{"type": "reasoning"}, {"role": "assistant", "content": [{"text": text}]}]},
        lambda text: {
            "result": {"message": {"role": "assistant", "content": [{"type": "thinking", "text": "9"}, {"text": text}]}}
        },
    ],
)
def test_chat_replies_are_known_by_their_shape(score, layout):
    assert counts(score([{"answer": 35} | layout(text) for text in ("35", "53")])) == (1, 2)


def test_worded_problems_and_worked_references(score):
    assert counts(score("ask,reply\nWhat is 7 plus 8?,15\n6 times 6,63\n9+(-4)=,5\n", problem_column="ask")) == (2, 3)
    rows = [{"ground_truth": f"So 2 * 9 = 18\nA: {truth}", "prediction": "A: 18"} for truth in (18, 19)]
    assert counts(score(rows)) == (1, 2)


@pytest.mark.parametrize("operation", ["add", "sub", "mul"])
@pytest.mark.parametrize("field", ["prompt", "messages"])
def test_the_wording_of_probe_is_enough_to_score_from(score, operation, field):
    numeral_arith.probe(export="q.jsonl", operation=operation, longest=4, samples=1, shots=2, separator=",")
    rows = map(json.loads, Path("q.jsonl").read_text().splitlines())
    assert counts(score([{field: row[field], "prediction": row["reference"]} for row in rows])) == (48, 48)


def test_an_odd_row_comes_with_a_way_on(score):
    text = "kind,n,reference,prediction\nwhole,1,15,15\nwhole,2.0,8,9\ndecimal,3,1.125,1.125\n"
    with pytest.raises(InputError, match=r"row 4.*--where kind=whole"):
        score(text)
    for where in ("kind=whole", "Kind = WHOLE", ["n=1", "n=2"], "reference!=1.125", {"n": [1, 2]}):
        assert counts(score(text, where=where)) == (1, 2)
    for where, cause in (("kind=int", "kind has 'whole', 'decimal'"), ("knid=1", "did you mean 'kind'"), ("x", "=")):
        with pytest.raises(InputError, match=cause):
            score(text, where=where)


def test_replies_are_joined_to_their_problems(score):
    failed = {"custom_id": "z", "response": None, "error": {"message": "expired"}}
    replies = [batched("y", "13"), failed, batched("x", "15")]
    with pytest.raises(InputError, match="--problems"):
        score(replies)
    asked = {"x": "7 + 8", "y": "6 * 7", "z": "1 + 1", "w": "2 + 2"}
    requests = [
        {"custom_id": name, "body": {"messages": [{"role": "user", "content": f"What is {problem}?"}]}}
        for name, problem in asked.items()
    ]
    table = "id,problem,prediction\n" + "".join(f"{name},{problem},15\n" for name, problem in asked.items())
    for problems in (requests, table):
        scores = score(replies, problems=written("problems.txt", problems))
        assert counts(scores) == (1, 2)
        assert [note.split(": ")[0] for note in scores["notes"]] == [
            "Left out as a failed request",
            "Left out for lack of a reply, in problems.txt",
        ]
    for problems, cause in ((requests[:2], "custom_id 'z', which is not in"), (requests * 2, "'x' twice")):
        with pytest.raises(InputError, match=cause):
            score(replies, problems=written("problems.txt", problems))


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pd.read_csv),
        ("TSV", lambda name: pd.read_csv(name, sep="\t")),
        ("json", pd.read_json),
        ("parquet", pd.read_parquet),
        ("xlsx", pd.read_excel),
    ],
)
def test_questions_are_exported_as_their_name_says_and_join_again(score, suffix, read):
    numeral_arith.probe(export=f"q.{suffix}", longest=2, samples=1)
    questions = read(f"q.{suffix}")
    replies = [batched(row.custom_id, str(row.reference) * (row.scenario != "word")) for row in questions.itertuples()]
    groups = score(replies[::-1], problems=f"q.{suffix}", group_by="scenario")["groups"]
    assert {label: counts(own) for label, own in groups.items()} == {
        "direct": (4, 4),
        "word": (0, 4),
        "variant": (4, 4),
    }


@pytest.mark.parametrize("kind", [pd.DataFrame, Dataset.from_dict, pa.table])
def test_tables_in_memory(kind):
    columns = {"a": [2**60 + 1, 1, 3], "b": [1, 2, 4], "prediction": [str(2**60 + 2), "4", None]}
    assert counts(numeral_arith.score(kind(columns), operation="add")) == (1, 3)
    assert counts(numeral_arith.score(kind({"pred": [35, 3, None], "answer": [35, 3, 7]}))) == (2, 3)
    nested = {"answer": [35, 7], "response": [chat("35", "35"), chat("7", "8")]}
    assert counts(numeral_arith.score(kind(nested))) == (3, 4)
    with pytest.raises(InputError, match="has been rounded"):
        numeral_arith.score(kind({"pred": ["1"], "answer": np.float32([2**24 + 1])}))


def test_a_dataset_keeps_its_selection_and_a_frame_its_index():
    rows = {"model": ["x", "y", "y"], "pred": [1, 2, 3], "answer": [1, 2, 4]}
    assert counts(numeral_arith.score(Dataset.from_dict(rows).select([2]))) == (0, 1)
    assert counts(numeral_arith.score(pd.DataFrame(rows).set_index("model"), where={"model": "y"})) == (1, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_character_beyond_ascii_may_come_late(score, encoding):
    text = "pred,answer,note\n" + f"1,1,{'x' * 2000}\n" * 600 + "\u201365,-65,\n"
    assert counts(score(text.encode(encoding))) == (601, 601)


def test_references_that_the_problems_do_not_give_need_the_users_word(score):
    text = "prompt,answer,pred\n5*4=,6,6\n2*3=,6,1\n"
    with pytest.raises(InputError, match=r"row 2.*operands give \(20\).*--reference_column"):
        score(text)
    scores = score(text, reference_column="answer")
    assert counts(scores) == (1, 2) and scores["notes"][0].endswith("product of the operands: row 2")


def test_replies_to_other_questions_are_refused(score):
    for seed in (0, 1):
        numeral_arith.probe(export=f"{seed}.jsonl", longest=3, samples=2, seed=seed)
    rows = map(json.loads, Path("0.jsonl").read_text().splitlines())
    replies = [batched(row["custom_id"], row["reference"]) for row in rows]
    assert counts(score(replies, problems="0.jsonl")) == (54, 54)
    with pytest.raises(InputError, match=r"is not in 1\.jsonl"):
        score(replies, problems="1.jsonl")


@pytest.mark.parametrize(
    "layout",
    [
        lambda text, cut: {"choices": [{"text": text, "finish_reason": "length" if cut else "stop"}]},
        lambda text, cut: {"role": "assistant", "content": text, "stop_reason": "max_tokens" if cut else "end_turn"},
        lambda text, cut: {"response": text, "incomplete_details": {"reason": "max_output_tokens"} if cut else None},
        lambda text, cut: {"prediction": text, "cut_off": cut},
        lambda text, cut: {
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "MAX_TOKENS" if cut else "STOP"}],
            "judge": {"finish_reason": "length"},
        },
    ],
)
def test_a_cut_off_reply_is_neither_right_nor_wrong(score, layout):
    replies = [("350", False), ("305", False), ("35", True), ("350", True), ("350\nQ: 1 + 1\nA:", True)]
    scores = score([{"answer": 350} | layout(*reply) for reply in replies])
    assert outcomes(scores) == {"right": 2, "wrong": 1, "cut_off": 2} and counts(scores) == (2, 3)
    assert scores["notes"][0].endswith("rows 3, 4")


@pytest.mark.parametrize("reason", ["stop", "length"])
def test_replies_that_are_all_cut_off_have_no_score(cli, reason):
    written("f.csv", f"model,pred,answer,finish_reason\nx,1,12,length\ny,12,12,{reason}\n")
    assert cli("score", "f.csv", "--group-by", "model", "--output_dir", "page")[0] == 0
    groups = json.loads(Path("page/scores.json").read_text())["groups"]
    assert [own["exact_match_accuracy"] for own in groups.values()] == [None, 1 if reason == "stop" else None]


def test_two_models_are_not_pooled(cli, score):
    tries = [{"model": model, "text": text} for model, text in [("x", "42"), ("x", "42"), ("y", "1"), ("y", "1")]]
    rows = [{"question": "6*7", "completions": tries}] * 2
    assert score(rows, group_by="completions.model")["samples"]["pass_at_k"] == {"1": 0.5, "2": 0.5}
    assert score(rows, group_by="completions.model").tables["cells"]["exact_match_accuracy"].tolist() == [1, 0]
    out = cli("score", written("f.jsonl", rows), "--group-by", "completions.model")[1]
    assert [grid.splitlines()[2].split() for grid in out.split("Exact match in %")[1:]] == [["1", "100"], ["1", "0"]]
    numbered = "model,id,sample,pred,answer\nx,p,0,5,5\ny,p,0,6,5\nx,p,1,5,5\ny,p,1,6,5\n"
    assert score(numbered)["samples"]["pass_at_k"] == {"1": 0.5, "2": 0.5}


def inspected(number, text, reason="stop"):
    """A sample of Inspect AI."""
    content = [{"type": "reasoning", "reasoning": "9"}, {"type": "text", "text": text}]
    output = {"choices": [{"message": {"role": "assistant", "content": content}, "stop_reason": reason}]}
    return {"id": number, "epoch": 1, "input": f"What is {number} * 7?", "target": str(7 * number)} | {
        "output": output | {"completion": text},
        "scores": {"match": {"value": "C" if text == str(7 * number) else "I"}},
        "events": [{"event": "state", "changes": [{"op": "add"}]}],
    }


@pytest.mark.parametrize("form", ["json", "lines", zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_the_logs_of_inspect_ai(score, form):
    failed = inspected(5, "") | {"output": {"choices": []}, "error": {"message": "timeout", "traceback": "..."}}
    samples = [failed, inspected(6, "42"), inspected(7, "48"), inspected(8, "5", "max_tokens")]
    if form == "json":
        scores = score(json.dumps({"samples": samples, "reductions": [{"samples": [{"answer": "42"}]}]}, indent=1))
    elif form == "lines":
        scores = score(samples)
    else:
        with zipfile.ZipFile("log.eval", "w", form) as archive:
            archive.writestr("header.json", "{}")
            for sample in samples:
                archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        scores = numeral_arith.score("log.eval")
    assert outcomes(scores) == {"right": 1, "wrong": 1, "cut_off": 1}
    assert (scores["marks"]["rows"], scores["marks"]["disagreements"]) == (2, 0)


def test_a_logged_steps_op_is_no_operation(score):
    rows = [{"question": "6*7", "reply": text, "trace": [{"op": "add"}, {"op": "move"}]} for text in ("42", "13")]
    assert counts(score(rows)) == (1, 2)


def test_named_columns_or_a_sheet_pick_their_list(score):
    lists = {"asked": [{"n": 1}, {"n": 2}], "got": [{"said": 4, "is": 4}, {"said": 4, "is": 5}]}
    assert counts(score(json.dumps(lists), prediction_column="said", reference_column="is")) == (1, 2)
    models = json.dumps({name: {"rows": [{"pred": said, "answer": 4}]} for name, said in (("x", 4), ("y", 5))})
    with pytest.raises(InputError, match=r"'x\.rows', 'y\.rows'; choose with --sheet"):
        score(models)
    assert counts(score(models, sheet="y.rows")) == (0, 1)


def test_every_operand_counts(score):
    rows = [{"operands": own, "reply": said} for own, said in [([2, 3], 6), ([2, 3, 4], 24), ([2, 3, 4, 5], 6)]]
    assert counts(score(rows, operation="mul")) == (2, 3)
    with pytest.raises(InputError, match=r"row 2.*only add and mul"):
        score(rows, operation="sub")
    assert counts(score("num1,num2,num3,reply\n1,2,4,7\n1,2,,3\n2,2,5,9\n", operation="add")) == (3, 3)
    assert counts(score("a,b,c,reply\n1,2,3,3\n", operation="add")) == (1, 1)
    with pytest.raises(InputError, match="if it is a third"):
        score("a,b,c,reply\n1,2,4,7\n", operation="add")
