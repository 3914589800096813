"""The `Dataset` protocol, and a back end for each place where rows can live."""
