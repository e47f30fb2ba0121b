"""Primitives on plain tensors. Each has a PyTorch form, and some have Numba and Triton forms."""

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
from zoo.ops.sparse import Features, Pattern, SparseMatrix, dense, first_rows, rows_of, unit_rows
from zoo.ops.transfer import on_host, precise, send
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
    "on_host",
    "pair_dots",
    "pair_scores",
    "pair_terms",
    "precise",
    "rectified_sum",
    "reference_forms",
    "relational_product",
    "rows_of",
    "send",
    "sinkhorn",
    "sparse_product",
    "spmm",
    "take_runs",
    "times",
    "top_k",
    "unit_rows",
]
