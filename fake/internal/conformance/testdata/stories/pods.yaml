name: binding
steps:
  - {do: create pods/a/binding, body: &binding {kind: Binding, target: {name: one}}, code: 404}
  - {do: create pods/a}
  - {do: create pods/a/binding, body: {kind: Binding}, code: 500}
  - {do: create pods/a/binding, body: {<<: *binding, metadata: {name: b}}, code: 400}
  - {do: create pods/a/binding, body: *binding}
  - {do: get pods/a}
  - {do: create pods/a/binding, body: *binding, code: 409}
  - {do: create pods/b}
  - {do: create bindings/b, body: *binding}
  - {do: get pods/b, only: [spec.nodeName]}
---
name: eviction
steps:
  - {do: create pods/a/eviction, body: &evict {apiVersion: policy/v1, kind: Eviction}, code: 404}
  - {do: create pods/a}
  - {do: create pods/a/eviction, body: {<<: *evict, metadata: {name: b}}, code: 400}
  - {do: create pods/a/eviction, body: {<<: *evict, deleteOptions: {preconditions: {uid: other}}}, code: 409}
  - {do: create pods/a/eviction dryRun=All, body: *evict}
  - {do: get pods/a}
  - {do: create pods/a/eviction, body: *evict}
  - {do: get pods/a, code: 404}
---
name: a-budget-limits-evictions
steps:
  - {do: create pods/a, body: &web {metadata: {labels: {app: web}}}}
  - {do: merge pods/a/status, body: &running {status: {phase: Running, podIP: 192.0.2.9, conditions: [{type: Ready, status: "True"}]}}}
  - {do: create pods/b, body: *web}
  - {do: merge pods/b/status, body: *running}
  - {do: create poddisruptionbudgets/a, body: {spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}}
  - {do: create pods/a/eviction, body: &evict {apiVersion: policy/v1, kind: Eviction}, code: 429}
  - {do: merge poddisruptionbudgets/a/status, body: {status: {observedGeneration: 1, disruptionsAllowed: 1, desiredHealthy: 1, currentHealthy: 2}}}
  - {do: create pods/a/eviction, body: *evict}
  - {do: get poddisruptionbudgets/a, only: [status]}
  - {do: create pods/b/eviction, body: *evict, code: 429}
---
name: annotations-that-cannot-change
steps:
  - {do: apply pods/a, body: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/web: runtime/default}}}}
  - {do: apply pods/a, code: 422}
  - {do: create pods/b}
  - {do: merge pods/b, body: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/web: unconfined}}}, code: 422}
  - {do: create persistentvolumeclaims/a, body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: slow}}}}
  - {do: merge persistentvolumeclaims/a, body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}}, code: 422}
  - {do: merge persistentvolumeclaims/a, body: {metadata: {annotations: null}, spec: {storageClassName: slow}}}
---
name: scheduling-gates
steps:
  - {do: create pods/a, body: {spec: {schedulingGates: [{name: a}]}}}
  - {do: create pods/a/binding, body: {kind: Binding, target: {name: one}}, code: 409}
  - do: merge pods/a
    body:
      spec:
        nodeSelector: {a: b}
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
  - {do: merge pods/a, body: {spec: {nodeSelector: {a: c}}}, code: 422}
  - {do: merge pods/a, body: {spec: {schedulingGates: [{name: b}]}}, code: 422}
  - {do: merge pods/a, body: {spec: {schedulingGates: null}}}
  - {do: merge pods/a, body: {spec: {nodeSelector: {c: d}}}, code: 422}
