import sys

import pytest

import numeral_arith


def test_lora_without_peft_says_what_to_install(trained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(numeral_arith.InputError, match=r"pip install 'numeral-arith\[lora\]'"):
        numeral_arith.train(model_name_or_path=trained, use_peft=True, output_dir=tmp_path / "run")
