"""Tests of `fastcondense/metric`."""
