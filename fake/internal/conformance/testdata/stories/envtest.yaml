name: what-is-there-from-the-start
envtest: true
steps:
  - {do: get /api/v1/namespaces/default/services/kubernetes, only: [metadata.labels, spec.clusterIP, spec.type]}
  - {do: get priorityclasses/system-node-critical, only: [value, preemptionPolicy]}
  - {do: get priorityclasses/system-cluster-critical, only: [value, preemptionPolicy]}
  - {do: get /readyz}
  - {do: get /livez}
  - {do: get /healthz}
---
name: no-controller-runs
envtest: true
steps:
  - {do: create configmaps/owner, as: owner}
  - {do: create configmaps/dependent, body: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "${owner.uid}"}]}}}
  - {do: delete configmaps/owner}
  - {do: delete configmaps/dependent propagationPolicy=Foreground}
  - {do: create persistentvolumeclaims/a}
  - {do: delete persistentvolumeclaims/a}
  - {do: get persistentvolumeclaims/a}
  - {do: delete namespaces/$ns}
  - {do: get namespaces/$ns}
  - {do: get configmaps}
  - {do: create nodes/$ns, body: {spec: {podCIDR: 192.0.2.0/24}, status: {capacity: {cpu: "2"}}}}
  - {do: delete nodes/$ns}
---
name: an-address-outside-the-range
envtest: true
steps:
  - {do: create services/a, body: {spec: {clusterIP: 192.0.2.7}}, code: 422}
---
name: replicas-add-up
envtest: true
steps:
  - {do: create deployments/a}
  - {do: merge deployments/a/status, body: &ready {status: {readyReplicas: 3}}, code: 422}
  - {do: merge deployments/a/status, body: &wrong {status: {replicas: -1, updatedReplicas: 2, availableReplicas: 1}}, code: 422}
  - {do: merge deployments/a/status, body: {status: {replicas: 3, readyReplicas: 3}}}
  - {do: create statefulsets/a}
  - {do: merge statefulsets/a/status, body: *ready, code: 422}
  - {do: merge statefulsets/a/status, body: *wrong, code: 422}
  - {do: create replicasets/a}
  - {do: merge replicasets/a/status, body: &labelled {status: {fullyLabeledReplicas: 1, availableReplicas: 1}}, code: 422}
  - {do: create replicationcontrollers/a}
  - {do: merge replicationcontrollers/a/status, body: *labelled, code: 422}
  - {do: create daemonsets/a}
  - {do: merge daemonsets/a/status, body: {status: {numberReady: -1}}, code: 422}
  - {do: merge daemonsets/a/status, body: {status: {numberReady: 3}}}
---
name: a-job-ends-in-order
envtest: true
steps:
  - {do: create jobs/a}
  - {do: &status merge jobs/a/status, body: {status: {active: 1, ready: 2, conditions: [&complete {type: Complete, status: "True"}]}}, code: 422}
  - {do: *status, body: {status: {conditions: [&failed {type: Failed, status: "True"}]}}, code: 422}
  - {do: *status, body: {status: {conditions: [*complete, *failed, &met {type: SuccessCriteriaMet, status: "True"}, {type: FailureTarget, status: "True"}]}}, code: 422}
  - {do: *status, body: {status: {startTime: "2025-01-02T00:00:00Z", completionTime: "2025-01-01T00:00:00Z"}}, code: 422}
  - {do: *status, body: {status: {startTime: "2025-01-01T00:00:00Z", completionTime: "2025-01-02T00:00:00Z", succeeded: 1, failed: 1, conditions: [*met, *complete]}}}
  - {do: *status, body: {status: {completionTime: "2025-01-03T00:00:00Z", succeeded: 0, failed: 0}}, code: 422}
  - {do: *status, body: {status: {startTime: null, completionTime: null, conditions: null}}, code: 422}
---
name: a-scheduled-pod-has-a-grace-period
envtest: true
steps:
  - {do: create pods/pending, as: start}
  - {do: delete pods/pending}
  - {do: get pods/pending, code: 404}
  - {do: create pods/a, body: {spec: {nodeName: one}}}
  - {do: delete pods/a}
  - {do: merge pods/a, body: {metadata: {labels: {a: b}}}}
  - {do: delete pods/a gracePeriodSeconds=60}
  - {do: delete pods/a gracePeriodSeconds=5}
  - {do: delete pods/a gracePeriodSeconds=0}
  - {do: get pods/a, code: 404}
  - {do: "watch pods resourceVersion=${start.resourceVersion}", eventually: true}
