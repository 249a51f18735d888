name: null-is-a-value-where-the-schema-is-free-form
object: Scaler
steps:
  - apply: {spec: {values: {a: 1}}}
  - {apply: {spec: {values: {a: null, list: [null, {b: null}]}}}, action: updated, changes: [{path: values.a}]}
---
name: a-field-that-another-holds-too-outlives-ours
object: ConfigMap
under: [ssa, merge]
steps:
  - apply: {data: {a: "1", b: "1"}}
  - ssa: {data: {b: "1"}}
  - apply: {data: {a: "1"}}
  - want: {data: {b: "1"}}
---
name: others-keys-outlive-our-free-form-map
object: Scaler
under: [ssa, merge]
steps:
  - apply: {spec: {budget: 1, values: {group: {ours: 1}}}}
  - patch: {spec: {values: {group: {theirs: 1}}}}
  - apply: {spec: {budget: 1}}
  - want: {spec: {values: {group: {ours: null, theirs: 1}}}}
---
name: a-dropped-struct-takes-its-defaults-along
object: Deployment
steps:
  - apply: {container: {readinessProbe: {httpGet: {port: 80}}}}
  - apply: {}
  - want: {spec: {template: {spec: {containers: [{readinessProbe: null}]}}}}
---
name: a-field-dropped-inside-an-atomic-list-returns-to-its-default
object: NetworkPolicy
steps:
  - apply: {spec: {ingress: [{ports: [{port: 53, protocol: UDP}]}]}}
  - {apply: {spec: {ingress: [{ports: [{port: 53}]}]}}, action: updated}
  - want: {spec: {ingress: [{ports: [{protocol: TCP}]}]}}
---
name: a-live-duplicate-is-mended
object: Deployment
steps:
  - create: {container: {env: [{name: A, value: "1"}, {name: A, value: "2"}]}}
  - {apply: {container: {env: [{name: A, value: "1"}]}}, action: updated}
  - want: {spec: {template: {spec: {containers: [{env: [{value: "1"}]}]}}}}
---
name: pruning-survives-wiped-managed-fields
object: ConfigMap
steps:
  - apply: {data: {a: "1", b: "1"}}
  - patch: {metadata: {managedFields: [{}]}}
  - apply: {data: {a: "1", b: "1"}}
  - apply: {data: {a: "1"}}
  - want: {data: {b: null}}
---
name: a-name-only-object-settles
object: ServiceAccount
steps:
  - apply: {}
---
name: an-ignored-part-of-an-atomic-list-is-left
object: NetworkPolicy
steps:
  - apply: &m
      metadata: &ignore {annotations: {eno.azure.io/ignore-fields: "spec.ingress[*].from"}}
      spec: {ingress: [{ports: [{port: 80}], from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}
  - {patch: [{op: replace, path: /spec/ingress/0/from/0/ipBlock/cidr, value: 10.1.0.0/16}], type: json}
  - {apply: *m, action: unchanged}
  - apply: {metadata: *ignore, spec: {ingress: [{ports: [{port: 81}], from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}}
  - want: {spec: {ingress: [{ports: [{port: 81}], from: [{ipBlock: {cidr: 10.1.0.0/16}}]}]}}
---
name: an-ignored-field-outlives-the-manifest-until-it-is-no-longer-ignored
object: Scaler
steps:
  - apply: {spec: {budget: 1, fallback: {replicas: 2}}}
  - apply: {metadata: {annotations: {eno.azure.io/ignore-fields: spec.fallback.replicas}}, spec: {budget: 2}}
  - want: {spec: {budget: 2, fallback: {replicas: 2}}}
  - apply: {spec: {budget: 2}}
  - want: {spec: {fallback: null}}
---
name: an-ignored-field-that-was-removed-stays-away
object: ConfigMap
steps:
  - apply: &m {metadata: {annotations: {eno.azure.io/ignore-fields: data.a}}, data: {a: "1"}}
  - patch: {data: {a: null}}
  - {apply: *m, action: unchanged}
---
name: a-new-item-starts-with-its-ignored-fields
object: Deployment
steps:
  - apply: {metadata: &ignore {annotations: {eno.azure.io/ignore-fields: "spec.template.spec.containers[*].image"}}}
  - apply: {metadata: *ignore, pod: {containers: [{name: web, image: "web:2"}, {name: new, image: "new:1"}]}}
  - want: {spec: {template: {spec: {containers: [{image: "web:1"}, {image: "new:1"}]}}}}
---
name: an-ignored-sidecar-keeps-its-place
object: Deployment
steps:
  - apply: {metadata: &ignore {annotations: {eno.azure.io/ignore-fields: "spec.template.spec.containers[name='mesh']"}}}
  - {patch: [{op: add, path: /spec/template/spec/containers/0, value: {name: mesh, image: "mesh:1"}}], type: json}
  - {apply: {metadata: *ignore}, action: unchanged}
  - apply: {metadata: *ignore, container: {image: "web:2"}}
  - want: {spec: {template: {spec: {containers: [{name: mesh}, {image: "web:2"}]}}}}
---
name: removing-anothers-field-is-a-conflict
object: Deployment
under: [replace]
steps:
  - apply: {}
  - {patch: [{op: add, path: /spec/template/spec/containers/0, value: {name: mesh, image: "mesh:1"}}], type: json, by: mesh}
  - {apply: {}, flags: [--on-conflict, fail], error: ['containers[name="mesh"]', '"mesh"']}
  - {apply: {container: {image: "web:2"}}, flags: [--on-conflict, yield]}
  - want: {spec: {template: {spec: {containers: [{image: "mesh:1"}, {image: "web:2"}]}}}}
---
name: respelling-and-defaults-are-no-conflict
object: Deployment
steps:
  - {create: {container: {resources: {requests: {cpu: 500m}}}}, by: helm}
  - {apply: {metadata: {labels: {team: web}}, container: {resources: {requests: {cpu: 0.5}}}}, flags: [--on-conflict, fail], action: updated}
---
name: an-item-that-another-edited-is-a-conflict-to-drop
object: Deployment
steps:
  - apply: {container: {env: [{name: A, value: "1"}]}}
  - {patch: [{op: replace, path: /spec/template/spec/containers/0/env/0/value, value: "2"}], type: json, by: on-call}
  - {apply: {}, flags: [--on-conflict, fail], error: ['env[name="A"]', on-call]}
  - {apply: {}, flags: [--on-conflict, yield]}
  - want: {spec: {template: {spec: {containers: [{env: [{name: A, value: "2"}]}]}}}}
  - apply: {}
  - want: {spec: {template: {spec: {containers: [{env: null}]}}}}
---
name: characters-that-yaml-would-change-arrive-whole
object: ConfigMap
steps:
  - apply: &m {data: {a: "x\u0085y", b: "\u007f\u0092\ufeff\ufffe"}}
  - want: *m
---
name: an-empty-key-is-its-default
object: Deployment
steps:
  - apply: &m {container: {ports: [{containerPort: 80, protocol: ""}]}}
  - {apply: *m, action: unchanged}
---
name: an-empty-list-may-come-back-as-a-default
object: NetworkPolicy
steps:
  - apply: {spec: {ingress: [], policyTypes: []}}
---
name: a-field-goes-once-the-other-holder-lets-go
object: ConfigMap
under: [ssa, merge]
steps:
  - {apply: {data: {a: "1", b: "1"}}, under: merge}
  - ssa: {data: {b: "1"}}
  - apply: {data: {a: "1"}}
  - want: {data: {b: "1"}}
  - ssa: {data: {c: "1"}}
  - apply: {data: {a: "1"}}
  - want: {data: {b: null}}
---
name: a-null-that-another-filled-is-restored
object: Scaler
steps:
  - apply: &m {spec: {values: {k: null}}}
  - patch: {spec: {values: {k: {z: 1}}}}
  - {apply: *m, action: updated}
  - want: {spec: {values: {k: {z: null}}}}
---
name: ignored-parts-of-atomic-values-stay-as-they-are-when-one-side-has-none
object: Deployment
steps:
  - apply: &m
      metadata: &ignore {annotations: {eno.azure.io/ignore-fields: "spec.template.spec.nodeSelector.zone, spec.template.spec.tolerations[key='gpu']"}}
      pod: {nodeSelector: {zone: a}}
  - patch: {spec: {template: {spec: {nodeSelector: null, tolerations: [{key: gpu, operator: Exists}]}}}}
  - {apply: *m, action: unchanged}
  - patch: {spec: {template: {spec: {nodeSelector: {zone: b}}}}}
  - apply: {metadata: *ignore, container: {image: "web:2"}}
  - want: {spec: {template: {spec: {nodeSelector: {zone: b}, tolerations: [{key: gpu}]}}}}
---
name: an-ignored-part-outlives-the-atomic-map-that-we-drop
object: Service
steps:
  - apply: {spec: {ports: [{port: 80}], selector: {app: web, colour: blue}}}
  - apply: {metadata: {annotations: {eno.azure.io/ignore-fields: spec.selector.colour}}, spec: {ports: [{port: 80}]}}
  - want: {spec: {selector: {app: null, colour: blue}}}
---
name: the-last-item-goes-though-another-edited-it
object: Scaler
steps:
  - apply: {spec: {budget: 1, triggers: [{name: cpu, threshold: 1}]}}
  - {patch: [{op: replace, path: /spec/triggers/0/threshold, value: 2}], type: json}
  - apply: {spec: {budget: 1}}
  - want: {spec: {triggers: null}}
