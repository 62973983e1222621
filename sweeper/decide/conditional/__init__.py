"""The decisions about one ConditionalTTL."""
