# A custom kind with defaults, a set, a keyed list, an open struct, and both subresources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.engine.example}
spec:
  group: engine.example
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                instances: {type: integer, default: 1}
                note: {type: string, nullable: true}
                zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                args: {type: array, items: {type: string}}
                settings: {type: object, additionalProperties: {type: string}}
                listener:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    host: {type: string}
                    port: {type: integer, default: 443}
                proxy:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  default: {host: localhost}
                  properties:
                    host: {type: string}
                    port: {type: integer, default: 443}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, weight: {type: integer}, colour: {type: string}}
            status:
              type: object
              properties:
                phase: {type: string}
                address: {type: string}
                instances: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: &condition
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      lastTransitionTime: {type: string}
                routes:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      conditions: {type: array, items: *condition}
