"""The functions that the config has and a ConditionalTTL has not, with the answers of Kubernetes 1.34."""
