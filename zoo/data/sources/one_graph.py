"""The shape of data that is a single graph."""

from dataclasses import replace
from typing import Any

from zoo.data.examples.base import Examples, Question
from zoo.data.examples.edges import EdgeExamples
from zoo.data.examples.links import LinkExamples
from zoo.data.examples.nodes import NodeExamples
from zoo.data.examples.one_graph import OneGraphExamples
from zoo.data.examples.splits import SplitRule
from zoo.data.examples.unlabelled import ClusterExamples, UnlabelledExamples
from zoo.data.module import DataModule
from zoo.data.problem import Problem
from zoo.data.samplers.plan import Plan, SamplerName, Sampling
from zoo.data.samplers.subgraphs import require_metis
from zoo.data.source import RawGraph
from zoo.data.stages import Fitted
from zoo.data.transforms.one_graph import Assembly, GraphTransforms, Usual
from zoo.data.transforms.rewiring import Rewiring
from zoo.data.transforms.scaling import Scaling
from zoo.data.transforms.structure import Structure
from zoo.errors import UserError, some, unknown
from zoo.graph import Graph
from zoo.options import Count, DropRate, Size

_EXAMPLES: dict[str, Any] = {
    "nodes": NodeExamples,
    "links": LinkExamples,
    "edges": EdgeExamples,
    "clusters": ClusterExamples,
    "unlabelled nodes": UnlabelledExamples,
    "unlabelled links": UnlabelledExamples,
}
SPLITS = ("public", "random", "kfold", "time", "group")


class OneGraph(DataModule):
    """A single graph. A subclass supplies it in `load`.

    Args:
        split: `public` (the dataset's own), `random` (stratified) or `kfold`. By default the
            dataset's own where it has one, and otherwise random.
        split_index: Which of the dataset's own splits, which fold, or which random draw.
        val_size: The share to validate on, where the split is made here: by default 0.2 of the
            labelled nodes, 0.05 of the links, or 0.1 of links that are split by time.
        test_size: The share to test on: by default 0.2, or 0.1 of links that are not split by time.
        folds: How many folds `kfold` makes.
        scaling: Give each row of features unit `l1` or `l2` norm, or each column a `standard` or
            `minmax` range. `tfidf` weighs each column by its rarity, and then takes `l2`.
        svd: Reduce the features to so many components before scaling.
        structure: Features to compute from the edges. By default none, unless the nodes have no
            others. `community`, `spectral` and `node2vec` cannot be computed for later nodes.
        knn: Link each node to so many whose features are most like its own.
        rewire: Add edges for information that must travel far: `shortcuts` to random nodes of the
            same component, or `diffusion` from those with the highest personalised PageRank.
        rewire_edges: How many for each node.
        batch_size: How many nodes or pairs a training step is about; for `cluster`, how many nodes
            it holds. With no sampler, nodes come with their exact neighbourhoods.
        labels_per_class: Train on only so many nodes of each class.
        sampler: Train on the `whole` graph, or on samples: `neighbour`, `saint` (GraphSAINT) or
            `cluster` (Cluster-GCN). By default chosen by the graph's size and the memory.
        fanout: For `neighbour`, how many of a node's edges to draw at each hop; -1 takes all. By
            default 15, 10 and then 5.
        sample_by_weight: Draw them in proportion to their weights.
        sampled_evaluation: Also score nodes on such samples, and not exactly.
        walk_length: For `saint`, how many steps to walk from each node that a batch is about.
        cluster_size: For `cluster`, about how many nodes each has.
        workers: Threads that make batches ahead of training. By default 4, and none on the CPU.
    """

    def __init__(
        self,
        *,
        split: str | None = None,
        split_index: Count = 0,
        val_size: DropRate | None = None,
        test_size: DropRate | None = None,
        folds: Size = 5,
        scaling: Scaling | None = None,
        svd: Size | None = None,
        structure: list[Structure] | Structure | None = None,
        knn: Size | None = None,
        rewire: Rewiring | None = None,
        rewire_edges: Size = 4,
        batch_size: Size | None = None,
        labels_per_class: Size | None = None,
        sampler: SamplerName | None = None,
        fanout: list[int] | int | None = None,
        sample_by_weight: bool = False,
        sampled_evaluation: bool = False,
        walk_length: Size = 2,
        cluster_size: Size = 250,
        workers: Count | None = None,
    ) -> None:
        super().__init__()
        if split not in (None, *SPLITS):
            raise unknown("split", str(split), SPLITS)
        self.rule = SplitRule(split, split_index, folds, val_size, test_size, labels_per_class)
        structures = [structure] if isinstance(structure, str) else structure
        self.assembly = Assembly(scaling, svd, structures, knn, rewire, rewire_edges)
        fanout = [fanout] if isinstance(fanout, int) else fanout
        if fanout is not None and (not fanout or any(n == 0 or n < -1 for n in fanout)):
            raise UserError("fanout needs a count above 0 for each hop, or -1 for all the edges.")
        if fanout or sample_by_weight or sampled_evaluation:
            if sampler not in (None, "neighbour"):
                raise UserError(
                    "fanout, sample_by_weight and sampled_evaluation are the neighbour sampler's."
                )
            sampler = "neighbour"
        sampling = Sampling(fanout, sample_by_weight, walk_length, cluster_size, sampled_evaluation)
        self.batching = Plan(batch_size=batch_size, sampling=sampling, sampler=sampler)
        self.workers = workers

    def load(self) -> RawGraph:
        raise NotImplementedError

    def source_settings(self) -> dict[str, Any]:
        return self.settings_beyond(OneGraph)

    def examples(self, source: RawGraph, question: Question) -> Examples:
        if (kind := _EXAMPLES.get(question.units)) is None:
            raise UserError(
                f"{self.title} is one graph; it cannot serve a task on {question.units}."
            )
        if issubclass(kind, NodeExamples) and not question.split:
            kind = NodeExamples
        examples: Examples = kind(source, question, self.rule)
        return examples

    def usual_structure(self, examples: OneGraphExamples) -> Usual:
        return examples.structure

    def fit_transforms(self, examples: OneGraphExamples) -> tuple[GraphTransforms, Graph]:
        if self.batching.sampler == "cluster":
            require_metis()
        view, usual = examples.views["train"], self.usual_structure(examples)
        return GraphTransforms.fit(examples.source, view, self._assembly, usual)

    def load_transforms(self, fitted: Fitted) -> GraphTransforms:
        return GraphTransforms.load(fitted, self._assembly)

    def summary(self, problem: Problem) -> list[str]:
        source = problem.examples.source
        if source.ids is None:
            return []
        graph, types = problem.graph(problem.examples.views["test"]), source.ids.by_type
        kinds = [f"{len(ids):,} {kind}" for kind, ids in types.items() if len(types) > 1]
        counts = [f"{source.num_nodes:,} nodes" + (f" ({some(kinds)})" if kinds else "")]
        counts.append(f"{graph.num_edges:,} edges, counting each direction")
        if len(relations := problem.transforms.columns.get("relations", [])) > 1:
            counts.append(f"{len(relations):,} relations")
        return [f"The graph has {', '.join(counts)}.", *super().summary(problem)]

    @property
    def _assembly(self) -> Assembly:
        return replace(self.assembly, reading=self.source_settings())
