"""A Transformer layer for many short sequences."""

from torch import Tensor, nn
from torch.nn import functional as F

from zoo import ops


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return ops.affine(input, self.weight.T, self.bias)


class TransformerLayer(nn.Module):
    """BERT's block, with each norm after its sum.

    Torch's own spends most of its time on the CPU drawing dropout masks.
    """

    def __init__(self, width: int, inner: int, heads: int, dropouts: tuple[float, float]) -> None:
        super().__init__()
        self.heads, (self.dropout, self.attention_dropout) = heads, dropouts
        self.qkv, self.mix = _Linear(width, 3 * width), _Linear(width, width)
        self.up, self.down = _Linear(width, inner), _Linear(inner, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        for layer in (self.qkv, self.mix, self.up, self.down):
            nn.init.normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)

    def forward(self, h: Tensor, bias: Tensor) -> Tensor:
        # Each is [sequences, heads, length, width / heads].
        q, k, v = self.qkv(h).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT).mul_(q.size(3) ** -0.5).add_(bias).softmax(3)
        heard = ops.dropout(weights, self.attention_dropout, self.training) @ v
        heard = self.mix(heard.transpose(1, 2).flatten(2))
        h = self.norms[0](h + ops.dropout(heard, self.dropout, self.training))
        thought = self.down(F.gelu(self.up(h)))
        out: Tensor = self.norms[1](h + ops.dropout(thought, self.dropout, self.training))
        return out
