"""What every task shares: building, training, scoring and saving."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pyarrow as pa
import torch
from lightning import LightningModule, Trainer
from torch import Tensor, nn

from zoo.data import Problem
from zoo.data.module import DataModule, LightningPart
from zoo.data.stages import Fitted, Target
from zoo.errors import UserError
from zoo.graph import Graph, GraphInfo, Needs
from zoo.models import Encoder, Method
from zoo.ops import on_host, send
from zoo.options import Count, DropRate, Fraction, NonNegative, Positive, SearchSpace
from zoo.registry import Spec, create, small_parts
from zoo.tables.options import listed
from zoo.tasks.attaching import build, set_positive, started, suited
from zoo.tasks.checkpoint import FORMAT, read_checkpoint
from zoo.tasks.divergence import diverged, finite_outputs
from zoo.tasks.metrics import Direction, MetricName
from zoo.tasks.objectives import Objective
from zoo.tasks.optimization import Optimizer, Schedule, optimizers, refuse_idle, tell_of_skips
from zoo.tasks.predicting import Passes, Request, Vectors
from zoo.tasks.pretrained import Pretrained
from zoo.tasks.scoring import is_last_batch, monitored, score_stage


class Task(LightningPart, LightningModule):
    """A head, a loss and metrics around an encoder or a method.

    Args:
        encoder: The network to train.
        method: A way to predict with no gradient steps, in place of an encoder.
        lr: The learning rate.
        encoder_lr: The encoder's learning rate, if not the head's.
        weight_decay: The pull of the weights toward zero.
        optimizer: Adam adds the decay to the gradient; AdamW applies it directly. Adagrad suits
            embeddings.
        schedule: How the learning rate falls between the warm-up and the last epoch.
        warmup: The share of the steps over which the learning rate rises.
        label_smoothing: The share of each class label to spread over all classes.
        class_weights: `balanced`, or a weight for each class.
        monitor: The validation metric, or `loss`, that stops training and picks the best epoch.
            By default the task's own.
        pretrained: A run whose encoder, weights and feature transforms to start from.
        trainable_layers: Freeze all but so many of the pretrained encoder's last layers.
        embedding_lr: The learning rate of nodes' and relations' vectors, if not the encoder's.
        positive: Of two classes, the one that `ap` is for. By default `1`, `true` or `yes` where
            the classes are such a pair, and otherwise the rarer one in training.
        metrics: Registered metrics to report beside the task's own, such as `hits@50`.
    """

    added_options: ClassVar[tuple[str, ...]] = ("positive", "metrics")
    kind = "task"
    units: str
    target: ClassVar[Target | None]
    # None leaves it to `defaults`, which knows the data.
    default_encoder: ClassVar[Spec | None] = None
    # The defaults of `--patience` and `--trainer.max_epochs`.
    patience: ClassVar[int] = 100
    max_epochs: ClassVar[int] = 500
    search_space: ClassVar[SearchSpace] = {
        "lr": {"low": 1e-3, "high": 5e-2, "log": True},
        "weight_decay": {"low": 1e-6, "high": 1e-2, "log": True},
    }
    # For a task's own metrics, as an objective has them for its.
    directions: ClassVar[dict[str, Direction]] = {}
    # Whether its data gives `trained_id`, so that learned vectors can serve a grown graph.
    accepts_new_nodes = False
    # Whether links are held out, which pretraining must then hide too.
    holds_out_links = False
    objective: Objective

    def __init__(
        self,
        encoder: Encoder | None = None,
        *,
        method: Method | None = None,
        lr: Positive = 0.01,
        encoder_lr: Positive | None = None,
        weight_decay: NonNegative = 5e-4,
        optimizer: Optimizer = "adam",
        schedule: Schedule = "constant",
        warmup: Fraction = 0.0,
        label_smoothing: DropRate = 0.0,
        class_weights: Literal["balanced"] | list[float] | None = None,
        monitor: str | None = None,
        pretrained: Path | None = None,
        trainable_layers: Count | None = None,
        embedding_lr: Positive | None = None,
        positive: str | int | bool | None = None,
        metrics: list[MetricName] | MetricName | None = None,
    ) -> None:
        super().__init__()
        if method is not None and (encoder is not None or pretrained):
            raise UserError("A method takes the place of an encoder. Give only one of them.")
        if trainable_layers is not None and not pretrained:
            raise UserError("trainable_layers would freeze random weights. Give pretrained too.")
        if self.target != "classes" and (label_smoothing or class_weights):
            raise UserError("label_smoothing and class_weights apply only to classification.")
        if pretrained and encoder is None:
            encoder = Pretrained(pretrained).encoder(None)
        elif method is None and encoder is None and self.default_encoder:
            encoder = create(self.default_encoder, "encoder")
        self.arguments["encoder"] = self.encoder = encoder
        self.method = method
        self.automatic_optimization = method is None
        self.lr, self.encoder_lr, self.weight_decay = lr, encoder_lr, weight_decay
        self.embedding_lr = embedding_lr
        self.optimizer, self.schedule, self.warmup = optimizer, schedule, warmup
        self.label_smoothing, self.class_weights = label_smoothing, class_weights
        self.pretrained, self.trainable_layers = pretrained, trainable_layers
        self.info: GraphInfo | None = None
        self.fitted: Fitted | None = None
        self.data_spec: Spec | None = None
        # The supervised units of every run that has shaped these weights.
        self.lineage: list[dict[str, Any]] = []
        self.scores: dict[str, dict[str, float]] = {}
        # Once it is built for two classes, the name of the positive one.
        self.positive: str | None = None
        self.asked_monitor, self.asked_positive = monitor and monitor.removeprefix("val/"), positive
        self._metrics: list[str] = listed(metrics)
        self.frozen_norms: list[nn.Module] = []
        self._evaluated: list[Any] = []
        # Makers of an `optimizer` and an `lr_scheduler`, in place of its own.
        self.given: dict[str, Callable[[Any], Any]] = {}
        self.has_found_lr = False

    def defaults(self, info: GraphInfo) -> dict[str, Any]:
        """Values that suit this data, for the arguments that are None."""
        return {}

    def edge_inputs(self, info: GraphInfo) -> set[str]:
        """What the task itself reads of the edges, under the names that `Encoder.uses` lists."""
        return set()

    def make_objective(self, info: GraphInfo) -> Objective:
        raise NotImplementedError

    def build_head(self, info: GraphInfo) -> None:
        """Make `objective` and, for an encoder, the head."""
        raise NotImplementedError

    def forward(self, batch: Graph) -> Tensor:
        """The outputs for the batch's targets."""
        raise NotImplementedError

    def embed(self, batch: Graph) -> Tensor:
        """The encoder's vectors for the batch's targets."""
        raise NotImplementedError

    def loss(self, batch: Graph) -> Tensor:
        return self.objective.loss(self(batch), batch.y)

    def fit_labels(self, labels: Tensor) -> None:
        """Take what is needed from the training labels."""
        self.objective.fit(labels)

    def answers(self, batch: Graph) -> Tensor:
        """What a method is fitted on."""
        return self.objective.answers(batch.y)

    def metrics(self) -> dict[str, Callable[..., Any]]:
        """Functions of what `collect` gives. The first is the one to select by."""
        own = self.objective.metrics() | {"loss": self.objective.loss}
        return own | {name: self.objective.metric(name) for name in self.more_metrics(own)}

    def more_metrics(self, own: Collection[str]) -> list[str]:
        """The registered ones that the user has named, beside a task's own."""
        named, monitor = self._metrics, self.asked_monitor
        if monitor and monitor not in own and monitor.partition("@")[0] in small_parts("metric"):
            named = [*named, monitor]
        return [name for name in named if name not in own]

    def evaluate(self, batch: Graph) -> Any:
        """What the metrics need of a batch."""
        return finite_outputs(self, batch), on_host(batch.y)

    def collect(self, evaluated: list[Any]) -> tuple[Any, ...]:
        """The metrics' arguments, from all of a stage's batches."""
        out, labels = (torch.cat(column) for column in zip(*evaluated, strict=True))
        return out, send(labels, out.device)

    def predictions(self, passes: Passes, request: Request) -> Iterator[pa.Table]:
        """The table of `zoo predict`, in pieces."""
        return passes.tables(passes.select(request))

    def embeddings(self, passes: Passes, request: Request) -> Vectors:
        """What `zoo embed` writes."""
        rows = passes.select(request)
        return passes.examples.names(rows), passes.joined(rows, vectors=True)

    def finish(self, data: DataModule, make_trainer: Callable[..., Trainer]) -> bool:
        """Go on from the best weights, between validation and the test. Tells if they changed."""
        return False

    def needs(self) -> Needs:
        if (encoder := self.encoder) is None:
            return Needs()
        node_values, edge_values = encoder.footprint()
        return Needs(
            *(encoder.hops, encoder.trims, encoder.trains_on_all_nodes, encoder.prepare),
            takes_steps=True,
            selective=encoder.selective,
            prepare_key=encoder.prepare_key,
            node_bytes=4 * node_values,
            edge_bytes=4 * edge_values,
        )

    @property
    def model(self) -> Encoder | Method:
        model = self.method if self.encoder is None else self.encoder
        assert model is not None
        return model

    def require_encoder(self) -> Encoder:
        if self.encoder is None:
            raise UserError(f"{type(self.method).__name__} has no vectors. Train an encoder.")
        return self.encoder

    @property
    def monitor(self) -> tuple[str, Direction]:
        """The validation metric to select by, as it is logged, and its direction."""
        return monitored(self)

    def setup(self, stage: str) -> None:
        data = getattr(self.trainer, "datamodule", None)
        if not isinstance(data, DataModule):
            raise UserError("Give the Trainer one of zoo's data modules, as `datamodule=`.")
        problem = self.attach(data, labelled=stage != "predict")
        if stage == "fit":
            refuse_idle(self)
            # An unknown metric is refused now, not after the first epoch.
            monitored(self)
            self.lineage.append(problem.examples.record())
            self.data_spec = data.spec

    def attach(self, data: DataModule, labelled: bool = True) -> Problem:
        """Build for this data or, once built, check that it suits; and have it serve batches."""
        problem = started(self, data) if self.info is None else suited(self, data, labelled)
        for earlier in self.lineage if labelled else ():
            problem.examples.refuse_leak(earlier)
        data.serve(problem, self.needs())
        return problem

    def training_step(self, batch: Graph, batch_idx: int) -> Tensor | None:
        if self.method is not None:
            self.method.fit(batch, self.answers(batch))
            self.trainer.should_stop = self.trainer.is_last_batch
            return None
        for norm in self.frozen_norms:
            norm.eval()
        loss = self.loss(batch)
        # Reading the loss makes the host wait for a GPU. Weights that have gone wrong stay so.
        is_checked = loss.is_cpu or self.trainer.is_last_batch or batch_idx % 50 == 49
        if is_checked and not loss.isfinite():
            raise diverged(self, partial(self.loss, batch), self.current_epoch)
        size = _size_of(batch)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return loss

    def on_train_start(self) -> None:
        if self.automatic_optimization and self.lr != self._optimized_lr:
            # A finder has changed it, and a schedule would go back to the rate that it began with.
            self.has_found_lr = True
            self.trainer.strategy.setup_optimizers(self.trainer)

    def on_train_end(self) -> None:
        tell_of_skips(self.trainer)

    def validation_step(self, batch: Graph, batch_idx: int) -> None:
        if self.method is not None and self.trainer.sanity_checking:
            return
        if batch_idx % self.trainer.world_size == self.global_rank:
            self._evaluated.append(self.evaluate(batch))

    test_step = validation_step

    def predict_step(self, batch: Graph, batch_idx: int) -> Tensor:
        """Probabilities, or values in the user's units, for the batch's targets."""
        return self.objective.predict(finite_outputs(self, batch))

    def on_validation_batch_end(
        self, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        # By the epoch's end, a callback that averages weights has taken them out again.
        if is_last_batch(self.trainer, batch_idx):
            evaluated, self._evaluated = self._evaluated, []
            if self.method is None or not self.trainer.sanity_checking:
                score_stage(self, evaluated)

    on_test_batch_end = on_validation_batch_end

    def configure_optimizers(self) -> Any:
        self._optimized_lr = self.lr
        return optimizers(self) if self.automatic_optimization else []

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.info is not None
        checkpoint["zoo"] = {
            "format": FORMAT,
            "task": self.spec,
            "data": self.data_spec,
            "info": asdict(self.info),
            "fitted": self.fitted,
            "lineage": self.lineage,
            "positive": self.positive,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = checkpoint["zoo"]
        info = GraphInfo(**record["info"])
        if self.info is None:
            build(self, info)
        self.info, self.fitted = info, record["fitted"]
        self.data_spec, self.lineage = record["data"], record["lineage"]
        set_positive(self, record["positive"])
        if self._trainer is not None:
            self.setup("predict" if self.trainer.state.fn == "predict" else "restore")

    @classmethod
    def load_from_checkpoint(
        cls, checkpoint_path: Any, map_location: Any = None, *args: Any, **kwargs: Any
    ) -> Self:
        """`zoo.load`. Lightning's own would import what a foreign file names."""
        for name in kwargs.keys() - {"strict", "weights_only"}:
            raise UserError(f"{name} is fixed by the checkpoint. To change it, use `pretrained`.")
        if not isinstance(task := load(checkpoint_path), cls):
            raise UserError(f"{checkpoint_path} holds a {type(task).__name__}.")
        return task.to(map_location) if isinstance(map_location, str | torch.device) else task


def _size_of(batch: Graph) -> int:
    """How many examples it is about."""
    if batch.y is not None:
        return len(batch.y)
    name = next(name for name in ("answer_index", "pair_index", "target_index") if name in batch)
    return int(batch[name].size(-1))


def load(path: str | Path) -> Task:
    """The trained task in a run folder or a checkpoint file, on the CPU and ready to evaluate."""
    checkpoint = read_checkpoint(path)
    task: Task = create(checkpoint["zoo"]["task"], "task")
    task.on_load_checkpoint(checkpoint)
    task.load_state_dict(checkpoint["state_dict"])
    return task.eval()
