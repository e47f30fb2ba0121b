import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import zoo
from tests.links import KINDS, fit, link_frame, link_tables
from zoo.tasks.links import scoring, suggestions


def trained(kind, task="LinkPrediction", frame=None, epochs=2, **options):
    """From a file, so that the run can find its data again."""
    frame = link_frame() if frame is None else frame
    frame.to_csv("links.csv", index=False)
    data = link_tables(kind, "links.csv", **options)
    return fit(task, data, epochs, out="run").path


@pytest.mark.parametrize("kind", KINDS)
def test_top_links_are_the_best_of_all_pairs_that_are_not_known(kind, monkeypatch):
    run = trained(kind)
    monkeypatch.setattr(scoring, "_SCORES_AT_ONCE", 1)
    frame, typed = link_frame(), kind == "typed"
    top = zoo.predict(run, top_k=3, of_relation="likes" if typed else None)
    every = pd.DataFrame(itertools.product(set(frame.a), set(frame.b)), columns=["a", "b"])
    scored = zoo.predict(run, pairs=every.assign(kind="LIKES"))
    rows = frame[frame.kind == "Likes"] if typed else frame
    known = set(zip(rows.a, rows.b, strict=True))
    known |= {pair[::-1] for pair in known if kind not in ("typed", "bipartite")}
    assert scored.known.tolist() == [pair in known for pair in zip(every.a, every.b, strict=True)]
    new = scored[~scored.known & ((scored.source != scored.target) | (kind == "bipartite"))]
    best = new.sort_values("score", ascending=False).groupby("source").head(3)
    best, top = (each.sort_values(["source", "score"]) for each in (best, top))
    assert top.source.tolist() == best.source.tolist()
    assert top.score.tolist() == pytest.approx(best.score.tolist(), abs=1e-4)
    assert top["rank"].tolist() == [3, 2, 1] * frame.a.nunique()


def test_a_shortlist_finds_the_best_links_of_a_perceptron(monkeypatch):
    run = trained("plain", frame=link_frame(400, 2400, groups=40), epochs=8)
    exact = zoo.predict(run, top_k=3)
    monkeypatch.setattr(suggestions, "EXACT_UP_TO", 0)
    monkeypatch.setattr(suggestions, "_SHORTLIST", 60)
    assert len(zoo.predict(run, top_k=3).merge(exact, on=["source", "target"])) > 0.9 * len(exact)


def test_the_command_writes_links_for_chosen_nodes_and_scores_a_file(zoo_command):
    frame = link_frame().replace({"n1": "=1+1", "n2": "007"})
    trained("typed", frame=frame)
    pd.Series(["007", "=1+1"]).to_csv("ids.csv", index=False, header=False)
    zoo_command("predict --ckpt_path run --output top.csv --select ids.csv --top_k 2")
    top = pd.read_csv("top.csv", dtype=str)
    assert list(top) == ["source", "relation", "target", "rank", "score"]
    assert set(top.source) == {"007", "'=1+1"}
    assert set(top.relation) == {"Likes", "Knows"}
    frame[["kind", "b", "a"]][:5].to_csv("pairs.csv", sep=";", index=False)
    zoo_command("predict --ckpt_path run --output scores.parquet --pairs pairs.csv")
    scores = pd.read_parquet("scores.parquet")
    assert scores[["source", "target"]].values.tolist() == frame[["a", "b"]][:5].values.tolist()
    assert scores.known.all()


def test_a_heuristic_suggests_only_what_it_has_evidence_for():
    run = trained("plain", zoo.LinkPrediction(method=zoo.CommonNeighbours()))
    top = zoo.predict(run, top_k=50)
    assert len(top)
    assert all(
        (int(a[1:]) - int(b[1:])) % 3 == 0 for a, b in zip(top.source, top.target, strict=True)
    )


def test_new_nodes_get_links_from_new_tables():
    run = trained("timed")
    grown = pd.concat([link_frame(), link_frame()[:3].assign(a="fresh", day=999)])
    assert set(zoo.predict(run, "new", edges=grown).source) == {"fresh"}


@pytest.mark.parametrize("kind", ["plain", "timed"])
def test_edges_with_a_blank_label_are_predicted_in_their_order(kind):
    frame = link_frame(rows=1200).assign(good=lambda rows: np.where(rows.amount > 0, "yes", "no"))
    truth = frame[-30:].copy()
    frame.loc[truth.index, "good"] = None
    run = trained(kind, "EdgeClassification", frame, 20, label="good", edge_features="amount")
    for found in (zoo.predict(run), zoo.predict(run, pairs=truth)):
        assert found[["source", "target"]].values.tolist() == truth[["a", "b"]].values.tolist()
        assert roc_auc_score(truth.good == "yes", found.probability_yes) > 0.9


@pytest.mark.parametrize("kind", ["directed", "timed"])
def test_an_edges_own_label_is_no_input_to_its_prediction(kind):
    run, frame = trained(kind, "EdgeRegression", label="rating"), link_frame()
    changed = frame.assign(rating=frame.rating.where(frame.index != 7, 1000))
    found = [zoo.predict(run, pairs=frame[7:8], edges=rows) for rows in (frame, changed)]
    pd.testing.assert_frame_equal(*found)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"pairs": pd.DataFrame({"a": ["n1"], "b": ["nobody"], "kind": "Likes"})}, "'nobody'"),
        ({"pairs": pd.DataFrame({"a": ["n1"], "b": ["n2"], "kind": "Hates"})}, "no relation"),
        ({"pairs": pd.DataFrame({"a": ["n1"], "b": ["n2"]})}, "column of relations"),
        ({"pairs": link_frame(), "top_k": 3}, "--top_k does not apply"),
        ({"top_k": 10**6}, "from 1 to 10,000"),
        ({"of_relation": "like"}, "Did you mean Likes"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(request_, message):
    with pytest.raises(zoo.UserError, match=message):
        zoo.predict(trained("typed", epochs=1), **request_)
