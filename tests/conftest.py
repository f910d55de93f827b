import functools
import gc
import logging
import os
import tempfile

# Set before the libraries are imported. Tests run two at a time, and must not see or fill the user's caches.
os.environ.setdefault("OMP_NUM_THREADS", "1")
_CACHES = tempfile.TemporaryDirectory(prefix="numeral-arith-tests-")
for _name in ("HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_METRICS_CACHE", "HF_EVALUATE_CACHE", "HF_ASSETS_CACHE"):
    os.environ[_name] = os.path.join(_CACHES.name, _name)  # noqa: PTH118
os.environ.update(HF_DATASETS_OFFLINE="1", HF_EVALUATE_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import pytest  # noqa: E402
import yaml  # noqa: E402
from hypothesis import settings  # noqa: E402

import numeral_arith  # noqa: E402
from numeral_arith.allocator import collect_rarely, keep_freed_memory  # noqa: E402
from numeral_arith.cli import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
keep_freed_memory()
collect_rarely()


@pytest.fixture(autouse=True)
def _cheap_collections():
    """Trainer collects garbage in every run. Searching the libraries' objects would take most of a tiny run's time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _sketched_figures(request, monkeypatch):
    """Laying a figure out, once for each format, takes most of a report's time. So most tests only draw it, once."""
    if request.node.get_closest_marker("whole_figures"):
        return
    from matplotlib.figure import Figure

    save = Figure.savefig

    def sketch(figure, file, **options):
        figure.set_layout_engine("none")
        save(Figure() if options.get("format") == "pdf" else figure, file, **options | {"dpi": 40})

    monkeypatch.setattr(Figure, "savefig", sketch)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A real run that gets some two-digit additions right and others wrong."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    numeral_arith.train(
        dataset_config="base10_add_2p11_d2",
        num_hidden_layers=2,
        max_steps=270,
        learning_rate=0.01,
        max_eval_samples=400,
        output_dir=folder,
    )
    return folder


@pytest.fixture(scope="session")
def pythia():
    from huggingface_hub import snapshot_download

    try:
        snapshot_download("EleutherAI/pythia-14m", allow_patterns=["*.json", "model.safetensors"])
    except Exception as error:
        pytest.skip(f"EleutherAI/pythia-14m cannot be downloaded: {type(error).__name__}")
    return "EleutherAI/pythia-14m"


@pytest.fixture(scope="session")
def hub_tokenizer():
    from transformers import AutoTokenizer

    def load(name):
        try:
            return AutoTokenizer.from_pretrained(name)
        except Exception as error:
            pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")

    return functools.cache(load)


@pytest.fixture(params=["with a compiler", "without a compiler"])
def any_machine(request, monkeypatch):
    """A CPU that can compile takes the tree of tokens. Other machines, such as GPUs, take packs."""
    if request.param == "without a compiler":
        monkeypatch.setattr("numeral_arith.trainer_scripts.fast.tree.tree_model.library", lambda *_: None)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty folder, and return its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    yield run
    # Its handler writes to this test's captured stream.
    logging.getLogger("numeral_arith").handlers.clear()


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Write a study of quick runs into an empty working folder."""
    # Imported late, since xdist's first process needs no torch and its workers wait for it.
    from tests.helpers import QUICK

    monkeypatch.chdir(tmp_path)

    def write(**content):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump({"settings": QUICK} | content, sort_keys=False))
        return "study.yaml"

    return write
