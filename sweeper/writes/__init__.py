"""The gate that every write passes, the record of what each write did, and Kubernetes Events."""
