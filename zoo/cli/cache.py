"""`zoo cache`."""

import argparse

from zoo import cache
from zoo.cli.printing import columns
from zoo.files import cache_folder


def cache_command(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="zoo cache", epilog="ZOO_CACHE sets the folder, and ZOO_CACHE_GB its limit."
    )
    parser.add_argument(
        "action",
        nargs="?",
        choices=["show", "clear"],
        help="clear removes all but the downloads and what a run is making now",
    )
    if parser.parse_args(words).action == "clear":
        cache.trim(-1)
    titles = cache.SECTIONS | {"data": "downloads, which are kept"}
    rows = [
        [title, f"{cache.size(cache_folder() / name) / 1e6:,.1f} MB"]
        for name, title in titles.items()
    ]
    print(f"{cache_folder()}, limited to {cache.limit() / 1e9:g} GB\n{columns(rows, '  ')}")
