"""Tests of `fastcondense/data`."""
