import pytest
import torch
from torch import nn

import zoo
from tests.support import Toy, assert_same_weights, trainer

KINDS = [
    ("NodeClassification", "class", "accuracy"),
    ("NodeClassification", "binary", "auroc"),
    ("NodeClassification", "multilabel", "auroc"),
    ("NodeRegression", "value", "r2"),
    ("NodeRegression", "values", "r2"),
]


@pytest.mark.parametrize(("name", "labels", "metric"), KINDS)
@pytest.mark.parametrize("model", ["encoder", "method"])
def test_it_learns_under_a_stock_trainer_and_loads_again(name, labels, metric, model):
    part = zoo.GCN() if model == "encoder" else zoo.LabelPropagation()
    task, data, fitter = getattr(zoo, name)(**{model: part}), Toy(labels), trainer(40)
    fitter.fit(task, data)
    (scores,) = fitter.test(task, data, verbose=False)
    assert scores[f"test/{metric}"] > (0.3 if metric == "r2" else 0.7)
    fitter.save_checkpoint("model.ckpt")
    assert trainer().test(zoo.load("model.ckpt"), Toy(labels), verbose=False) == [scores]


@pytest.mark.parametrize(("name", "labels", "metric"), KINDS)
def test_test_labels_do_not_reach_the_weights(name, labels, metric):
    options = {"model.class_weights": "balanced"} if name == "NodeClassification" else {}
    right, wrong = (
        zoo.fit(model=name, data=Toy(labels, wrong_test_labels=flag), patience=5, **options)
        for flag in (False, True)
    )
    states = [dict(run.task.state_dict()) for run in (right, wrong)]
    assert_same_weights(*states)
    assert right.results["val"] == wrong.results["val"]
    assert right.results["test"][metric] > wrong.results["test"][metric]


def test_mini_batches_score_as_the_whole_graph_does():
    task = zoo.NodeClassification()
    trainer().fit(task, Toy(batch_size=8))
    whole, cut = (trainer().test(task, Toy(batch_size=n), verbose=False)[0] for n in (None, 4))
    assert cut == pytest.approx(whole, rel=1e-5)


@pytest.mark.parametrize("precision", ["64-true", "bf16-true"])
@pytest.mark.parametrize("scaling", [None, "standard"])
def test_true_precisions(precision, scaling):
    task = zoo.NodeClassification(encoder=zoo.GAT())
    trainer(30, precision=precision).fit(task, Toy(weighted=True, scaling=scaling))
    assert task.scores["val"]["accuracy"] > 0.7


def test_consistency_adds_the_distance_from_the_sharpened_mean():
    data = Toy()
    task = zoo.NodeClassification(encoder=zoo.GRAND(), consistency=2, consistency_temperature=0.5)
    task.attach(data)
    task.eval()
    (batch,) = data.train_dataloader()
    p = task(data.problem.graph()).softmax(1)
    distance = (p - p**2 / (p**2).sum(1, keepdim=True)).square().sum(1).mean()
    expected = nn.functional.cross_entropy(task(batch), batch.y) + 2 * distance
    torch.testing.assert_close(task.loss(batch), expected)


def test_optimizer_options_reach_the_optimizer():
    encoder = zoo.GCNII(num_layers=2, conv_weight_decay=0.3)
    task = zoo.NodeClassification(
        encoder=encoder,
        lr=0.1,
        encoder_lr=0.02,
        weight_decay=0,
        optimizer="adamw",
        schedule="linear",
    )
    (fitter := trainer(4)).fit(task, Toy())
    (optimizer,) = fitter.optimizers
    assert isinstance(optimizer, torch.optim.AdamW)
    groups = {(g["initial_lr"], g["weight_decay"], g["lr"]) for g in optimizer.param_groups}
    assert groups == {(0.02, 0, 0), (0.02, 0.3, 0), (0.1, 0, 0)}


def test_a_loss_that_is_not_finite_names_the_first_layer_that_is_not():
    task, data = zoo.NodeClassification(encoder=zoo.GCN(num_layers=4)), Toy()
    task.attach(data)
    task.encoder.blocks[1].conv.linear.bias.data[0] = torch.nan
    with pytest.raises(zoo.UserError, match=r"(?s)is encoder\.blocks\.1\.conv.*learning rate"):
        trainer(num_sanity_val_steps=0).fit(task, data)


def test_the_run_says_what_the_encoder_ignores(caplog):
    zoo.NodeClassification(encoder=zoo.GCN()).attach(Toy(weighted=True))
    assert not caplog.text
    zoo.NodeClassification(encoder=zoo.GraphSAGE(aggr="max")).attach(Toy(weighted=True))
    assert "GraphSAGE does not use the edges' weights" in caplog.text


def test_label_propagation_gives_unreached_nodes_the_training_mean():
    graph = zoo.Graph(edge_index=torch.tensor([[0], [3]]), num_nodes=5, n_id=torch.arange(5))
    method = zoo.LabelPropagation()
    method.fit(graph.replace(target_index=torch.arange(3)), torch.tensor([[6.0], [0.0], [0.0]]))
    scores = method.score(graph.replace(target_index=torch.tensor([3, 4])))
    assert scores[:, 0].tolist() == pytest.approx([6, 2])
