# Prometheus Operator: v1; AlertmanagerConfig, PrometheusAgent and ScrapeConfig v1alpha1.
# The servers' containers, volumes and accounts are found by the built-in walk of a Pod's spec.
references:
  - target: secrets
    from: servicemonitors.monitoring.coreos.com
    paths: &secrets
      - spec.**.secret.name
      - spec.**.*Secret.name
      - spec.**.*Key.name
      - spec.**.credentials.name
      - spec.**.username.name
      - spec.**.*assword.name
      - spec.**.*oken.name
      - spec.**.tokenRef.name
      - spec.**.tokenID.name
      - spec.**.*Url.name
      - spec.**.*URL.name
      - spec.**.proxyConnectHeader.*.name
      - spec.**.objectStorageConfig.name
      - spec.**.tracingConfig.name
      - spec.additional*Configs.name
      - spec.alertRelabelConfigs.name
      - spec.alertmanagersConfig.name
      - spec.queryConfig.name
      - spec.configSecret
      - spec.secrets
  - target: configmaps
    from: servicemonitors.monitoring.coreos.com
    paths: &configmaps [spec.**.configMap.name, spec.configMaps]
  - {target: secrets, from: podmonitors.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: podmonitors.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: probes.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: probes.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: scrapeconfigs.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: scrapeconfigs.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: alertmanagerconfigs.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: alertmanagerconfigs.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: prometheuses.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: prometheuses.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: prometheusagents.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: prometheusagents.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: alertmanagers.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: alertmanagers.monitoring.coreos.com, paths: *configmaps}
  - {target: secrets, from: thanosrulers.monitoring.coreos.com, paths: *secrets}
  - {target: configmaps, from: thanosrulers.monitoring.coreos.com, paths: *configmaps}
  - target: secrets
    from: alertmanagers.monitoring.coreos.com
    when: '!has(object.spec) || !has(object.spec.configSecret)'
    name: '"alertmanager-" + object.metadata.name'
