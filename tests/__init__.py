import os
import sys

# Triton reads this as it is imported, which is before pytest has parsed its options.
if {"sim", "--device=sim"} & {*sys.argv}:
    os.environ["TRITON_INTERPRET"] = "1"
