"""The connection to Kubernetes: the API client, logins, discovery, manifests on disk, and running Helm."""
