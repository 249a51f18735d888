type: object
properties:
  spec:
    type: object
    required: [version, groupPriorityMinimum, versionPriority]
    properties:
      group: &string {type: string}
      version: *string
      groupPriorityMinimum: &int {type: integer, format: int32}
      versionPriority: *int
      insecureSkipTLSVerify: {type: boolean}
      caBundle: *string
      service:
        type: object
        properties: {name: *string, namespace: *string, port: {type: integer, default: 443}}
  status:
    type: object
    default: {}
    properties:
      conditions:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          properties: {type: *string, status: *string, reason: *string, message: *string, lastTransitionTime: *string}
