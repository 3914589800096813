"""Tests of `fastcondense/cluster`."""
