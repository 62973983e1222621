"""The cascade: everything that Kubernetes or Helm deletes because of one removal.

Guards, backups, `explain` and the storage figure all get their answer here. `tree` has the rules of the cascade,
`removals` is the way in, `dependents` searches downward from an owner, and `owners` looks upward from a dependent.
"""
