"""`sweeper check`: compares a plan for manifests with the results that the manifests say they expect."""
