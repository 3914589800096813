"""Tests of `fastcondense/cli`."""
