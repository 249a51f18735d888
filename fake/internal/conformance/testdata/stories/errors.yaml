name: what-apply-cannot-type
steps:
  - {do: apply deployments/a, body: {spec: {replcas: 1}}, code: 500}
  - {do: apply deployments/a fieldValidation=Strict, body: {spec: {replicas: many}}, code: 500}
  - {do: apply deployments/a, body: {container: {env: [{name: A}, {name: A}]}}, code: 500}
  - {do: apply deployments/a, body: {container: {resources: {limits: {cpu: lots}}}}, code: 500}
  - {do: apply secrets/a, body: {data: {a: "not base64"}}, code: 500}
  - {do: apply configmaps/a, body: {apiVersion: v2}, code: 400}
  - {do: apply configmaps/a, body: {kind: Secret}, code: 400}
  - {do: apply configmaps/a, raw: "{", code: 400, loose: true}
  - {do: apply configmaps/a, raw: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: b}"}
---
name: unknown-fields
steps:
  - {do: create deployments/a fieldValidation=Strict, body: &typo {spec: {replcas: 1}}, code: 400}
  - {do: create deployments/a, body: *typo}
  - {do: update deployments/a, body: *typo}
  - {do: update deployments/a fieldValidation=Ignore, body: *typo}
  - {do: update deployments/a fieldValidation=Strict, body: *typo, code: 400}
  - {do: merge deployments/a, body: *typo}
  - {do: merge deployments/a fieldValidation=Strict, body: *typo, code: 422}
  - {do: strategic deployments/a fieldValidation=Strict, body: *typo, code: 422}
  - {do: json deployments/a fieldValidation=Strict, body: [{op: add, path: /spec/replcas, value: 1}], code: 422}
  - {do: merge deployments/a fieldValidation=Harsh, body: {}, code: 422}
  - {do: create configmaps fieldValidation=Strict, raw: '{"metadata":{"name":"a"},"data":{"a":"1","a":"2"}}', code: 400}
---
name: bodies-that-do-not-decode
steps:
  - {do: create secrets/a, body: {stringData: {password: hunter2}}}
  - {do: merge secrets/a, body: {immutable: maybe}, code: 422}
  - {do: json secrets/a, body: [{op: add, path: /immutable, value: maybe}], code: 422}
  - {do: update secrets/a, body: {immutable: maybe}, code: 400}
  - {do: update secrets/a, body: {kind: ConfigMap}, code: 400, loose: true}
  - {do: create secrets, raw: "{", code: 400, loose: true}
  - {do: merge secrets/a, raw: "{", code: 400, loose: true}
  - {do: json secrets/a, raw: "{}", code: 400, loose: true}
  - {do: json secrets/a, body: [{op: remove, path: /data/absent}], code: 422}
  - {do: get /api/v1/nothings, code: 404}
  - {do: create /api/v1/namespaces/$ns/secrets/a, code: 405}
---
name: duplicates-under-post
steps:
  - {do: create deployments/a, body: {container: {env: [{name: A, value: "1"}, {name: A, value: "2"}], ports: [&p {containerPort: 80}, *p]}}}
  - {do: strategic deployments/a, body: {spec: {template: {spec: {containers: [{name: web, env: [{name: A, $patch: delete}]}]}}}}}
---
name: merge-residue
steps:
  - {do: apply deployments/a}
  - {do: apply deployments/a dryRun=All, body: &m {spec: {strategy: {type: Recreate}}}, code: 422}
  - {do: update deployments/a dryRun=All, body: *m}
  - {do: create deployments/a dryRun=All, body: *m, code: 409}
---
name: a-bad-value
steps:
  - {do: apply services/a}
  - {do: apply services/a dryRun=All, body: &m {spec: {ports: [{port: 99999}]}}, code: 422}
  - {do: update services/a dryRun=All, body: *m, code: 422}
  - {do: create services/a dryRun=All, body: *m, code: 422}
---
name: immutable-fields
steps:
  - {do: apply rolebindings/a}
  - {do: apply rolebindings/a dryRun=All, body: &ref {roleRef: {name: writer}}, code: 422}
  - {do: update rolebindings/a dryRun=All, body: *ref, code: 422}
  - {do: create rolebindings/a dryRun=All, body: *ref, code: 409}
  - {do: apply jobs/a}
  - {do: apply jobs/a dryRun=All, body: &image {container: {image: "task:2"}}, code: 422}
  - {do: edit jobs/a dryRun=All, body: *image, code: 422}
  - {do: create jobs/a dryRun=All, body: *image, code: 409}
  - {do: apply deployments/a}
  - do: apply deployments/a dryRun=All
    body: &selector {spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}}
    code: 422
  - {do: update deployments/a dryRun=All, body: *selector, code: 422}
  - {do: create deployments/a dryRun=All, body: *selector, code: 409}
  - {do: apply persistentvolumeclaims/a}
  - {do: apply persistentvolumeclaims/a dryRun=All, body: &less {spec: {resources: {requests: {storage: 1Gi}}}}, code: 422}
  - {do: update persistentvolumeclaims/a dryRun=All, body: *less, code: 422}
  - {do: create persistentvolumeclaims/a dryRun=All, body: *less, code: 409}
  - {do: apply services/a, body: {spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}}}
  - {do: apply services/a dryRun=All, body: &ip {spec: {type: NodePort, clusterIP: 10.0.0.77, ports: [{port: 80, nodePort: 30001}]}}, code: 422}
  - {do: update services/a dryRun=All, body: *ip, code: 422}
  - {do: create services/a dryRun=All, body: *ip, code: 422}
  - {do: delete services/a}
---
name: exclusive-fields
steps:
  - {do: create deployments/a, body: {container: {livenessProbe: {exec: {command: [a]}, httpGet: {port: 80}, tcpSocket: {port: 80}}}}, code: 422}
  - {do: create deployments/a, body: {container: {readinessProbe: {periodSeconds: 1}}}, code: 422}
  - {do: create deployments/a, body: {container: {lifecycle: {preStop: {exec: {command: [a]}, sleep: {seconds: 1}}}}}, code: 422}
  - {do: create deployments/a, body: {container: {env: [{name: A, value: a, valueFrom: {secretKeyRef: &key {name: a, key: a}}}]}}, code: 422}
  - {do: create deployments/a, body: {container: {env: [{name: A, valueFrom: {secretKeyRef: *key, configMapKeyRef: *key}}]}}, code: 422}
  - {do: create deployments/a, body: {container: {env: [{name: A, valueFrom: {}}]}}, code: 422}
  - {do: create deployments/a, body: {container: {envFrom: [{secretRef: {name: a}, configMapRef: {name: a}}]}}, code: 422}
  - {do: create deployments/a, body: {pod: {volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}]}}, code: 422}
  - do: create deployments/a
    body: {pod: {volumes: [{name: a, secret: {secretName: a}, configMap: {name: a}}]}, container: {volumeMounts: [{name: a, mountPath: /a}]}}
    code: 422
  - {do: create statefulsets/a, body: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: {partition: 1}}}}, code: 422}
  - {do: create daemonsets/a, body: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: {maxUnavailable: 1}}}}}
  - {do: create poddisruptionbudgets/a, body: {spec: {minAvailable: 1, maxUnavailable: 1}}, code: 422}
