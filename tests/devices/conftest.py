import gc
import warnings
from contextlib import contextmanager

import pytest
import torch


@pytest.fixture
def device(request):
    return torch.empty(0, device=request.config.getoption("device")).device


@pytest.fixture
def simulated(device):
    if device.type != "sim":
        pytest.skip("only the simulated device keeps these records")
    return torch.get_device_module(device)


@pytest.fixture(params=["32-true", "16-mixed", "bf16-mixed"])
def precision(request, device, monkeypatch):
    """In 32 bits the simulated device has no float64, so that it stands for Apple's too."""
    if device.type == "sim":
        monkeypatch.setattr(torch.sim, "float64", request.param != "32-true")
    return request.param


@pytest.fixture
def counting_waits(device):
    """A context that gives a list, which at its end has a line for each wait of the host."""
    if device.type == "sim":
        from tests.devices.simulated import counting_waits

        return counting_waits
    if device.type != "cuda":
        pytest.skip("this device does not report waits")

    @contextmanager
    def on_cuda():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield (waits := [])
            finally:
                torch.cuda.set_sync_debug_mode("default")
        waits += [f"{w.filename}:{w.lineno}" for w in caught if "called a sync" in str(w.message)]

    return on_cuda


@pytest.fixture
def peak_bytes(device):
    """A function that gives the most memory that some work takes, beyond what is in use."""
    if device.type == "mps":
        pytest.skip("this device does not report its peak")
    backend = torch.get_device_module(device)

    def measured(work):
        gc.collect()
        before = backend.memory_allocated()
        backend.reset_peak_memory_stats()
        work()
        return backend.max_memory_allocated() - before

    return measured


@pytest.fixture(autouse=True)
def _no_interpreter(device, monkeypatch):
    """Triton's interpreter is too slow for whole runs. The tests of its forms turn it on."""
    if device.type == "sim":
        monkeypatch.setenv("ZOO_TRITON", "0")
