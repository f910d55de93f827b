import json
import socket
from pathlib import Path
from threading import Barrier, Event

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.pretrained import served_model
from tests.analysis.pretrained.stand_in import adds, completion, operands, serving
from tests.helpers import flags

KEY = "sk-made-up-for-this-test"
TWELVE = {"operation": "add", "longest": 2, "samples": 3, "scenario": "direct"}


@pytest.fixture
def server(monkeypatch, tmp_path, no_figures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(served_model, "_RETRIES", 0)
    monkeypatch.setattr(served_model, "_WAITS", (0.001,) * 3)
    with serving() as server:
        yield server
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def probe(server, **options):
    return numeral_arith.probe("org/model:7b", base_url=server.url, **TWELVE | options)


def test_requests_run_side_by_side_and_each_reply_meets_its_question(server):
    together = Barrier(4, timeout=60)
    server.reply = lambda request, number: (together.wait(), adds(request, number))[1]
    found = probe(server, concurrency=4, extra_body={"max_tokens": None, "seed": 1})
    assert (found["scores"]["outcomes"]["right"], found["failed"], found["tokenizer"]) == (12, 0, None)
    for request in server.requests:
        del request["messages"]
        sent = {"model": "org/model:7b", "temperature": 0, "seed": 1}
        assert request == sent | {"path": "/v1/chat/completions", "key": f"Bearer {KEY}"}


def test_without_a_chat_an_answer_ends_with_its_line(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    server.reply = lambda request, _: completion(f" {sum(operands(request))}\n7 and 8", "length")
    assert probe(server, no_chat=True, shots=1)["scores"]["outcomes"]["right"] == 12
    assert server.requests[0]["path"] == "/v1/completions"


def test_failures_and_cut_offs_are_counted_apart_and_only_failures_are_asked_again(server):
    special = {
        1: completion("1", "length"),
        2: completion(None, "length"),
        3: (500, {"error": {"message": f"oops, {KEY}"}}),
        4: (200, "<html>"),
        5: completion("", "content_filter"),
        6: completion(f"no, {KEY}"),
    }
    server.reply = lambda request, number: special.get(number) or adds(request, number)
    found = probe(server, concurrency=1)
    assert found["scores"]["outcomes"] == {"right": 6, "wrong": 0, "ambiguous": 0, "no_number": 1, "cut_off": 2}
    assert (found["failed"], found["scores"]["rows"]) == (3, 7) and "HTTP 500: oops" in Path(found["page"]).read_text()
    assert not any(KEY in path.read_text() for path in found.folder.glob("*.json*"))
    again = probe(server)
    assert (again["failed"], again["scores"]["outcomes"]["right"], len(server.requests)) == (0, 9, 15)


def test_a_model_that_only_thinks_is_cut_off_and_its_shots_are_not_its_answers(server):
    server.reply = lambda *_: completion(None, "length")
    assert probe(server, shots=1)["scores"]["outcomes"]["cut_off"] == 12


def test_rate_limits_are_waited_out(server):
    server.reply = lambda request, number: (429, {}) if number % 3 else adds(request, number)
    assert probe(server, concurrency=1)["scores"]["outcomes"]["right"] == 12


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ((401, {"error": {"message": f"Incorrect key {KEY}"}}), "refuses the key in OPENAI_API_KEY"),
        ((404, {"detail": "Not Found"}), "usually ends in /v1"),
        ((429, {}), "still limits the rate"),
        ((429, {"error": {"code": "insufficient_quota", "message": "No credit."}}), "No credit"),
        ((400, {"error": {"message": "max_tokens is\nunknown"}}), "max_tokens is unknown"),
        ((200, f"<html>\n{KEY}"), "sent no completion, but '<html> [key]'"),
        ((200, {"choices": []}), "sent no completion"),
        (completion(35), "sent no completion"),
        ((None, None), "hung up"),
    ],
)
def test_a_faulty_server_gets_one_line_and_loses_no_answer(server, cli, fault, cause):
    command = ("probe", "model", "--base_url", server.url, *flags(TWELVE), "--concurrency", 1)
    server.reply = lambda request, number: fault if number > 2 else adds(request, number)
    code, out, errors = cli(*command)
    *before, line = errors.splitlines()
    assert (code, out, len(before)) == (2, "", cause == "still limits the rate")
    assert cause in line and "2 answers are saved" in line and KEY not in errors
    server.reply, server.requests = adds, []
    assert json.loads(cli(*command, "--json")[1])["scores"]["outcomes"]["right"] == 12 and len(server.requests) == 10


def test_a_reply_that_arrives_after_a_fault_is_kept(server, monkeypatch):
    refused, refusal = Event(), served_model.ServedModel._refusal
    monkeypatch.setattr(served_model.ServedModel, "_refusal", lambda *given: (refused.set(), refusal(*given))[1])
    server.reply = lambda request, number: (refused.wait(60), adds(request, number))[1] if number < 3 else (401, {})
    with pytest.raises(InputError, match="2 answers are saved"):
        probe(server, concurrency=3)


def test_questions_that_always_fail_do_not_keep_a_probe_from_ending(server):
    server.reply = lambda request, number: (400, {}) if max(operands(request)) > 9 else adds(request, number)
    with pytest.raises(InputError, match="10 requests in a row"):
        probe(server, samples=4, concurrency=1)
    assert probe(server, samples=4, concurrency=1)["failed"] == 12


def test_half_a_line_is_asked_again_and_another_step_is_another_probe(server):
    answers = Path(probe(server)["answers"])
    whole = answers.read_bytes()
    answers.write_bytes(whole[:-9])
    probe(server)
    assert answers.read_bytes() == whole and len(server.requests) == 13
    assert probe(server, step=5).folder != answers.parent


def test_a_server_that_is_down_leaves_no_file(server, tmp_path):
    with socket.socket() as silent, pytest.raises(InputError, match="no answer from"):
        silent.bind(("127.0.0.1", 0))
        numeral_arith.probe("model", base_url=f"http://127.0.0.1:{silent.getsockname()[1]}/v1", **TWELVE)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_the_key_goes_to_no_other_address(server, monkeypatch):
    with serving() as other:
        for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        monkeypatch.setenv("no_proxy", "")
        server.reply = lambda *_: (307, "", ("Location", f"{other.url}/chat/completions"))
        with pytest.raises(InputError, match="redirects"):
            probe(server)
        for address in ("", server.url.removeprefix("http://"), server.url.replace("//", f"//me:{KEY}@")):
            with pytest.raises(InputError, match="--base_url") as refusal:
                numeral_arith.probe("model", base_url=address)
            assert KEY not in str(refusal.value)
        monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
        with pytest.raises(InputError, match="set it again"):
            probe(server)
    assert server.requests and not other.requests


def test_a_report_follows_checkpoints_and_keeps_other_questions_apart(server, tmp_path):
    for name, digits, options in (
        ("run/checkpoint-100", 2, {}),
        ("run/checkpoint-20", 1, {}),
        ("other", 1, {"shots": 1}),
    ):
        server.reply = lambda request, number, top=10**digits: (
            adds(request, number) if max(operands(request)) < top else completion("0")
        )
        numeral_arith.probe(name, base_url=server.url, **TWELVE | {"longest": 3} | options)
    page = numeral_arith.report(tmp_path)
    assert page.tables["checkpoints"][["model", "step", "breaks_at_digits"]].values.tolist() == [
        ["run, shots 0", 20, 2],
        ["run, shots 0", 100, 3],
    ]
    assert set(page.tables["comparison"]["group"]) == {"other, shots 1"}


def test_two_probes_are_compared_by_their_folders(server):
    probe(server, output_dir="new")
    server.reply = lambda request, number: completion("0")
    probe(server, output_dir="old")
    assert numeral_arith.score("old", Path("new"))["verdict"].startswith("new does better, by 100.0 points")
