"""The pipeline from labelled rows to a condensate. Start at `pipeline.py`."""
