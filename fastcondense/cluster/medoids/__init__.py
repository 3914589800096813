"""k-medoids: the distances, the first medoids, and the swaps that improve them."""
