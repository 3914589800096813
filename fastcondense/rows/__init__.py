"""Where rows live, and how a pass runs over them."""
