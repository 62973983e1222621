# An example policy. Test it with:
#   sweeper check --config sweeper.yaml -f tests --at +10d
protect:
  namespaces: ["*-prod"]
rules:
  - name: idle-previews
    description: a preview that has been scaled to zero for a week
    resource: deployments
    namespaceSelector: env=preview
    when: object.spec.replicas == 0
    ttl: 7d
  - name: unused-claims
    description: a claim that nothing has mounted for a month
    resource: persistentvolumeclaims
    unused: true
    ttl: 30d
holds:
  - name: legal
    selector: legal-hold
