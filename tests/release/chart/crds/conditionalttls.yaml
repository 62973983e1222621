apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: conditionalttls.cleaner.vtex.io
spec:
  group: cleaner.vtex.io
  scope: Namespaced
  names:
    kind: ConditionalTTL
    listKind: ConditionalTTLList
    plural: conditionalttls
    singular: conditionalttl
    shortNames: [cttl]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: TTL, type: string, jsonPath: .spec.ttl}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
      schema:
        openAPIV3Schema:
          description: Tears down its targets and a Helm release once its TTL has passed and its conditions hold.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [ttl]
              properties:
                ttl:
                  description: How long after this object's creation its conditions are first evaluated, such as 72h.
                  type: string
                  format: duration
                retry:
                  type: object
                  required: [period]
                  properties:
                    period:
                      description: The wait between evaluations. Without it, every pass evaluates.
                      type: string
                      format: duration
                conditions:
                  description: CEL expressions over `time` and the included targets. All must be true.
                  type: array
                  items: {type: string}
                helm:
                  description: A release in this namespace.
                  type: object
                  properties:
                    release: {type: string}
                    delete:
                      description: Uninstall it after the targets are deleted.
                      type: boolean
                cloudEventSink:
                  description: An http(s) URL that receives a CloudEvent as the teardown's last step.
                  type: string
                targets:
                  description: Objects in this namespace to look at, to delete, or both.
                  type: array
                  items:
                    type: object
                    required: [name, delete, includeWhenEvaluating, reference]
                    properties:
                      name:
                        description: The variable that conditions know it by. `time` is taken.
                        type: string
                        minLength: 1
                        not: {enum: [time]}
                      delete:
                        description: Delete it in the teardown.
                        type: boolean
                      includeWhenEvaluating:
                        description: Show it to the conditions.
                        type: boolean
                      reference:
                        description: One object by name, or a list by labelSelector. With both, the name counts.
                        type: object
                        properties:
                          apiVersion: {type: string}
                          kind: {type: string}
                          name: {type: string}
                          labelSelector:
                            type: object
                            x-kubernetes-map-type: atomic
                            properties:
                              matchLabels:
                                type: object
                                additionalProperties: {type: string}
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  required: [key, operator]
                                  properties:
                                    key: {type: string}
                                    operator:
                                      description: In, NotIn, Exists or DoesNotExist.
                                      type: string
                                    values:
                                      type: array
                                      items: {type: string}
            status:
              type: object
              properties:
                conditions:
                  description: Ready says where things stand. Evaluated has the time of the last evaluation.
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, maxLength: 316}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, minLength: 1, maxLength: 1024}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
                evaluationTime:
                  description: When the conditions were met. Without it, nothing is torn down.
                  type: string
                  format: date-time
                targets:
                  description: The targets as they were then. A teardown deletes these UIDs and no others.
                  type: array
                  items:
                    type: object
                    required: [name, delete, includeWhenEvaluating]
                    properties:
                      name: {type: string}
                      delete: {type: boolean}
                      includeWhenEvaluating: {type: boolean}
                      state:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
