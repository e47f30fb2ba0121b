"""For commands that have options of their own beside those of `zoo fit`."""

import argparse


def parser_for(command: str, epilog: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"zoo {command}", epilog=epilog, allow_abbrev=False)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)
