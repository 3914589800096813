"""Tests of `fastcondense/estimators`."""
