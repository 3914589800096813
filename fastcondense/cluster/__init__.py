"""k-means, mini-batch k-means, k-medoids and colour quantisation."""
