# Fields of operators that uses.json lacks, model-labelled from each project's example manifests or API types. Each
# entry is a target's kind, then a path below `spec`. `+key` is a `{name, key}` pair, and `[]` a list of names.
percona-server-mongodb:
  - Secret imagePullSecrets.name
  - Secret secrets.users
  - Secret secrets.encryptionKey
  - Secret secrets.ssl
  - Secret secrets.sslInternal
  - Secret secrets.keyFile
  - Secret secrets.vault
  - Secret secrets.ldapSecret
  - Secret secrets.sse
  - ServiceAccount replsets.serviceAccountName
  - Secret replsets.sidecarVolumes.secret.secretName
  - ConfigMap replsets.sidecarVolumes.configMap.name
minio:
  - Secret users.name
  - Secret configuration.name
  - Secret externalCaCertSecret.name
  - Secret externalCertSecret.name
  - Secret externalClientCertSecret.name
  - Secret externalClientCertSecrets.name
  - Secret imagePullSecret.name
  - ServiceAccount serviceAccountName
volsync:
  - PersistentVolumeClaim sourcePVC
  - Secret rsync.sshKeys
  - Secret rclone.rcloneConfig
  - Secret restic.repository
  - Secret restic.customCA.secretName
awx:
  - Secret ingress_tls_secret
  - Secret route_tls_secret
  - Secret admin_password_secret
  - Secret broadcast_websocket_secret
  - Secret secret_key_secret
  - Secret postgres_configuration_secret
  - Secret old_postgres_configuration_secret
  - Secret ee_pull_credentials_secret
  - Secret image_pull_secrets []
  - PersistentVolumeClaim projects_existing_claim
  - Secret ldap_cacert_secret
  - Secret ldap_password_secret
  - Secret bundle_cacert_secret
mariadb:
  - Secret rootPasswordSecretKeyRef.name +key
  - Secret passwordSecretKeyRef.name +key
  - Secret imagePullSecrets.name
  - PersistentVolumeClaim volumes.persistentVolumeClaim.claimName
  - Secret connection.secretName
  - ConfigMap myCnfConfigMapKeyRef.name +key
k8up:
  - Secret backend.repoPasswordSecretRef.name +key
  - Secret backend.envFrom.secretRef.name
  - ConfigMap backend.envFrom.configMapRef.name
  - Secret backend.s3.accessKeyIDSecretRef.name +key
  - Secret backend.gcs.accessTokenSecretRef.name +key
  - Secret backend.azure.accountNameSecretRef.name +key
  - Secret backend.b2.accountKeySecretRef.name +key
  - Secret backend.rest.passwordSecretReg.name +key
victoriametrics:
  - Secret jwt.publicKeyRefs.name +key
  - Secret passwordRef.name +key
  - Secret tokenRef.name +key
  - Secret targetRefs.targetRefBasicAuth.username.name +key
  - Secret targetRefs.targetRefBasicAuth.password.name +key
nginx:
  - Secret apiKey.clientSecret
  - Secret basicAuth.secret
  - Secret egressMTLS.tlsSecret
  - Secret egressMTLS.trustedCertSecret
  - Secret ingressMTLS.clientCertSecret
  - Secret jwt.secret
  - Secret oidc.clientSecret
mongodb-community:
  - Secret security.tls.certificateKeySecretRef.name
  - ConfigMap security.tls.caConfigMapRef.name
  - Secret users.passwordSecretRef.name
keycloak:
  - Secret db.usernameSecret.name +key
  - Secret db.passwordSecret.name +key
  - Secret http.tlsSecret
  - ConfigMap cache.configMapFile.name +key
  - Secret truststores.x.secret.name
  - Secret bootstrapAdmin.user.secret
strimzi:
  - Secret clusters.authentication.passwordSecret.secretName
  - Secret clusters.tls.trustedCertificates.secretName
redis:
  - Secret kubernetesConfig.redisSecret.name +key
  - Secret kubernetesConfig.imagePullSecrets.name
  - ConfigMap redisConfig.additionalRedisConfig
  - Secret TLS.secret.secretName
  - Secret acl.secret.secretName
  - ConfigMap redisSentinelConfig.additionalSentinelConfig
  - Secret redisSentinelConfig.redisReplicationPassword.secretKeyRef.name +key
  - ConfigMap storage.volumeMount.volume.configMap.name
rook:
  - Secret inputCredentials.secretName
  - Secret gateway.sslCertificateRef
  - Secret gateway.caBundleRef
  - Secret security.kms.tokenSecretName
  - Secret security.s3.tokenSecretName
fluent:
  - Secret imagePullSecrets.name
  - PersistentVolumeClaim positionDB.persistentVolumeClaim.claimName
  - Secret secrets []
  - Secret volumes.secret.secretName
  - Secret envVars.valueFrom.secretKeyRef.name +key
fleet:
  - Secret clientSecretName
  - Secret helmSecretName
  - Secret helmSecretNameForPaths
  - Secret ociRegistry.authSecretName
vault-secrets:
  - ServiceAccount kubernetes.serviceAccount
  - Secret jwt.secretRef
  - ServiceAccount jwt.serviceAccount
  - Secret appRole.secretRef
  - Secret aws.secretRef
  - ServiceAccount aws.irsaServiceAccount
