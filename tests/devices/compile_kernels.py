"""Calls each Triton form with its launches turned into compilations, for a GPU that is not here."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from zoo.ops import SparseMatrix
from zoo.ops import triton_forms as forms
from zoo.ops import triton_kernels as kernels

compiled = set()


def compile_only(kernel, *arguments, grid, warmup, **options):
    given = dict(zip(kernel.params, arguments, strict=True))
    constants = {p.name: x for p, x in given.items() if p.is_constexpr or x is None}
    types = {
        p.name: "constexpr" if p.name in constants else mangle_type(x) for p, x in given.items()
    }
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    assert triton.compile(ASTSource(kernel, types, constants), target, options).asm["cubin"]
    compiled.add(kernel.__name__)


JITFunction.run, forms._PIECES_FROM = compile_only, 0
pattern = SparseMatrix.from_tensor(torch.ones(2, 2)).pattern
x, scores, weights = torch.ones(2, 48), torch.ones(4, 3), torch.ones(1, 48, 48)
forms.weighted_sum(pattern, scores[:, :1], x.half())
forms.Attend.apply(scores, x.bfloat16().requires_grad_(), scores, pattern).sum().backward()
forms.segment_products(borders := torch.tensor([[0, 0, 2]]), x, weights, x)
forms.add_segment_outers(borders, x, x, weights)
forms.pass_positive(x, forms.masked(x, 0.5, 1 << 40, relu=True), 2.0)
public = {name for name, each in vars(kernels).items() if isinstance(each, JITFunction)}
print({name for name in public - compiled if name[0] != "_"} or "all compiled")
