# A custom kind for the property tests, with nested defaults, a set and an open struct.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.properties.example}
spec:
  group: properties.example
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                enabled: {type: boolean}
                budget: {type: integer}
                zones: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                limits:
                  type: object
                  default: {}
                  properties: {burst: {type: integer, default: 5}, rate: {type: integer}}
                listener:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {host: {type: string}, port: {type: integer, default: 443}}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, weight: {type: integer}, colour: {type: string, default: grey}}
