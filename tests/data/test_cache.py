import os
import stat
from pathlib import Path

import pytest
import torch

from zoo import cache
from zoo.data import cache as results


@pytest.fixture(autouse=True)
def _own_cache(_sandbox, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(Path("cache").absolute()))
    monkeypatch.setattr(results, "_WORTH_SECONDS", 0)


def was_made(key):
    """Asks for a result of a megabyte, and tells whether it had to be computed."""
    calls = []
    found = results.cached(lambda: calls.append(key) or {"x": torch.full((250_000,), 7.0)}, key)
    assert found["x"].eq(7).all()
    return bool(calls)


def test_others_cannot_enter_it_even_if_they_could_before():
    for name in ("graphs", "locks"):
        Path("cache", name).mkdir(0o755, parents=True)
    was_made("a")
    inside = [*Path("cache").glob("*"), *cache.entries("graphs")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in inside] == [0o700, 0o700, 0o600]


def test_what_was_used_longest_ago_goes_when_it_is_full(monkeypatch):
    monkeypatch.setenv("ZOO_CACHE_GB", "0.0025")
    made = []
    for key in "abacab":
        made.append(was_made(key))
        for entry in cache.entries("graphs"):
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        assert cache.size(Path("cache")) <= 2.5e6
    assert made == [True, True, False, True, False, True]


def test_a_damaged_byte_is_not_believed():
    was_made("a")
    (entry,) = cache.entries("graphs")
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.unlink()
    entry.write_bytes(content)
    assert [was_made("a"), was_made("a")] == [True, False]


def test_the_command_shows_it_and_clears_all_but_downloads_and_what_is_being_made(zoo_command):
    was_made("a")
    was_made("b")
    Path("cache/data").mkdir()
    Path("cache/data/raw.csv").write_text("x" * 300_000)
    Path("cache/notes.txt").touch()
    assert "2.0 MB" in zoo_command("cache").out
    with cache.lock(cache.entries("graphs")[0].stem):
        assert "1.0 MB" in zoo_command("cache clear").out
    assert "0.3 MB" in zoo_command("cache clear").out
    assert not cache.entries("graphs")
    assert Path("cache/notes.txt").exists()


def test_old_locks_go_unless_they_are_held():
    with cache.lock("held"):
        Path("cache/locks/free").touch()
        for file in cache.entries("locks"):
            os.utime(file, (0, 0))
        cache._remove_old_locks.cache_clear()
        cache.lock("new")
        assert [file.name for file in cache.entries("locks")] == ["held"]


def test_a_limit_that_is_no_number_is_refused(zoo_command, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE_GB", "10GB")
    assert "ZOO_CACHE_GB" in zoo_command("cache", status=2).err
