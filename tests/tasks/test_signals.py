import numpy as np
import pandas as pd
import pytest
import torch

import zoo
from tests.graph_sets import signal_frames
from tests.links import fit
from tests.models.test_contract import BUILT_IN
from tests.support import assert_same_weights, results, served, trainer, weights
from zoo.registry import create
from zoo.tasks.signals import sample_vectors

VALUES, EDGES = signal_frames()
READINGS = VALUES.iloc[:, 1:].to_numpy()


def signals(values=VALUES, **options):
    return zoo.SignalTables(values, EDGES, **{"window": 4, "horizon": 2} | options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_encoder_forecasts_and_a_sample_does_not_depend_on_its_batch(name):
    task, data = zoo.Forecasting(encoder=create({"class_path": name})), signals(batch_size=64)
    fitter = trainer(1, precision="bf16-mixed", accelerator="cpu")
    fitter.fit(task, data)
    fitter.save_checkpoint("a.ckpt")
    batch, encoder = (
        data.problem.examples.windows(data.feed).batch(torch.tensor([10, 50, 90])),
        task.eval().encoder,
    )
    torch.testing.assert_close(zoo.load("a.ckpt")(batch), task(batch))
    one_by_one = [encoder(batch.replace(x=x)) for x in batch.x.unbind(1)]
    torch.testing.assert_close(
        sample_vectors(encoder, batch), torch.stack(one_by_one, 1), atol=1e-4, rtol=1e-3
    )


@pytest.mark.parametrize("encoder", [zoo.GCN, zoo.STDiffusion, zoo.TGCN])
def test_batches_share_one_adjacency(encoder, monkeypatch):
    sorts, sort = [], zoo.ops.Pattern.sort
    monkeypatch.setattr(
        zoo.ops.Pattern, "sort", lambda *given: sorts.append(given[2]) or sort(*given)
    )
    trainer(2).fit(zoo.Forecasting(encoder=encoder()), signals(batch_size=8))
    assert 0 < len(sorts) <= 4
    assert set(sorts) == {(5, 5)}


def test_errors_are_pooled_and_given_by_step_over_the_readings_that_exist():
    frame = VALUES.copy()
    frame.loc[239, "s2"] = np.nan
    scores = fit(zoo.Forecasting(method=zoo.LastValue()), signals(frame)).results["test"]
    values = frame.iloc[:, 1:].to_numpy()
    errors = np.stack([values[192 + step : 239 + step] - values[191:238] for step in range(2)])
    assert scores["mae"] == pytest.approx(np.nanmean(abs(errors)), rel=1e-4)
    assert scores["rmse"] == pytest.approx(np.nanmean(errors**2) ** 0.5, rel=1e-4)
    assert scores["mae@2"] == pytest.approx(np.nanmean(abs(errors[1])), rel=1e-4)


def test_the_seasonal_mean_is_that_of_the_hour_in_training():
    run = fit(zoo.Forecasting(method=zoo.SeasonalMean()), signals(window=1, horizon=1))
    found = zoo.predict(run.task, values=VALUES[:-3], edges=EDGES)
    assert found.prediction.tolist() == pytest.approx(READINGS[21:168:24].mean(0), rel=1e-5)


def test_autoregression_continues_a_wave_exactly():
    wave = VALUES.assign(**{f"s{n}": np.sin(np.arange(240) / 24 * 2 * np.pi + n) for n in range(5)})
    run = fit(zoo.Forecasting(method=zoo.Autoregression(ridge=0)), signals(wave, window=2))
    assert run.results["test"]["rmse"] < 1e-4


def test_the_graph_beats_every_baseline_where_neighbours_lead():
    data = lambda: signals(horizon=1, directed=True, batch_size=16)
    baselines = [zoo.LastValue(), zoo.SeasonalMean(), zoo.Autoregression()]
    best = min(
        fit(zoo.Forecasting(method=each), data()).results["test"]["mae"] for each in baselines
    )
    assert fit("Forecasting", data(), 12).results["test"]["mae"] < 0.7 * best


def test_the_future_does_not_reach_the_weights():
    changed = VALUES.copy()
    changed.iloc[192:, 1:] *= 3
    changed.iloc[200, 2] = np.nan
    for name, frame in (("a", VALUES), ("b", changed)):
        fit("Forecasting", signals(frame), 2, out=name)
    assert_same_weights(weights("a/last.ckpt"), weights("b/last.ckpt"))
    assert results("a")["val"] == results("b")["val"]
    assert results("a")["test"] != results("b")["test"]


def test_the_command_forecasts_the_steps_after_the_end(zoo_command):
    VALUES.to_csv("values.csv", index=False)
    EDGES.to_csv("edges.csv", index=False)
    data = "--data SignalTables --data.values values.csv --data.edges edges.csv"
    zoo_command(f"fit --model Forecasting {data} --trainer.max_epochs 2 --out run")
    VALUES[["s4", "when", "s0", "s1", "s2", "s3"]][100:112].to_csv("latest.csv", index=False)
    zoo_command("predict --ckpt_path run --data.values latest.csv --output next.csv")
    found = pd.read_csv("next.csv", parse_dates=["time"])
    assert list(found) == ["id", "prediction", "time", "step"]
    assert found.id[:4].tolist() == ["s4", "s4", "s4", "s0"]
    assert found.time[:3].tolist() == VALUES.when[112:115].tolist()
    assert found.prediction[:4].tolist() == pytest.approx([135, 135, 135, 95], abs=9)
    assert zoo.embed("run").id.tolist() == list(VALUES)[1:]
    for frame, message in ((VALUES[:5], "reads 12 steps"), (VALUES[::2], "3600 apart")):
        with pytest.raises(zoo.UserError, match=message):
            zoo.predict("run", values=frame)
    assert "too good" in zoo_command("test --ckpt_path run --data.test_size 0.5", 2).err


def test_months_follow_the_calendar():
    monthly = VALUES[:60].assign(when=pd.date_range("2015-01-31", periods=60, freq="ME"))
    run = fit(zoo.Forecasting(method=zoo.LastValue()), signals(monthly))
    times = zoo.predict(run.task, values=monthly, edges=EDGES).time[:2]
    assert times.dt.strftime("%F").tolist() == ["2020-01-31", "2020-02-29"]


@pytest.mark.parametrize("encoder", [None, zoo.GAT])
def test_windows_are_classified_and_regressed_as_graphs(encoder):
    frame = VALUES.assign(high=np.where(VALUES.s2 > 120, "yes", "no"), level=VALUES.s2 * 10)
    for task, label, other, metric in (
        (zoo.GraphClassification, "high", "level", "auroc"),
        (zoo.GraphRegression, "level", "high", "r2"),
    ):
        data = signals(frame, label=label, ignore=other, batch_size=16)
        run = fit(task(encoder=encoder and encoder(dropout=0)), data, 10)
        assert run.results["test"][metric] > 0.5
    assert (
        zoo.predict(run.task, values=frame, edges=EDGES).time.tolist() == VALUES.when[3:].tolist()
    )


def test_tgcn_is_a_gru_on_convolved_inputs():
    data, encoder = signals(), zoo.TGCN(hidden_channels=8, own=False)
    encoder.build(served(data, "future").info)
    batch = data.problem.examples.windows(data.feed).batch(torch.tensor([10, 50]))
    adjacency, h = zoo.graph.normalized_adjacency(batch).to_dense(), torch.zeros(2, 5, 8)
    for reading in batch.x[..., :4].permute(2, 1, 0)[..., None]:
        inputs = encoder.input(adjacency @ reading)
        reset, update = (inputs[..., :16] + encoder.gates(adjacency @ h)).sigmoid().chunk(2, 2)
        candidate = (inputs[..., 16:] + encoder.candidate(adjacency @ (reset * h))).tanh()
        h = update * h + (1 - update) * candidate
    torch.testing.assert_close(encoder(batch), h.transpose(0, 1))


@pytest.mark.parametrize(
    "times", [np.arange(240), 2.5 * np.arange(240), 1.7e9 + 60 * np.arange(240)]
)
def test_numeric_times_give_a_checkpoint_of_builtins(times):
    frame = VALUES.assign(when=times).rename(columns={"when": "time"})
    run = fit("Forecasting", signals(frame), 1)
    assert weights(run.path / "best.ckpt")
    assert len(zoo.predict(run.path, values=frame, edges=EDGES)) == 10
