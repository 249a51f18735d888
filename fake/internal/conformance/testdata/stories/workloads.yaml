name: defaults
steps:
  - do: create deployments/a
    body:
      pod:
        hostNetwork: true
        initContainers: [{name: a, image: "host:5000/a"}, {name: b, image: "b@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]
        volumes:
          - {name: a}
          - {name: b, secret: {secretName: b}}
          - {name: c, configMap: {name: c}}
          - {name: d, hostPath: {path: /d}}
          - {name: e, downwardAPI: &down {items: [{path: e, fieldRef: {fieldPath: metadata.name}}]}}
          - {name: f, projected: {sources: [{serviceAccountToken: {path: f}}, {downwardAPI: *down}]}}
          - {name: g, ephemeral: {volumeClaimTemplate: {spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
      container:
        ports: [{containerPort: 80}]
        env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
        livenessProbe: {httpGet: {port: 80}}
        startupProbe: {grpc: {port: 80}}
        lifecycle: {preStop: {httpGet: {port: 80}}}
  - {do: apply statefulsets/a, body: &sts {spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}, container: {volumeMounts: [{name: data, mountPath: /d}]}}}
  - {do: apply statefulsets/a, body: *sts, pause: true}
  - {do: create statefulsets/b, body: *sts}
  - {do: create statefulsets/c, body: {spec: {updateStrategy: {type: RollingUpdate}}}}
  - {do: create replicasets/a}
  - {do: create cronjobs/a}
  - {do: create replicationcontrollers/a, body: {spec: {template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}}
  - {do: get replicationcontrollers/a/scale}
  - {do: create podtemplates/a, body: {template: {spec: {containers: [{name: a, image: a}]}}}}
  - {do: create horizontalpodautoscalers/a}
  - {do: apply horizontalpodautoscalers/b, body: {spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}}
  - {do: create limitranges/a, body: {spec: {limits: [{type: Container, max: {cpu: "2"}, min: {memory: 1Mi}}]}}}
---
name: invalid-workloads
steps:
  - {do: create deployments/a, body: {spec: {replicas: -1, selector: null}}, code: 422}
  - {do: create deployments/a, body: {spec: {selector: {matchLabels: {app: other}}}}, code: 422}
  - {do: create deployments/a, body: {spec: {selector: {matchLabels: null}}}, code: 422}
  - {do: create deployments/a, body: {spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}}, code: 422}
  - {do: create deployments/a, body: {spec: {strategy: {type: Sideways}}}, code: 422}
  - {do: create deployments/a, body: {pod: {containers: [], restartPolicy: Never, dnsPolicy: Guess, serviceAccountName: A_}}, code: 422}
  - {do: create deployments/a, body: {pod: {containers: [{name: a}, {name: a, image: a}, {name: B, image: a, imagePullPolicy: Maybe}]}}, code: 422}
  - {do: create deployments/a, body: {container: {ports: [{containerPort: 99999, name: a}, {name: a, protocol: X}], env: [{name: ""}]}}, code: 422}
  - {do: create deployments/a, body: {container: {volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /a}]}}, code: 422}
  - {do: create deployments/a, body: {container: {resources: {requests: {cpu: "3"}, limits: {cpu: "2", memory: "-1"}}}}, code: 422}
  - {do: create deployments/a, body: {container: {livenessProbe: {httpGet: {port: 0}}, readinessProbe: {exec: {}}}}, code: 422}
  - {do: create cronjobs/a, body: {spec: {schedule: "* *", concurrencyPolicy: Maybe}}, code: 422}
  - {do: create horizontalpodautoscalers/a, body: {spec: {minReplicas: 5}}, code: 422}
  - {do: create horizontalpodautoscalers/a, body: {spec: {metrics: [{type: Pods}]}}, code: 422}
---
name: stateful-and-daemon-sets
steps:
  - {do: apply statefulsets/a}
  - {do: apply statefulsets/a, body: {spec: {serviceName: other}}, code: 422}
  - {do: apply statefulsets/a, body: {spec: {replicas: 2}, container: {image: "web:2"}}}
  - {do: apply daemonsets/a}
  - {do: apply daemonsets/a, pause: true}
  - {do: apply daemonsets/a, body: {container: {image: "web:2"}}}
  - {do: update daemonsets/a, body: {container: {image: "web:2"}}}
  - {do: create daemonsets/b}
  - {do: update daemonsets/b, body: {spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}}, code: 422}
---
name: jobs
steps:
  - {do: create jobs/a}
  - {do: update jobs/a, code: 422}
  - {do: edit jobs/a, body: {spec: {parallelism: 2}}}
  - {do: edit jobs/a, body: {spec: {completions: 2}}, code: 422}
  - {do: apply jobs/b}
  - {do: apply jobs/b, pause: true}
  - {do: apply jobs/b, body: {metadata: {labels: {team: web}}}}
  - {do: create jobs/c, body: {spec: {template: {metadata: {labels: {a: b}}}}}}
  - {do: create jobs/d, body: {spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}}, code: 422}
  - {do: create jobs/d, body: {spec: {manualSelector: true, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}}}}}
  - {do: create jobs/e, body: {pod: {restartPolicy: null}}, code: 422}
  - {do: create jobs/e, body: {spec: {suspend: true}}}
  - {do: edit jobs/e, body: {pod: {nodeSelector: {a: b}}}}
---
name: pods
steps:
  - {do: create pods/a}
  - {do: edit pods/a, body: {spec: {containers: [{name: web, image: "web:2"}]}}}
  - {do: edit pods/a, body: {spec: {containers: [{name: web, image: "web:2", args: [a]}]}}, code: 422}
  - {do: edit pods/a, body: {spec: {containers: [{name: web, image: "web:2"}, {name: b, image: b}]}}, code: 422}
  - {do: update pods/a}
  - {do: merge pods/a/status, by: kubelet, body: {status: {phase: Running}}}
  - {do: apply pods/b, body: {spec: {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: "1", memory: 1Gi}}}]}}}
  - {do: create pods/c, body: {spec: {priorityClassName: absent}}, code: 403}
  - {do: delete pods/a, only: [kind, metadata.uid]}
  - {do: get pods/a, code: 404}
