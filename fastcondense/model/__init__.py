"""The fitted model: predict, sample, save and load."""
