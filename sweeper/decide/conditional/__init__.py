"""The decisions about one ConditionalTTL: checking its spec, evaluating its conditions, and planning its teardown."""
