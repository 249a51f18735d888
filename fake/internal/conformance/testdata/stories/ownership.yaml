name: apply-prunes-and-conflicts
steps:
  - {do: apply configmaps/a, body: {data: {a: "1", b: "1", shared: "1"}}, code: 201}
  - {do: apply configmaps/a, body: {data: {a: "1", b: "1", shared: "1"}}, pause: true, code: 200}
  - {do: apply configmaps/a, by: other, body: {data: {a: "2"}}, code: 409}
  - {do: apply configmaps/a force=true, by: other, body: {data: {a: "2", shared: "1"}}}
  - {do: apply configmaps/a}
  - {do: apply configmaps/a fieldManager=, code: 422}
  - {do: apply configmaps/a, body: {metadata: {managedFields: [{manager: x}]}}, code: 400}
  - {do: merge configmaps/a force=true, body: {}, code: 422}
---
name: apply-and-update-are-two-owners
steps:
  - {do: create configmaps/a, body: {data: {posted: "1"}}}
  - {do: merge configmaps/a, body: {data: {patched: "1"}}}
  - {do: edit configmaps/a, body: {data: {put: "1"}}}
  - {do: apply configmaps/a, body: {data: {applied: "1"}}}
  - {do: apply configmaps/a, body: {data: {put: "2"}}, code: 409}
---
name: editing-managed-fields
steps:
  - do: create configmaps/a
    body:
      data: {a: "1", b: "1"}
      metadata: &claim
        managedFields:
          - {manager: m, operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:a": {}, "f:b": {}}}}
  - {do: edit configmaps/a, body: {metadata: *claim, data: {a: "2"}}}
  - {do: apply configmaps/a}
  - {do: edit configmaps/a, body: {metadata: {managedFields: [{manager: m, operation: Sideways}]}}}
  - {do: create deployments/a, by: helm, body: {spec: {replicas: 5}}, as: a}
  - do: json deployments/a
    body:
      - {op: replace, path: /metadata/resourceVersion, value: "${a.resourceVersion}"}
      - {op: replace, path: /metadata/managedFields/0/manager, value: m}
      - {op: replace, path: /metadata/managedFields/0/operation, value: Apply}
  - {do: apply deployments/a}
---
name: without-entries
crd: {}
steps:
  - {do: create configmaps/a, body: {data: {a: "1"}}}
  - {do: edit configmaps/a, body: {metadata: {managedFields: []}}}
  - {do: merge configmaps/a, body: {data: {b: "1"}}}
  - {do: apply configmaps/a, body: {data: {c: "1"}}}
  - {do: merge configmaps/a, body: {metadata: {managedFields: [{}]}}}
  - {do: apply serviceaccounts/a}
  - {do: apply serviceaccounts/a}
  - {do: apply widgets/a, body: {spec: {replicas: 1}}}
  - {do: edit widgets/a, body: {metadata: {managedFields: []}}}
  - {do: merge widgets/a, body: {metadata: {managedFields: [{}]}}}
---
name: ownership-and-values-are-apart
steps:
  - {do: apply deployments/a, body: {spec: {replicas: 2}, container: {env: [&a {name: A}, &b {name: B}]}}}
  - {do: merge deployments/a/scale, by: hpa, body: {spec: {replicas: 2}}}
  - {do: edit deployments/a, by: other, body: {container: {env: [*b, *a]}}}
  - {do: apply deployments/a, body: {spec: {replicas: 2}, container: {env: [*a, *b]}}}
---
name: string-data
steps:
  - {do: apply secrets/a, body: {stringData: {a: one, b: two}}}
  - {do: apply secrets/a, body: {stringData: {a: one}}}
  - {do: merge secrets/a, by: other, body: {stringData: {a: drift}}}
  - {do: apply secrets/a, body: {stringData: {a: one}}}
  - {do: create secrets/b, body: {stringData: {a: one}, data: {a: eA==, b: eA==}}}
---
name: the-service-account-alias
steps:
  - {do: apply deployments/a, body: {pod: {serviceAccountName: powerful}}}
  - {do: apply deployments/a}
  - {do: merge deployments/a, body: {spec: {template: {spec: {serviceAccountName: null}}}}}
  - {do: merge deployments/a, body: {spec: {template: {spec: {serviceAccountName: null, serviceAccount: null}}}}}
---
name: keyed-and-atomic-lists
steps:
  - {do: apply deployments/a, body: {container: {args: [a, b], ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]}}}
  - {do: apply deployments/a, by: mesh, body: {pod: {containers: [{name: mesh, image: "mesh:1"}]}}}
  - {do: apply deployments/a, by: other, body: {container: {args: [a]}}, code: 409}
  - {do: apply deployments/a, body: {container: {ports: [{containerPort: 53, protocol: UDP}]}}}
---
name: status
steps:
  - {do: apply deployments/a, body: {status: {replicas: 3}}}
  - {do: create deployments/b, body: {status: {replicas: 3}}}
  - do: apply deployments/a/status
    by: controller
    body: {metadata: {labels: {a: b}, annotations: {a: b}}, spec: {replicas: 9}, status: {replicas: 2, conditions: [{type: Up, status: "True"}]}}
  - {do: apply deployments/a/status, by: other, body: {status: {replicas: 3}}, code: 409}
  - {do: edit deployments/a/status, by: other, body: {spec: {replicas: 9}, status: {replicas: 4}}}
  - {do: edit deployments/a, body: {status: {replicas: 5}}}
  - {do: get deployments/a/status}
  - {do: create configmaps/a}
  - {do: get configmaps/a/status, code: 404}
  - {do: create services/a, body: {spec: {type: LoadBalancer}}}
  - {do: merge services/a/status, by: cloud, body: {metadata: {labels: {a: b}}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}}
---
name: scale
steps:
  - {do: apply deployments/a, body: {spec: {replicas: 2}}, as: a}
  - {do: get deployments/a/scale}
  - {do: apply deployments/a/scale, by: hpa, body: {spec: {replicas: 3}}, code: 409}
  - {do: edit deployments/a/scale, by: hpa, body: {spec: {replicas: 3}}}
  - {do: get deployments/a}
  - {do: apply deployments/a, body: {spec: {replicas: 2}}, code: 409}
  - {do: apply deployments/a/scale force=true, by: keda, body: {spec: {replicas: 4}}}
  - {do: merge deployments/a/scale, by: on-call, body: {spec: {replicas: 0}}}
  - {do: get deployments/a}
  - {do: update deployments/a/scale, body: {metadata: {resourceVersion: "${a.resourceVersion}"}}, code: 409}
  - {do: merge deployments/a/scale, body: {spec: {replicas: -1}}, code: 422}
  - {do: get deployments/b/scale, code: 404}
  - {do: create statefulsets/a}
  - {do: strategic statefulsets/a/scale, by: hpa, body: {spec: {replicas: 3}}}
  - {do: get statefulsets/a}
---
name: a-replace-that-keeps-the-entries
crd: {}
steps:
  - {do: apply deployments/a, body: {spec: {replicas: 2}, container: {env: [{name: A, value: "1"}]}}}
  - {do: merge deployments/a, by: other, body: {metadata: {labels: {theirs: "1"}}}, as: d}
  - {do: update deployments/a fieldValidation=Strict, body: {metadata: {uid: "${d.uid}", resourceVersion: "${d.resourceVersion}"}, spec: {replicas: 3}}}
  - {do: apply deployments/a force=true, body: {spec: {replicas: 2}}}
  - {do: apply widgets/a, body: {spec: {ports: [{port: 1}], env: {a: b}}}}
  - {do: merge widgets/a, by: other, body: {spec: {env: {c: d}}}, as: w}
  - {do: update widgets/a fieldValidation=Strict, body: {metadata: {resourceVersion: "${w.resourceVersion}"}, spec: {ports: [{port: 2}]}}}
  - {do: apply widgets/a, body: {spec: {replicas: 1}}}
