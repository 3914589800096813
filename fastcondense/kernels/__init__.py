"""Numba alone: SIMD primitives, search, tree and fused passes."""
