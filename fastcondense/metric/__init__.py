"""Choose the metric: scale the columns, then reduce them or learn a map."""
