"""The processor that kernels are compiled for, and the tiles that fit its registers."""

import os

import llvmlite.binding as llvm

# Numba's own variables, with Numba's meaning.
NAME: str = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES: str = os.environ.get(
    "NUMBA_CPU_FEATURES", "" if NAME == "generic" else llvm.get_host_cpu_features().flatten()
)
TRIPLE: str = llvm.get_process_triple()

_has = set(FEATURES.split(","))
LANES = 16 if "+avx512f" in _has else 8 if "+avx" in _has else 4  # floats in one vector register
REGISTERS = 32 if LANES == 16 or TRIPLE.startswith(("aarch64", "arm64")) else 16
WIDEST_TILE = 4 if REGISTERS == 32 else 3  # in vectors
# Dot products of bfloat16 pairs. AMD's do twice the work of a float32 multiply-add in the same time.
# No other maker's have been timed with these kernels, so those stay with float32.
HAS_BFLOAT16 = "+avx512bf16" in _has and NAME.startswith("znver")


def tile_rows(vectors: int) -> int:
    """The most rows of accumulators that leave registers for one row of B and one value of A.

    Each row also needs an integer register for its address, so more than 8 would spill those.
    """
    return min(8, (REGISTERS - vectors - 1) // vectors)
