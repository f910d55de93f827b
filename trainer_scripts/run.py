"""One training run, for `accelerate launch trainer_scripts/run.py [SETTINGS.yaml] [--flag value ...]`.

`numeral-arith train` is the same code, and its `--help` lists the settings.
"""

import sys

from numeral_arith.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
