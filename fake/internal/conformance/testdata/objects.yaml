# What a body is laid over, by resource.
deployments:
  spec: &workload
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &pod {containers: [{name: web, image: "web:1"}]}
statefulsets: {spec: *workload}
daemonsets: {spec: *workload}
replicasets: {spec: *workload}
pods: {spec: *pod}
replicationcontrollers: {spec: {template: {metadata: {labels: {app: web}}, spec: *pod}}}
jobs:
  spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: task, image: "task:1"}]}}}
cronjobs: {spec: {schedule: "0 * * * *", jobTemplate: {spec: *job}}}
services: {spec: {selector: {app: web}, ports: [{port: 80}]}}
persistentvolumeclaims: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
rolebindings: {roleRef: {kind: Role, name: reader}}
horizontalpodautoscalers: {spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
customresourcedefinitions:
  spec:
    group: $ns.example
    names: {kind: Widget, plural: widgets}
    scope: Namespaced
    versions:
      - name: v1
        served: true
        storage: true
        selectableFields: [{jsonPath: .spec.colour}]
        subresources:
          status: {}
          scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  replicas: {type: integer, minimum: 0}
                  cooldown: {type: integer, default: 300}
                  big: {type: integer, format: int64}
                  ratio: {type: number}
                  colour: {type: string, enum: [red, blue]}
                  code: {type: string, pattern: "^[a-z]+$", maxLength: 5}
                  note: {type: string, nullable: true}
                  port: {x-kubernetes-int-or-string: true}
                  fallback: {type: object, properties: {replicas: {type: integer}}}
                  limits: {type: object, default: {}, properties: {cpu: {type: string, default: "1"}}}
                  env: {type: object, additionalProperties: {type: string}}
                  selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
                  args: {type: array, maxItems: 3, items: {type: string}}
                  tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                  steps: {type: array, items: {type: object, properties: {name: {type: string}, retries: {type: integer, default: 2}}}}
                  ports:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [port, protocol]
                    items:
                      type: object
                      required: [port]
                      properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
                  values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              status:
                type: object
                properties: {replicas: {type: integer}, selector: {type: string}, phase: {type: string, enum: [Up, Down]}}
