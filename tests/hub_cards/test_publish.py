"""The real `huggingface_hub` client against a stand-in on loopback."""

import json
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, ModelCard, constants
from markdown_it import MarkdownIt

import numeral_arith
from numeral_arith import InputError
from numeral_arith.hub_cards import retries
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK, ROOT, python, snapshot
from tests.hub_stand_in import DROP, ERROR_PAGE, RATE_LIMIT, READ_TOKEN, WRITE_TOKEN, StandIn, StoredRepo

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")
CONFIG = "base1000_mul_2p7_d2"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with StandIn() as server:
        server.waits = []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
        for name, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "home/hub"),
            "HF_TOKEN_PATH": str(tmp_path / "home/token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        # Transformers keeps one client, with the endpoint of whichever test came first.
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=server.waits.append))
        strays, look_up = [], socket.getaddrinfo

        def only_the_stand_in(host, port, *rest, **options):
            if (host, port) != server.server_address:
                strays.append(host)
                raise OSError(f"{host} is not the stand-in")
            return look_up(host, port, *rest, **options)

        monkeypatch.setattr(socket, "getaddrinfo", only_the_stand_in)
        yield server
        server.shutdown()
        assert not strays


def sent(hub, kind, name):
    return {file: data for file, data in hub.repos[kind, name].files.items() if file != ".gitattributes"}


@pytest.mark.slow
def test_everything_loads_back_and_the_cards_examples_run(hub, trained, tmp_path):
    hub.faults = {"create": [429], "preupload": [500], "/lfs/": [DROP], "commit": [DROP, 500]}
    urls = numeral_arith.publish(["dataset", "tokenizers", "metrics", trained], configs=[CONFIG, "base10_add_2p5_d2"])
    assert len(urls) == len(hub.repos) == 8 and all(repo.private for repo in hub.repos.values())
    assert not any(hub.faults.values())
    cards = {name: repo.files["README.md"].decode() for (_, name), repo in hub.repos.items()}
    (tmp_path / "cards.json").write_text(json.dumps(cards))
    program = """
import doctest, json, re, sys
sys.modules["numeral_arith"] = None
def stay_on_loopback(event, details):
    if event == "socket.getaddrinfo" and details[0] != "127.0.0.1":
        raise SystemExit(f"{details[0]} is not the stand-in")
sys.addaudithook(stay_on_loopback)
import datasets
datasets.config.USE_PARQUET_EXPORT = False
names = {}
for name, card in json.load(open("cards.json")).items():
    code = re.search("```python\\n(.*?)```", card, re.DOTALL)[1]
    assert f'"{name}"' in code
    if ">>>" in code:
        example = doctest.DocTestParser().get_doctest(code, {}, name, None, 0)
        outcome = doctest.DocTestRunner().run(example, out=sys.stderr.write)
        assert outcome.attempted and not outcome.failed
    else:
        exec(code, names)
print(json.dumps(names["splits"]["train"].to_dict()))
"""
    environment = hub.environment(tmp_path / "reader")
    answer, rows = python("-c", program, cwd=tmp_path, **environment).splitlines()
    assert answer == RunFolder(trained).predictions("test")["prediction"][0].as_py()
    assert json.loads(rows) == numeral_arith.load_corpus(CONFIG)["train"].to_dict()
    command = ("-m", "numeral_arith", "evaluate", "owner/run", "--json", "--max_eval_samples", 400)
    scores = json.loads(python(*command, cwd=tmp_path, **environment))
    assert scores.items() >= RunFolder(trained).results()["metrics"]["test"].items()


def test_a_dry_run_stages_exactly_what_is_sent(hub, trained):
    targets, options = ["dataset", "tokenizers", "metrics", trained], {"namespace": "owner", "configs": [CONFIG]}
    numeral_arith.publish(targets, dry_run=True, **options)
    folders = [Path(folder) for folder in numeral_arith.publish(targets, dry_run=True, **options)]
    assert not hub.repos
    with pytest.raises(InputError, match="no finished run"):
        numeral_arith.report("runs")
    numeral_arith.publish(targets, **options)
    for folder, (kind, name) in zip(folders, hub.repos, strict=True):
        assert {path.relative_to(folder).as_posix(): data for path, (data, _) in snapshot(folder).items()} == sent(
            hub, kind, name
        )


def test_no_token_path_or_pickle_is_sent_and_text_stays_text(hub, trained, tmp_path):
    parent = shutil.copytree(trained, tmp_path / "secret-place/`<b>parent")
    values = QUICK | {"hidden_size": None, "num_hidden_layers": None, "run_name": "x\n```\n<script>alert(1)</script>"}
    values |= {"model_name_or_path": parent.relative_to(tmp_path), "keep_checkpoints": True, "project": str(parent)}
    numeral_arith.train(**values, push_to_hub=True, hub_token=WRITE_TOKEN, output_dir=tmp_path / "runs/child")
    (tmp_path / "runs/child/notes.txt").write_text("secret-place")
    numeral_arith.publish("runs")
    assert list(tmp_path.glob("runs/child/checkpoint-*/optimizer.pt"))
    assert set(hub.repos) == {
        ("model", "owner/child"),
        ("model", "owner/runs-child"),
        ("dataset", "owner/runs-results"),
    }
    for key in hub.repos:
        for file, data in sent(hub, *key).items():
            assert file.endswith(
                (".json", ".md", ".safetensors", ".parquet", ".csv", ".png", ".pdf", ".html", "-arith")
            )
            assert not any(secret.encode() in data for secret in (WRITE_TOKEN, "secret-place", str(tmp_path))), file
    card = ModelCard(sent(hub, "model", "owner/child")["README.md"].decode())
    page = MarkdownIt().enable("table").render(card.text)
    assert card.data.base_model is None and "the local model <code>`&lt;b&gt;parent</code>" in page
    assert "<script>" not in page and "<b>" not in page and page.count("<table>") == 2


@pytest.mark.parametrize(
    ("token", "repo", "cause"),
    [
        ("", "run", "needs a Hub token"),
        ("hf_expired", "run", "401"),
        (READ_TOKEN, "taken", "403"),
        (WRITE_TOKEN, "other/run", "403"),
    ],
)
def test_a_missing_token_or_permission_is_found_before_training(hub, monkeypatch, token, repo, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.repos["model", "owner/taken"] = StoredRepo()
    with pytest.raises(InputError, match=cause):
        numeral_arith.train(**QUICK, push_to_hub=True, hub_model_id=repo, output_dir="run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("faults", "error"),
    [
        ({"commit": [500] * 4}, ConnectionError),
        ({"commit": [DROP] * 4}, ConnectionError),
        ({"commit": [401]}, InputError),
    ],
    ids=["500", "dropped", "401"],
)
def test_a_failed_upload_leaves_the_run_whole_and_the_same_command_completes_it(hub, faults, error):
    hub.faults, values = faults, QUICK | {"push_to_hub": True, "output_dir": "run"}
    with pytest.raises(error, match="uploading owner/run"):
        numeral_arith.train(**values)
    before = snapshot("run")
    assert RunFolder(Path("run")).finished and not sent(hub, "model", "owner/run")
    for _ in range(2):
        numeral_arith.train(**values)
    assert snapshot("run") == before and hub.repos["model", "owner/run"].commits == 1
    assert sent(hub, "model", "owner/run")["model.safetensors"] == Path("run/model.safetensors").read_bytes()


def test_a_repo_is_never_overwritten_or_made_public_unasked(hub, trained):
    hub.repos["model", "owner/run"] = repo = StoredRepo(files={"LICENSE": b"mine"})
    with pytest.raises(InputError, match="did not send"):
        numeral_arith.publish(trained)
    numeral_arith.publish(trained, overwrite=True)
    assert repo.private and repo.files["LICENSE"] == b"mine"
    with pytest.raises(InputError, match="already holds the run base10_add_2p11_d2"):
        numeral_arith.publish(ROOT / "tests/fixtures/format1", name="run")
    numeral_arith.publish(trained, public=True)
    assert not repo.private
    with pytest.raises(InputError, match="is public"):
        numeral_arith.publish(trained)


def test_replacing_the_dataset_leaves_no_stale_rows(hub):
    numeral_arith.publish("dataset", configs=[CONFIG])
    numeral_arith.publish("dataset", configs=["base10_add_2p5_d2"], overwrite=True)
    assert {file.split("/")[1] for file in sent(hub, "dataset", "owner/numeral-arith") if "/" in file} == {
        "base10_add_d2"
    }


@pytest.mark.parametrize("file", ["predictions/test.parquet", "model.safetensors"])
def test_a_damaged_run_is_not_sent(hub, trained, tmp_path, file):
    path = shutil.copytree(trained, tmp_path / "run") / file
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{file} is .*damaged"):
        numeral_arith.publish("run")
    assert not hub.repos


def test_a_rate_limit_is_waited_out_for_as_long_as_the_hub_says(hub, trained):
    hub.faults = {"create": [RATE_LIMIT], "commit": [RATE_LIMIT] * 4}
    numeral_arith.publish(trained)
    assert hub.waits == [288] * 5 and hub.repos["model", "owner/run"].commits == 1


@pytest.mark.parametrize("step", ["whoami", "create", "validate-yaml", "commit"])
def test_an_error_page_is_tried_again(hub, trained, step):
    hub.faults = {step: [ERROR_PAGE] * 2}
    numeral_arith.publish(trained)
    assert hub.waits == [2, 10] and "model.safetensors" in sent(hub, "model", "owner/run")


def test_a_broken_connection_of_xet_is_tried_again(hub, trained, monkeypatch):
    faults, commit = [ConnectionError("Network error: request timed out")], HfApi.create_commit

    def flaky(*arguments, **options):
        if faults:
            raise faults.pop()
        return commit(*arguments, **options)

    monkeypatch.setattr(HfApi, "create_commit", flaky)
    numeral_arith.publish(trained)
    assert hub.waits == [2] and "model.safetensors" in sent(hub, "model", "owner/run")


def test_a_second_try_spends_one_request_on_each_repo_that_is_there(hub, trained, tmp_path):
    for name in "ab":
        shutil.copytree(trained, tmp_path / "runs" / name)
    hub.faults = {"runs-b/commit": [500] * 4}
    with pytest.raises(ConnectionError):
        numeral_arith.publish("runs")
    hub.requests.clear()
    assert len(numeral_arith.publish("runs")) == 3
    assert sum("runs-a" in path for path in hub.requests) == 1 and all(repo.commits == 1 for repo in hub.repos.values())
    hub.repos["model", "owner/runs-a"].files["model.safetensors"] = b"other weights"
    numeral_arith.publish("runs")
    assert [repo.commits for repo in hub.repos.values()] == [2, 1, 1]


def test_a_repo_with_only_pickled_weights_is_refused_and_nobody_is_asked_to_convert_it(hub, trained, monkeypatch):
    asked = []
    monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "0")
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *names, **_: asked.append(names))
    files = {"config.json": (trained / "config.json").read_bytes(), "pytorch_model.bin": b"a pickle"}
    hub.repos["model", "owner/pickled"] = StoredRepo(private=False, files=files)
    with pytest.raises(InputError, match=r"cannot load the model 'owner/pickled'.*model\.safetensors"):
        numeral_arith.train(model_name_or_path="owner/pickled", dataset_config=CONFIG, output_dir="run")
    assert not asked and not any(path.endswith(".bin") for path in hub.requests)
