"""The cascade: everything that Kubernetes or Helm deletes because of one removal.

Guards, backups, `explain` and the storage figure all get their answer here. `tree` has the rules of the cascade,
`removals` is the way in, `dependents` searches downward from an owner, and `lineage` looks upward from any object.
`controllers`, `uninstall` and `gitops` say what is deleted without an ownerReference. `managers` finds the Argo CD
and Flux objects above an object, and `deployers` adds the Helm releases.
"""
