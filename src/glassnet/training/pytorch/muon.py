"""`optimisers.muon_step` for all matrices at once. On a GPU, a small product is mostly its launch."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from glassnet.training.optimisers import DECAY, L2, LR, MOMENTUM, NEWTON_SCHULZ


class Muon:
    """Matrices of one width are stacked, upright. Rows of zeros even their heights, and change nothing."""

    def __init__(self, matrices: list[tuple[slice, int]], device: torch.device, dtype: torch.dtype) -> None:
        first, stop = matrices[0][0].start, matrices[-1][0].stop
        self._place, self._dtype, zero = slice(first, stop), dtype, stop - first
        tables = [(torch.arange(place.start, place.stop) - first).view(-1, n) for place, n in matrices]
        tables = sorted((t.T if len(t) < t.shape[1] else t for t in tables), key=lambda t: t.shape[1])
        self._stacks, self._sizes = [], torch.empty(zero)
        for _, alike in itertools.groupby(tables, key=lambda table: table.shape[1]):
            self._stacks.append(pad_sequence(list(alike), batch_first=True, padding_value=zero).to(device))
        for table in tables:
            self._sizes[table] = 0.2 * math.sqrt(len(table))
        self._sizes, self._directions = self._sizes.to(device), torch.zeros(zero + 1, device=device)

    def step(self, row: list[float], parameters: Tensor, gradient: Tensor, velocity: Tensor) -> None:
        parameters, gradient, velocity = (flat[self._place] for flat in (parameters, gradient, velocity))
        gradient = gradient.add(parameters, alpha=row[L2])
        torch.add(gradient, velocity, alpha=row[MOMENTUM], out=velocity)
        torch.add(gradient, velocity, alpha=row[MOMENTUM], out=self._directions[:-1])
        a, b, c = NEWTON_SCHULZ
        for stack in self._stacks:
            x = self._directions[stack]
            x = (x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)).to(self._dtype)
            for _ in range(5):
                gram = x.mT @ x
                x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
            self._directions[stack] = x.float()
        parameters.mul_(1 - row[DECAY]).addcmul_(self._directions[:-1], self._sizes, value=-row[LR])
