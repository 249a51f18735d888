apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.demo.example.com
spec:
  group: demo.example.com
  scope: Namespaced
  names: {kind: App, listKind: AppList, plural: apps, singular: app}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Image, type: string, jsonPath: .spec.image}
        - {name: Converged, type: string, jsonPath: '.status.conditions[?(@.type=="Converged")].status'}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata:
              type: object
              properties:
                # It also names a Service and, with a suffix, a Job.
                name: {type: string, maxLength: 55, pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              type: object
              required: [image, port, replicas, migrate]
              properties:
                image: {type: string, minLength: 1}
                port: {type: integer, format: int32, minimum: 1, maximum: 65535}
                replicas:
                  description: With autoscaling, only the number to start from.
                  type: integer
                  format: int32
                  minimum: 0
                migrate:
                  description: A command that a Job runs in the image, again whenever either changes.
                  type: array
                  minItems: 1
                  items: {type: string}
                autoscaling:
                  type: object
                  required: [minReplicas, maxReplicas]
                  x-kubernetes-validations:
                    - rule: self.minReplicas <= self.maxReplicas
                      message: minReplicas must not exceed maxReplicas
                  properties:
                    minReplicas: {type: integer, format: int32, minimum: 1}
                    maxReplicas: {type: integer, format: int32, minimum: 1}
                    cooldownSeconds:
                      description: How long to wait before scaling down. 0 is at once, and unset is the cluster's default.
                      type: integer
                      format: int32
                      minimum: 0
                      maximum: 3600
            status:
              type: object
              properties:
                readyReplicas: {type: integer, format: int32}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
