"""The commands about single objects: `explain` says when and why one is deleted, and `extend` postpones that."""
