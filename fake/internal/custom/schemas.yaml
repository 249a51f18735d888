# Schemas of the types that client-go has no OpenAPI for.
ObjectMeta:
  type: object
  properties:
    name: &string {type: string}
    generateName: *string
    namespace: *string
    selfLink: *string
    uid: *string
    resourceVersion: *string
    generation: &int64 {type: integer, format: int64}
    creationTimestamp: &time {type: string, format: date-time}
    deletionTimestamp: *time
    deletionGracePeriodSeconds: *int64
    labels: &stringMap {type: object, additionalProperties: *string}
    annotations: *stringMap
    finalizers: {type: array, items: *string, x-kubernetes-list-type: set}
    ownerReferences:
      type: array
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [uid]
      items:
        type: object
        x-kubernetes-map-type: atomic
        required: [apiVersion, kind, name, uid]
        properties:
          apiVersion: &defaulted {type: string, default: ""}
          kind: *defaulted
          name: *defaulted
          uid: *defaulted
          controller: &bool {type: boolean}
          blockOwnerDeletion: *bool
    managedFields:
      type: array
      x-kubernetes-list-type: atomic
      items:
        type: object
        properties:
          apiVersion: *string
          fieldsType: *string
          fieldsV1: {type: object}
          manager: *string
          operation: *string
          subresource: *string
          time: *time

CustomResourceDefinition:
  type: object
  required: [spec]
  properties:
    spec:
      type: object
      required: [group, names, scope, versions]
      properties:
        group: *string
        scope: {type: string, enum: [Cluster, Namespaced]}
        preserveUnknownFields: *bool
        names: &names
          type: object
          required: [plural, kind]
          properties:
            plural: *string
            singular: *string
            kind: *string
            listKind: *string
            shortNames: &strings {type: array, items: *string, x-kubernetes-list-type: atomic}
            categories: *strings
        conversion:
          type: object
          default: {strategy: None}
          properties:
            strategy: {type: string, enum: [None, Webhook]}
            webhook:
              type: object
              properties:
                conversionReviewVersions: *strings
                clientConfig:
                  type: object
                  properties:
                    url: *string
                    caBundle: *string
                    service:
                      type: object
                      properties: {name: *string, namespace: *string, path: *string, port: &port {type: integer, default: 443}}
        versions:
          type: array
          x-kubernetes-list-type: atomic
          items:
            type: object
            required: [name]
            properties:
              name: *string
              served: &false {type: boolean, default: false}
              storage: *false
              deprecated: *bool
              deprecationWarning: *string
              schema:
                type: object
                properties:
                  openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
              selectableFields:
                type: array
                items: {type: object, properties: {jsonPath: *string}}
              additionalPrinterColumns:
                type: array
                items:
                  type: object
                  properties: {name: *string, type: *string, format: *string, description: *string, priority: *int64, jsonPath: *string}
              subresources:
                type: object
                properties:
                  status: {type: object}
                  scale:
                    type: object
                    properties: {specReplicasPath: *string, statusReplicasPath: *string, labelSelectorPath: *string}
    status:
      type: object
      properties:
        acceptedNames: *names
        storedVersions: *strings
        observedGeneration: *int64
        conditions: &conditions
          type: array
          nullable: true
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [type]
          items:
            type: object
            properties: {type: *string, status: *string, reason: *string, message: *string, lastTransitionTime: *time, observedGeneration: *int64}

APIService:
  type: object
  properties:
    spec:
      type: object
      required: [version, groupPriorityMinimum, versionPriority]
      properties:
        group: *string
        version: *string
        groupPriorityMinimum: *int64
        versionPriority: *int64
        insecureSkipTLSVerify: *bool
        caBundle: *string
        service:
          type: object
          properties: {name: *string, namespace: *string, port: *port}
    status:
      type: object
      default: {}
      properties: {conditions: *conditions}
