"""Everything beyond this process: the cluster, files, Helm and HTTP endpoints."""
