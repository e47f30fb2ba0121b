from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from tests.graph_sets import signal_frames
from tests.support import served

VALUES, EDGES = signal_frames(120)
NODES = list(VALUES)[1:]
LONG = VALUES.melt("when", var_name="Sensor ID", value_name="value")
MATRIX = pd.DataFrame(np.eye(5, k=1) + np.eye(5, k=-1), NODES, NODES)


def bound(values=VALUES, edges=EDGES, units="future", target=None, **options):
    data = zoo.SignalTables(values, edges, **{"window": 4} | options)
    served(data, units, target)
    return data


def saved(frame, name="file.csv", top="", **style):
    Path(name).write_text(top + frame.to_csv(**{"index": False} | style))
    return name


def edge_list(data):
    return sorted(data.source.graph.edge_index.T.tolist())


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(VALUES),
        lambda: saved(VALUES[[*reversed(NODES), "when"]].sample(frac=1)),
        lambda: saved(
            VALUES, top="Speeds in March\n\n", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
        ),
        lambda: VALUES.set_index("when"),
        lambda: saved(VALUES.assign(remarks="checked")),
        lambda: saved(LONG.sample(frac=1)),
    ],
)
def test_tables_as_people_save_them_give_the_same_series(make):
    series = bound(make()).source.series
    assert torch.equal(series.values[..., 0], torch.tensor(VALUES[NODES].to_numpy()).float())
    assert (series.dated, series.pace, series.ids.text.to_pylist()) == (True, 3600, NODES)


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(EDGES, header=False),
        lambda: saved(MATRIX, header=False),
        lambda: saved(MATRIX),
        lambda: saved(MATRIX.iloc[[2, 0, 4, 1, 3], [1, 0, 2, 4, 3]], index=True),
        lambda: MATRIX,
        lambda: pd.DataFrame(MATRIX.to_numpy()),
        lambda: np.save("a.npy", MATRIX.to_numpy()) or "a.npy",
    ],
)
def test_a_list_and_a_matrix_give_the_same_graph(make):
    assert edge_list(bound(edges=make())) == edge_list(bound())


def test_a_column_that_counts_the_rows_is_no_node():
    series = bound(saved(VALUES.assign(when=45352 + np.arange(120) / 24))).source.series
    assert (series.values.shape, series.pace) == ((120, 5, 1), pytest.approx(1 / 24))


def test_a_matrix_with_no_ids_follows_the_order_of_the_columns():
    order = ["s3", "s0", "s4", "s1", "s2"]
    data = bound(VALUES[order], saved(MATRIX.loc[order, order], header=False))
    assert edge_list(data) == edge_list(bound())


@pytest.mark.parametrize("header", [["701", "5", "88", "3", "42"], False])
def test_a_first_row_of_numbers_is_ids_only_if_it_is_unlike_the_readings(header):
    values = saved(VALUES[NODES], header=header)
    series = bound(values, saved(MATRIX, "a.csv", header=False)).source.series
    assert len(series) == 120
    assert list(series.ids.given) == (header or list("01234"))


def test_gaps_and_disorder_are_noticed_and_no_window_bridges_a_gap(caplog):
    frame = VALUES.drop(index=[20, 21, *range(40, 60)]).iloc[::-1]
    data = bound(frame)
    assert "22 steps are absent, in 2 gaps" in caplog.text
    assert "out of the order" in caplog.text
    series = data.source.series
    assert series.values[20:22].isnan().all()
    for end in torch.cat(list(data.problem.examples.parts.values())):
        read = series.values[end - 4 : end + 3].isfinite().all(2).all(1)
        assert (series.clock[end - 4 : end + 3].diff()[read[1:] & read[:-1]] == 3600).all()


def test_a_window_holds_its_steps_with_a_missing_one_filled_and_marked():
    frame = VALUES.copy()
    frame.loc[9, "s1"] = 0
    data = bound(
        {"speed": frame, "flow": VALUES.assign(s1=-VALUES.s1)}, missing=0, forecast="Speed"
    )
    ends, windows = torch.tensor([8, 11]), data.problem.examples.windows(data.feed)
    x = windows.batch(ends).x[1, 1]
    readings = (
        x[:8].view(4, 2) * data.problem.transforms.spread[1] + data.problem.transforms.shift[1]
    )
    assert readings[:, 1].tolist() == pytest.approx(VALUES.s1[[7, 8, 8, 10]].tolist())
    assert readings[:, 0].tolist() == pytest.approx((-VALUES.s1[7:11]).tolist())
    assert x[8:16].nonzero().tolist() == [[5]]
    future = windows.future(ends, data.problem.examples.channels)[0, 1, :, 0]
    assert future.isnan().tolist() == [False, True, False]
    assert future[0] == pytest.approx(VALUES.s1[8])


def test_times_give_the_time_of_day_and_the_weekday():
    data = bound(signal_frames(300)[0])
    clock = data.problem.examples.windows(data.feed).clock
    torch.testing.assert_close(clock[:24, :8], clock[24:48, :8])
    # 1 March 2024 was a Friday.
    assert clock[[0, 23, 24], 8:].argmax(1).tolist() == [4, 4, 5]
    assert data.problem.info.period == 24


@given(st.integers(1, 8), st.integers(1, 6), st.integers(1, 3))
def test_no_target_is_shared_between_the_parts(window, horizon, stride):
    parts = bound(window=window, horizon=horizon, stride=stride).problem.examples.parts
    assert parts["train"].max() + horizon <= 84 <= parts["val"].min()
    assert parts["val"].max() + horizon <= 96 <= parts["test"].min() <= 96 + stride


def recordings():
    frame = VALUES[NODES][:30]
    return pd.concat(frame.assign(who=f"p{n // 3}", task="abc"[n % 3], y=n % 2) for n in range(15))


@pytest.mark.parametrize(("split", "column"), [(None, "who"), ("condition", "task")])
def test_a_subject_or_a_condition_is_in_one_part_and_no_window_spans_two_recordings(split, column):
    data = bound(
        recordings(),
        EDGES,
        "graphs",
        "classes",
        subject="who",
        condition="task",
        label="y",
        split=split,
    )
    series = data.source.series
    owners = [
        set(series.table.text(column).take((ends - 1).numpy()).to_pylist())
        for ends in data.problem.examples.parts.values()
    ]
    assert sum(map(len, owners)) == len(set().union(*owners)) == recordings()[column].nunique()
    ends = torch.cat(list(data.problem.examples.parts.values()))
    assert len(ends) == 15 * 27
    assert torch.equal(series.recording[ends - 4], series.recording[ends - 1])


def test_labelled_windows_that_are_split_by_time_share_no_step():
    parts = bound(
        VALUES.assign(y=np.arange(120) % 2), EDGES, "graphs", "classes", label="y"
    ).problem.examples.parts
    assert parts["train"].max() <= parts["val"].min() - 4
    assert parts["val"].max() <= parts["test"].min() - 4


@pytest.mark.parametrize(
    ("values", "edges", "options", "message"),
    [
        (pd.concat([VALUES, VALUES[:1]]), EDGES, {}, "repeats of a time"),
        (pd.concat([LONG, LONG[:1]]), EDGES, {}, "repeats of a node at a time"),
        (VALUES.assign(s2="fast"), EDGES, {}, "not numbers"),
        (VALUES.drop(columns="s4"), EDGES, {}, "no node of the values"),
        (VALUES, -MATRIX, {}, "negative weights"),
        (LONG.assign(y=LONG["Sensor ID"]), EDGES, {"label": "y"}, "unlike another of their step"),
        (VALUES[:12], EDGES, {}, "leaves no window"),
        (VALUES, EDGES, {"split": "subject"}, "--data.subject"),
        (VALUES, EDGES, {"forecast": "flow"}, "no channel 'flow'"),
        ({"a": VALUES, "b": VALUES[1:]}, EDGES, {}, "the same nodes and times"),
    ],
)
def test_a_broken_signal_is_refused(values, edges, options, message):
    with pytest.raises(zoo.UserError, match=message):
        bound(values, edges, **options)


DAYS = VALUES.assign(when=pd.date_range("2024-01-01", periods=120))


@pytest.mark.parametrize(
    "make",
    [
        lambda: saved(DAYS, index=True),
        lambda: saved(DAYS.rename_axis("id").reset_index()),
        lambda: saved(DAYS, date_format="%Y%m%d"),
        lambda: saved(DAYS[::-1].rename(columns={"when": "日期"}), date_format="%Y年%m月%d日"),
    ],
)
def test_counters_and_other_dates_give_the_same_days(make):
    series = bound(make()).source.series
    assert torch.equal(series.values[..., 0], torch.tensor(VALUES[NODES].to_numpy()).float())
    assert (series.dated, series.pace) == (True, 86400)


def test_with_no_times_a_blank_row_is_a_missing_step():
    frame = VALUES[NODES].copy()
    frame[20:25] = np.nan
    values = bound(saved(frame)).source.series.values
    assert values.isnan().all(1).nonzero()[:, 0].tolist() == [*range(20, 25)]
    assert len(values) == 120


@pytest.mark.parametrize(("name", "save"), [("v.npy", np.save), ("v.npz", np.savez)])
def test_an_array_of_readings(name, save):
    save(name, values := np.random.default_rng(0).random((60, 12, 3), np.float32))
    series = bound(name, pd.DataFrame({"from": [0, 10], "to": [1, 11]})).source.series
    assert torch.equal(
        series.values, torch.tensor(values[:, [*map(int, series.ids.text.to_pylist())]])
    )


def test_the_ends_are_found_by_their_names_or_named():
    ends = EDGES.iloc[:, :2].reset_index(drop=True)
    usual = ends.set_axis(["origin_id", "destination_id"], axis=1).rename_axis("rel_id")
    own = ends.set_axis(["a", "b"], axis=1).assign(c="s0")[["c", "a", "b"]]
    expected = edge_list(bound())
    assert edge_list(bound(edges=saved(usual, index=True))) == expected
    assert edge_list(zoo.SignalTables(VALUES, own, source="a", target="b")) == expected
