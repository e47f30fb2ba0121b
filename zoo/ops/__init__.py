"""Primitives on plain tensors. Each has a PyTorch form, and a Numba form where that is faster."""

from zoo.ops.aggregate import max_aggregate, sparse_product, spmm, times
from zoo.ops.attention import attend, pair_scores
from zoo.ops.decoding import Matches, nearest, sinkhorn
from zoo.ops.dispatch import lasting, reference_forms
from zoo.ops.dropout import dropout
from zoo.ops.messages import rectified_sum
from zoo.ops.norm import batch_norm_relu
from zoo.ops.pair_vectors import PairTerms, pair_dots, pair_terms
from zoo.ops.pairs import common_neighbours, contains, distances, distinct
from zoo.ops.products import add_product, affine
from zoo.ops.ranking import count_above, top_k
from zoo.ops.relational import TypedEdges, modulated_sum, relational_product
from zoo.ops.similar import leading_directions
from zoo.ops.spans import take_runs
from zoo.ops.sparse import Features, Pattern, SparseMatrix, dense, first_rows, unit_rows
from zoo.ops.walks import Walker

__all__ = [
    "Features",
    "Matches",
    "PairTerms",
    "Pattern",
    "SparseMatrix",
    "TypedEdges",
    "Walker",
    "add_product",
    "affine",
    "attend",
    "batch_norm_relu",
    "common_neighbours",
    "contains",
    "count_above",
    "dense",
    "distances",
    "distinct",
    "dropout",
    "first_rows",
    "lasting",
    "leading_directions",
    "max_aggregate",
    "modulated_sum",
    "nearest",
    "pair_dots",
    "pair_scores",
    "pair_terms",
    "rectified_sum",
    "reference_forms",
    "relational_product",
    "sinkhorn",
    "sparse_product",
    "spmm",
    "take_runs",
    "times",
    "top_k",
    "unit_rows",
]
