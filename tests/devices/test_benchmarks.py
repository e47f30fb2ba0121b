"""A rehearsal of `make gpu`, at a tiny size."""

import json

import pytest

from benchmarks.speed import gpu, page, peers


def test_every_case_runs_and_is_written(simulated, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "RESULTS", tmp_path / "results.json")
    # Triton's interpreter would take hours.
    monkeypatch.setattr(gpu, "FORMS", dict.fromkeys(gpu.FORMS, "0"))
    monkeypatch.setattr(gpu, "ROUNDS", 1)
    # The simulated device has none of torch's sparse layouts.
    monkeypatch.setattr(peers, "to_torch_csr_tensor", lambda edges, size: edges)
    (tmp_path / "devices.md").write_text((page.DOCS / "devices.md").read_text())
    monkeypatch.setattr(page, "DOCS", tmp_path)
    pytest.importorskip("triton")
    gpu.main([], share=0.001)
    results, written = json.loads(gpu.RESULTS.read_text()), (tmp_path / "devices.md").read_text()
    for name, case in gpu.cases(1).items():
        assert f"| {case.work} |" in written
        assert all(min(each.values()) > 0 for each in results[name]["measured"].values())
    assert "Measured on: a simulated device" in written
