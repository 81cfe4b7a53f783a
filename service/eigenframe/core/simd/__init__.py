"""Sixteen values at once for Numba kernels, lowered to LLVM's portable vectors."""
