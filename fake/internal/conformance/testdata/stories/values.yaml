name: respelling
steps:
  - do: apply deployments/a
    body: &m
      spec: {paused: false}
      container: {env: [{name: EMPTY, value: ""}], resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: "1.0001"}}}
  - {do: apply deployments/a, body: *m, pause: true}
  - {do: update deployments/a, body: *m}
  - {do: apply networkpolicies/a, body: {spec: {egress: [{ports: [{port: 53}]}]}}}
  - {do: apply resourcequotas/a, body: {spec: {hard: {cpu: 0.5}}}}
---
name: nulls
crd: {}
steps:
  - {do: apply configmaps/a, body: {metadata: {labels: null}, data: {a: null, b: "1"}}}
  - {do: merge configmaps/a, body: {data: {a: null}}}
  - {do: apply widgets/a, body: {spec: {replicas: null}}, code: 422}
  - {do: apply widgets/a, body: {spec: {cooldown: null, note: null, values: {a: null}}}}
  - {do: merge widgets/a, body: {spec: {note: null, cooldown: null}}}
  - {do: create widgets/b, body: {spec: {replicas: null, cooldown: null, note: null, env: {a: null}, values: {a: null}}}}
  - {do: create widgets/c, body: {spec: {args: [null]}}, code: 422}
---
name: emptying-a-map
crd: {}
steps:
  - {do: apply widgets/a, body: {spec: {replicas: 1, fallback: {replicas: 2}}}}
  - {do: apply widgets/a, body: {spec: {replicas: 1, fallback: {}}}, code: 422}
  - {do: merge widgets/a, body: {spec: {fallback: {replicas: null}}}}
  - {do: apply configmaps/a, body: {data: {a: b}}}
  - {do: apply configmaps/a, body: {data: {}}}
---
name: empty-values-that-never-settle
crd: {}
steps:
  - {do: apply networkpolicies/a, body: &policy {spec: {podSelector: {}, ingress: []}}}
  - {do: apply widgets/a, body: &widget {metadata: {labels: {}}, spec: {replicas: 1}}}
  - {do: apply widgets/b, body: &finalizers {metadata: {finalizers: []}, spec: {replicas: 1}}}
  - {do: apply clusterroles/$ns, body: &role {rules: []}}
  - {do: apply deployments/a, body: &deployment {metadata: {labels: {}}, container: {args: []}}}
  - {do: apply networkpolicies/a dryRun=All, body: *policy, pause: true}
  - {do: apply networkpolicies/a, body: *policy}
  - {do: apply widgets/a, body: *widget}
  - {do: apply widgets/b, body: *finalizers}
  - {do: apply clusterroles/$ns, body: *role}
  - {do: apply deployments/a, body: *deployment}
  - {do: edit widgets/a, body: *widget}
---
name: patches
steps:
  - {do: create services/a, body: {spec: {ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}]}}}
  - {do: strategic services/a, body: {spec: {ports: [{port: 53, $patch: delete}, {name: web, port: 80}]}}}
  - {do: create deployments/a}
  - {do: strategic deployments/a, body: {spec: {template: {spec: {containers: [{name: mesh, image: "mesh:1"}]}}}}}
  - {do: strategic deployments/a, body: {spec: {strategy: {$retainKeys: [type], type: Recreate}}}}
  - {do: strategic deployments/a, body: {spec: {template: {spec: {containers: [{image: x}]}}}}, code: 500}
  - {do: merge deployments/a, body: {spec: {template: {spec: {containers: [{name: only, image: only}]}}}}}
  - {do: json deployments/a, body: [{op: add, path: /spec/template/spec/containers/-, value: {name: last, image: "last:latest"}}]}
