import os
import shlex
import socket
import sys
from dataclasses import dataclass
from importlib import import_module

import pytest
import torch
from hypothesis import HealthCheck, settings

from tests.support import ROOT, forget_plugins
from zoo.cli.main import main

settings.register_profile(
    "zoo", max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("zoo")


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    os.environ.update(
        ZOO_CACHE=str(home / "cache"),
        JSONARGPARSE_DEPRECATION_WARNINGS="all",
        WANDB_MODE="offline",
        WANDB_ERROR_REPORTING="false",
        WANDB_SILENT="true",
        **{f"WANDB_{name}_DIR": str(home / "wandb") for name in ("CACHE", "CONFIG", "DATA")},
    )


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    """Each test starts seeded, in a folder of its own, and can look up no other host."""
    resolve = socket.getaddrinfo

    def local_only(host, *args, **kwargs):
        if host not in ("localhost", "127.0.0.1", None):
            raise OSError("tests have no network")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    forget_plugins(tmp_path)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def zoo_command(capsys):
    """Runs a command line in this process, and checks its exit status."""

    def run(line, status=0):
        capsys.readouterr()
        try:
            code = main(shlex.split(line))
        except SystemExit as stop:
            code = stop.code or 0
        outcome = Outcome(code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


def pytest_addoption(parser):
    parser.addoption("--device", help="sim, cuda or mps: run the tests of tests/devices on it")


def pytest_configure(config):
    if config.getoption("device") == "sim":
        import_module("tests.devices.simulated")


def pytest_ignore_collect(collection_path, config):
    """A simulated device cannot be taken out of a process again, so its tests run apart."""
    if collection_path == ROOT / "tests" / "devices" and not config.getoption("device"):
        return True
    return None
