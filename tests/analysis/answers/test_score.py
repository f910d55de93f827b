import csv
import io
import json
import math
import random

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import numeral_arith
from numeral_arith import InputError, files
from numeral_arith.tables import blocks, json_files
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder

BIG = "99999999980000000001"
NAMES = ["A", "b", "Model Output", "Model"]
ROWS = [
    ["12", "23", 'So "12*23" is:\n276;', "caf\u00e9"],
    ["9999999999", "9999999999", BIG, "caf\u00e9"],
    ["9999999999", "9999999999", BIG[:-1] + "2", "other"],
    ["5", "7", "", "other"],
]
EXPECTED = numeral_arith.score_predictions([276, BIG, BIG[:-1] + "2", None], [276, BIG, BIG, 35])


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    path = tmp_path_factory.mktemp("answers") / "answers.txt"

    def score(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return numeral_arith.score(path, **options)

    return score


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
FILES = {
    "windows": b"sep=;\r\n" + delimited([NAMES, *ROWS], delimiter=";").encode("cp1252"),
    "joined": "\ufeff" + delimited([NAMES, *ROWS[:2]]) + "\ufeff" + delimited([NAMES, *ROWS[2:]]),
    "fenced": f"```csv\n{delimited([NAMES, *ROWS])}```\n",
    "json": json.dumps(RECORDS, indent=1).replace(f'"{BIG}"', BIG),
    "json-lines": "\n\n".join(json.dumps({name: value for name, value in row.items() if value}) for row in RECORDS),
    "json-wrapped": json.dumps({"date": "today", "results": RECORDS}),
    "json-deep": json.dumps({"steps": [{"name": "ask"}], "run": {"seed": 1, "log": {"rows": RECORDS}}}),
    "json-by-id": json.dumps({"run": {f"q{index}": record for index, record in enumerate(RECORDS)}}),
    "json-joined": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "json-columns": json.dumps(COLUMNS),
    "json-pandas": json.dumps({name: dict(enumerate(column)) for name, column in COLUMNS.items()}),
    "json-split": json.dumps({"columns": NAMES, "index": [0, 1, 2, 3], "data": ROWS}),
    "json-nested": json.dumps(
        [{"doc": {"a": a, "b": b}, "output": [[text]], "model": model} for a, b, text, model in ROWS]
    ),
    "parquet": parquet(**COLUMNS | {"A": list(map(int, COLUMNS["A"])), "b": list(map(float, COLUMNS["b"]))}),
    "xlsx": workbook(notes=[["Nothing here"]], run=[["Title"], [], NAMES, *([int(a), *rest] for a, *rest in ROWS)]),
}


@pytest.mark.parametrize("form", FILES)
def test_every_format_gives_the_same_scores(scored, form):
    scores = scored(FILES[form], operation="mul", group_by="model")
    assert {name: scores[name] for name in EXPECTED} == pytest.approx(EXPECTED)
    assert {label: own["exact_match_accuracy"] for label, own in scores["groups"].items()} == {
        "caf\u00e9": 1,
        "other": 0,
    }


@given(
    st.lists(
        st.tuples(st.integers(-(10**30), 10**30), st.integers(0, 2), st.text(' ,;\t"\r\n|\u00e9x', max_size=6)),
        min_size=1,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\r\n", "\n", "\r"]),
    st.sampled_from([[], [["Results, 2026"], []], [["Results", "", ""], ["", "", ""]]]),
)
def test_delimited_files_as_people_save_them(scored, rows, delimiter, encoding, ending, title):
    body = [row for truth, error, noise in rows for row in ([noise, f"{noise} {truth + error}", truth], ["", "", ""])]
    dialect = {"delimiter": delimiter, "lineterminator": ending, "quoting": csv.QUOTE_NONNUMERIC}
    scores = scored(delimited([*title, ["note", "PRED", "target"], *body], **dialect).encode(encoding))
    expected = numeral_arith.score_predictions([truth + error for truth, error, _ in rows], [row[0] for row in rows])
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@given(st.sampled_from(sorted(FILES)), st.integers(0, 6000), st.integers(0, 40), st.binary(max_size=8))
def test_a_damaged_file_is_scored_or_refused_but_never_crashes(scored, form, place, cut, patch):
    data = FILES[form] if isinstance(FILES[form], bytes) else FILES[form].encode()
    place %= len(data)
    try:
        assert scored(data[:place] + patch + data[place + cut :], operation="mul")["rows"] > 0
    except InputError as error:
        assert "answers.txt" in str(error)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\npred,answer\n1,1\n2,1E+20\n", r"row 5: answer is '1E\+20', which has been rounded"),
        (workbook(run=[["pred", "answer"], [1, 10**20]]), r"row 2: answer is '1.0*E\+20', which has been rounded"),
        (parquet(pred=["1"], answer=[2.0**60]), "has been rounded"),
        ("a,b,op,pred,answer\n123456789,987654321,*,1,121932631112635000\n", "not what its operands give"),
        ("pred,answer\n1,\n", "row 2: answer is ''"),
        ("pred,answer\n1,234,1234\n", "row 2 has 3 cells"),
        ('pred,answer\n"1,1\n2,2\n', "row 2 has a stray or unclosed quote"),
        ("a,b,pred\n1,2,3\n", "add --task"),
        ("a,b,answer\n1,2,3\n", "--prediction_column. Its columns: 'a', 'b', 'answer'"),
        ("pred,Pred,answer\n1,2,3\n", "could both be meant"),
        ("pred,answer\n", "no rows"),
        ("", "no rows"),
        ('{"pred": 1, "answer": 1}\n{"pred": 1,, }', "line 2 is not valid JSON"),
        ('[{"pred": 1, "answer": 1}', "not valid JSON"),
        ('[{"pred": 1, "answer": ["1", "one"]}]', "several values"),
        ('{"x":' * 40 + "1" + "}" * 40, "nested more than 32"),
        ("[" * 100_000, "nested more than 32"),
        (f"pred,answer\n{'x' * 1_000_001},1\n", "over 1,000,000 characters"),
        (json.dumps({"pred": "x" * 1_000_001, "answer": 1}), "over 1,000,000 characters"),
        (f"a,b,op,pred\n{'9' * 2001},1,+,1\n", "over 2,000 digits, the limit"),
        (workbook(one=[["pred", "answer"]], two=[["pred", "answer"]]), "choose one with --sheet"),
        (parquet(pred=[1], answer=[1])[:-9], "not a whole Parquet"),
    ],
    ids=lambda value: "" if len(value) > 60 or isinstance(value, bytes) else ascii(value)[1:25],
)
def test_what_cannot_be_trusted_is_refused_by_name(scored, content, cause):
    with pytest.raises(InputError, match=cause):
        scored(content)


def test_carries_places_and_intervals(scored):
    problems = [
        ("12+23", 35),
        ("95+7", 12),
        ("999+1", 1000),
        ("100-1", 99),
        ("3-20", -17),
        ("-5+-5", -10),
        ("19*9", 171),
    ]
    scores = scored(delimited([["question", "output"], *problems]))
    assert [(row["carries"], row["rows"], row["accuracy"]) for row in scores["carries"]] == [
        (0, 1, 1),
        (1, 2, 1),
        (2, 3, 2 / 3),
        (3, 1, 1),
    ]
    assert [(row["rows"], row["accuracy"]) for row in scores["places"]] == [(7, 1), (7, 6 / 7), (3, 2 / 3), (1, 1)]
    assert scores["intervals"]["exact_match_accuracy"] == pytest.approx([0.4869, 0.9743], abs=1e-4)
    # Six ones and two thirds have a standard error of 1/21.
    assert scores["intervals"]["normalized_edit_similarity"] == pytest.approx([20 / 21 - 1.96 / 21, 1], abs=1e-4)
    assert [row["output"] for row in scores["wrong_examples"]] == ["12"]


def test_patterns_need_the_trained_length_and_the_base(scored):
    text = "x,y,guess,gold\n8748392297087,2,8748392299089,8748392297089\n1,2,3,3\n"
    (rates,) = scored(text, trained_digits=10, base=1000)["patterns"]
    assert (rates["rows"], rates["misaligned"]) == (1, 1) and not scored(text)["patterns"]


@pytest.mark.slow(floors=True)
def test_batches_add_up_to_a_runs_own_scores(trained, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 8 * 37)
    scores, results = numeral_arith.score(trained / "predictions/test.parquet"), RunFolder(trained).results()
    for ours, stored in zip(
        [scores, *scores["cells"]], [results["metrics"]["test"], *results["cells"]["test"]], strict=True
    ):
        names = ours.keys() & stored.keys()
        assert names >= EXPECTED.keys()
        assert {name: ours[name] for name in names} == pytest.approx({name: stored[name] for name in names})


def test_a_runs_own_cut_off_output_is_no_answer_as_in_its_results(trained):
    table = pq.read_table(trained / "predictions/test.parquet").slice(0, 2).to_pydict()
    table |= {"prediction": [table["answer"][0], None], "cut_off": [False, True]}
    assert numeral_arith.score(pa.table(table))["exact_match_accuracy"] == 0.5


def test_the_command_says_which_columns_it_used_and_keeps_text_as_text(cli, tmp_path):
    (tmp_path / "f.csv").write_text("said,is,kind\n<script>2,1,=$\\bad{$<i>\n1,1,_b\n")
    named = ("score", "f.csv", "--prediction-column", "SAID", "--reference_column", "is")
    code, out, _ = cli(*named, "--group-by", "kind", "--output_dir", "page")
    assert code == 0 and "prediction from 'said', reference from 'is'" in out
    page = (tmp_path / "page/index.html").read_text()
    assert "&lt;script&gt;2" in page and "<i>" not in page and "'=$" in (tmp_path / "page/comparison.csv").read_text()
    assert [json.loads(cli(*named, "--json", *more)[1])["undefined_rate"] for more in ([], ["--strict"])] == [0, 0.5]


@pytest.mark.parametrize(
    ("options", "write"),
    [
        ({}, lambda a, b, said: said),
        ({}, lambda a, b, said: f"The product of {a:,} and {b:,} is {said:,}."),
        ({"reversed": True}, lambda a, b, said: " ".join(str(said)[::-1])),
    ],
    ids=["bare", "prose", "reversed"],
)
def test_many_answers_give_the_figures_of_the_metrics_definitions(scored, options, write):
    chance = random.Random(0)
    problems = [[chance.randrange(1, 10 ** chance.randint(1, 12)) for _ in "ab"] for _ in range(600)]
    pairs = [(a * b + chance.choice([0, 0, 10, a]), a * b) for a, b in problems]
    rows = [[a, b, write(a, b, said)] for (a, b), (said, _) in zip(problems, pairs, strict=True)]
    scores = scored(delimited([["a", "b", "reply"], *rows]), operation="mul", **options)
    sums = {
        "exact_match_accuracy": sum(said == truth for said, truth in pairs),
        "normalized_edit_similarity": sum(Levenshtein.normalized_similarity(*map(str, pair)) for pair in pairs),
        "relative_error": sum(math.log10(said / truth) for said, truth in pairs),
    }
    assert {name: 600 * scores[name] for name in sums} == pytest.approx(sums)


def test_a_long_json_list_is_streamed_and_keeps_its_numbers(scored, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_WHOLE_LIST", 50)
    scores = scored(FILES["json"].encode("utf-16"), operation="mul")
    assert {name: scores[name] for name in EXPECTED} == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match="has been rounded"):
        scored(json.dumps([{"pred": 1, "answer": 1.2345678901234568e16}] * 3))
    with pytest.raises(InputError, match="save JSON Lines"):
        scored(FILES["json"][:-9], operation="mul")


@pytest.mark.parametrize("examined", [16, 20, 24])
def test_the_encoding_is_judged_on_whole_characters_and_must_hold(scored, monkeypatch, examined):
    monkeypatch.setattr(files, "_EXAMINED_BYTES", examined)
    text = "pred,answer\n\u7b49\u4e8e\u7b49\u4e8e\u221265,-65\n"
    assert [scored(text.encode(name))["outcomes"]["right"] for name in ("utf-8", "utf-16", "utf-32")] == [1, 1, 1]
    with pytest.raises(InputError, match="encoding changes"):
        scored(("pred,answer\n" + "1,1\n" * 9 + "\u201365,-65\n").encode("cp1252"))
