"""Tests of `fastcondense/model`."""
