"""Tests to rerun with NUMBA_BOUNDSCHECK=1 and with NUMBA_CPU_NAME=generic."""
