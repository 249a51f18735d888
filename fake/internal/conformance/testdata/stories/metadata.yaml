name: life-of-an-object
steps:
  - {do: get configmaps/a, code: 404}
  - {do: create configmaps/a, body: {metadata: {uid: mine, creationTimestamp: "2001-01-01T00:00:00Z"}, data: {a: "1"}}, code: 201}
  - {do: create configmaps/a, code: 409}
  - {do: get configmaps/a}
  - {do: edit configmaps/a, pause: true}
  - {do: update configmaps/a, body: {data: {a: "1"}}}
  - {do: merge configmaps/a, body: {data: {a: "1"}}}
  - {do: update configmaps/a, body: {data: {a: "2"}}}
  - {do: delete configmaps/a}
  - {do: delete configmaps/a, code: 404}
  - {do: create configmaps/a}
  - {do: create configmaps/b, body: {metadata: {resourceVersion: "5"}}, code: 500}
---
name: names
steps:
  - {do: create configmaps, body: {metadata: {generateName: generated-}}}
  - {do: create configmaps, body: {metadata: {generateName: generated-}}}
  - {do: create configmaps, code: 422}
  - {do: create configmaps/Bad_Name, code: 422}
  - {do: create services/1web, code: 422}
  - {do: create statefulsets/a.b, code: 422}
  - {do: create namespaces/a.b, code: 422}
  - {do: "create roles/system:reader"}
  - {do: create configmaps/a, body: {metadata: {namespace: other}}, code: 400}
  - {do: create configmaps/a}
  - {do: update configmaps/a, body: {metadata: {name: b}}, code: 400}
  - {do: apply configmaps/a, body: {metadata: {name: b}}, code: 400}
  - {do: merge configmaps/a, body: {metadata: {name: b}}, code: 400}
  - {do: merge configmaps/a, body: {metadata: {namespace: other}}, code: 400}
  - {do: create clusterroles/$ns, body: {metadata: {namespace: $ns}}}
---
name: labels-annotations-and-owners
steps:
  - {do: create configmaps/a, body: {metadata: {labels: {a: "not valid!", "b/c/d": x}}}, code: 422}
  - {do: create configmaps/a, body: {metadata: {annotations: {copy: $big}}}, code: 422}
  - {do: create configmaps/a, body: {metadata: {annotations: {port: 80}}}, code: 400}
  - {do: create configmaps/a, body: {metadata: {ownerReferences: [{kind: ConfigMap, name: o}]}}, code: 422}
  - do: create configmaps/a
    body: {metadata: {ownerReferences: [&o {apiVersion: v1, kind: ConfigMap, name: o, uid: "1", controller: true}, {<<: *o, uid: "2"}]}}
    code: 422
  - {do: create configmaps/a, body: {metadata: {ownerReferences: [*o, *o]}}}
  - {do: create configmaps/b, body: {metadata: {finalizers: [unqualified]}}, code: 422}
  - {do: create deployments/b, body: {metadata: {finalizers: [unqualified]}}, code: 422}
---
name: unqualified-finalizers-of-custom-resources
crd: {}
steps:
  - {do: create widgets/a, body: {metadata: {finalizers: [unqualified]}}}
  - {do: merge widgets/a, body: {spec: {replicas: 1}}}
---
name: generation
steps:
  - {do: create deployments/a}
  - {do: merge deployments/a, body: {metadata: {labels: {a: b}}}}
  - {do: merge deployments/a, body: {metadata: {annotations: {a: b}}}}
  - {do: merge deployments/a, body: {metadata: {generation: 9}, spec: {replicas: 2}}}
  - {do: merge deployments/a/status, body: {status: {replicas: 2}}}
---
name: finalizers
steps:
  - {do: create deployments/a, body: {metadata: {finalizers: [x.example/a, x.example/b]}}}
  - {do: merge deployments/a, body: {metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}}, code: 422}
  - {do: delete deployments/a}
  - {do: delete deployments/a, pause: true}
  - {do: create deployments/a, code: 409}
  - {do: merge deployments/a, body: {metadata: {finalizers: [x.example/a, x.example/c]}}, code: 422}
  - {do: merge deployments/a, body: {metadata: {deletionTimestamp: null, finalizers: [x.example/a]}}}
  - {do: apply deployments/a, body: {metadata: {labels: {a: b}}}}
  - {do: merge deployments/a dryRun=All, body: {metadata: {finalizers: null}}}
  - {do: get deployments/a}
  - {do: merge deployments/a, body: {metadata: {finalizers: null}}}
  - {do: get deployments/a, code: 404}
---
name: dry-runs
steps:
  - {do: create deployments/a dryRun=All}
  - {do: apply deployments/a dryRun=All}
  - {do: apply deployments/a dryRun=All, body: {metadata: {resourceVersion: "1"}}}
  - {do: create deployments/a dryRun=Some, code: 422}
  - {do: get deployments/a, code: 404}
  - {do: create deployments/a}
  - {do: create deployments/a dryRun=All, code: 409}
  - {do: update deployments/a dryRun=All, body: &two {spec: {replicas: 2}}}
  - {do: apply deployments/a dryRun=All&force=true, body: *two}
  - {do: merge deployments/a dryRun=All, body: *two}
  - {do: merge deployments/a/scale dryRun=All, body: *two}
  - {do: json deployments/a dryRun=All, body: [{op: remove, path: /spec/strategy}]}
  - {do: delete deployments/a dryRun=All}
  - {do: delete deployments/a, body: {dryRun: [All], propagationPolicy: Foreground}}
  - {do: get deployments/a}
---
name: deletion
steps:
  - {do: create configmaps/a, as: a}
  - {do: merge configmaps/a, body: {data: {a: b}}, as: b}
  - {do: delete configmaps/a, body: {preconditions: {uid: other}}, code: 409}
  - {do: delete configmaps/a, body: {preconditions: {resourceVersion: "${a.resourceVersion}"}}, code: 409}
  - {do: delete configmaps/a, body: {propagationPolicy: Sideways}, code: 422}
  - {do: delete configmaps/a, body: {preconditions: {uid: "${a.uid}", resourceVersion: "${b.resourceVersion}"}}}
  - {do: create jobs/orphaning}
  - {do: delete jobs/orphaning}
  - {do: create jobs/background}
  - {do: delete jobs/background, body: {propagationPolicy: Background}}
  - {do: create configmaps/foreground}
  - {do: delete configmaps/foreground propagationPolicy=Foreground}
  - {do: create serviceaccounts/a}
  - {do: delete serviceaccounts/a}
  - {do: create services/a}
  - {do: delete services/a}
  - {do: create secrets/a, body: {metadata: {labels: {go: "yes"}}}}
  - {do: create secrets/b}
  - {do: delete secrets labelSelector=go}
  - {do: get secrets}
---
name: namespaces
steps:
  - {do: create /api/v1/namespaces/$ns-absent/configmaps, body: &a {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, code: 404}
  - {do: apply /api/v1/namespaces/$ns-absent/configmaps/a, body: *a, code: 404}
  - {do: get /api/v1/namespaces/$ns-absent/configmaps/a, code: 404}
  - {do: merge /api/v1/namespaces/$ns-absent/configmaps/a, body: {}, code: 404}
  - {do: update /api/v1/namespaces/$ns-absent/configmaps/a, body: *a, code: 404}
  - {do: delete /api/v1/namespaces/$ns-absent/configmaps/a, code: 404}
  - {do: get /api/v1/namespaces/$ns-absent/configmaps}
  - {do: delete namespaces/default, code: 403}
  - {do: apply namespaces/$ns, body: {metadata: {labels: {a: b}}, spec: {finalizers: [x.example/a]}}}
  - {do: create configmaps/held, body: {metadata: {finalizers: [x.example/a]}}}
  - {do: delete namespaces/$ns}
  - {do: create configmaps/a dryRun=All, code: 403, eventually: true}
  - {do: apply configmaps/a, code: 403}
  - {do: merge configmaps/held, body: {data: {a: b}}, only: [data]}
