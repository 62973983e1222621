"""Generated clusters and configs, and an independent oracle that checks the six laws on them."""
