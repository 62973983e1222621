"""The gate that every write goes through, the record of what each write did, and Kubernetes Events."""
