name: defaults-and-pruning
crd: {}
steps:
  - {do: create widgets/a, body: {spec: {big: 9007199254740993, ratio: 1.0, port: http, steps: [{name: a}], values: {any: {thing: 1}}}}}
  - {do: create widgets/b, body: &typos {metadata: {labls: {}}, extra: 1, spec: {replcas: 1, steps: [{nmae: a}]}}}
  - {do: edit widgets/b fieldValidation=Strict, body: *typos, code: 400}
  - {do: merge widgets/b fieldValidation=Strict, body: *typos, code: 422}
  - {do: apply widgets/b, body: {spec: {replcas: 1}}, code: 500}
  - {do: apply widgets/c, body: {spec: {cooldown: 0}}}
  - {do: apply widgets/c, body: {spec: {replicas: 1}}}
  - {do: apply widgets/c, body: {spec: {replicas: 1}}, pause: true}
  - {do: create widgets/d, body: {spec: {template: {apiVersion: v1, kind: Pod, metadata: {name: a, typo: 1}, spec: {a: b}}}}}
  - {do: strategic widgets/a, body: {}, code: 415}
  - {do: get widgets limit=2}
  - {do: delete widgets/a}
---
name: schema-validation
crd: {}
steps:
  - {do: create widgets/a, body: {spec: {replicas: -1, colour: green, code: ABC, args: [a, b, c, d], ports: [{name: a}]}}, code: 422}
  - {do: create widgets/a, body: {spec: {replicas: many, port: true, code: abcdefg, env: {a: 1}}}, code: 422}
  - {do: create widgets/a, body: {spec: {tags: [a, a], ports: [{port: 1}, {port: 1}]}}, code: 422}
  - {do: create widgets/a, body: {spec: {template: {spec: {}}}}, code: 422}
  - {do: create widgets/a, body: {kind: Gadget}, code: 422}
  - {do: create widgets/a, body: {metadata: {labels: {a: 1}}}, code: 400}
  - {do: create widgets/A, code: 422}
  - {do: apply widgets/a, body: {spec: {replicas: many}}, code: 500}
  - {do: apply widgets/a, body: {spec: {ports: [{port: 1}, {port: 1, protocol: TCP}]}}, code: 500}
---
name: ownership
crd: {}
steps:
  - {do: apply widgets/a, body: {spec: {ports: [{port: 1}, {port: 2}], tags: [a], args: [a], selector: {a: b}, values: {a: {b: 1}}}}}
  - {do: apply widgets/a, by: other, body: {spec: {ports: [{port: 1, protocol: UDP}], tags: [b], values: {a: {c: 1}}}}}
  - {do: apply widgets/a, by: third, body: {spec: {args: [b]}}, code: 409}
  - {do: apply widgets/a, by: third, body: {spec: {selector: {c: d}}}, code: 409}
  - {do: apply widgets/a, body: {metadata: {finalizers: [x.example/a], ownerReferences: [{apiVersion: v1, kind: A, name: a, uid: "1"}]}, spec: {ports: [{port: 2}]}}}
  - {do: delete widgets/a}
  - {do: apply widgets/a}
  - {do: get widgets/a, code: 404}
---
name: subresources-and-selectors
crd: {}
steps:
  - {do: create widgets/a, body: {spec: {replicas: 1, colour: red}, status: {phase: Up}}}
  - {do: edit widgets/a/status, by: operator, body: {metadata: {labels: {a: b}}, spec: {replicas: 2}, status: {phase: Up, replicas: 1, selector: a=b}}}
  - {do: apply widgets/a/status, by: other, body: {status: {phase: Down}}, code: 409}
  - {do: merge widgets/a/status, body: {status: {phase: Sideways}}, code: 422}
  - {do: merge widgets/a, body: {metadata: {labels: {a: b}}, status: {phase: Down}}}
  - {do: get widgets/a/scale}
  - {do: merge widgets/a/scale, by: hpa, body: {spec: {replicas: 3}}}
  - {do: get widgets/a}
  - {do: create widgets/b}
  - {do: get widgets/b/scale, code: 500}
  - {do: get widgets fieldSelector=spec.colour%3Dred}
  - {do: get widgets fieldSelector=spec.code%3Da, code: 400}
  - {do: get widgets/a/other, code: 404}
---
name: cluster-scope-without-subresources
crd:
  spec:
    scope: Cluster
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
steps:
  - {do: apply widgets/a, body: {spec: {a: [1]}, status: {id: a}}}
  - {do: merge widgets/a, by: other, body: {status: {id: b}}}
  - {do: merge widgets/a/status, body: {}, code: 404}
---
name: rules
crd:
  spec:
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            x-kubernetes-validations: [{rule: "self.metadata.name != 'banned'"}]
            properties:
              spec:
                type: object
                x-kubernetes-validations:
                  - {rule: "!has(self.min) || self.min <= self.max", messageExpression: "self.min > 5 ? 'far too many' : ''", message: too many}
                  - {rule: "!has(self.dry__dash__run)", reason: FieldValueForbidden, fieldPath: .dry-run, message: not here}
                properties:
                  min: {type: integer}
                  max: {type: integer}
                  dry-run: {type: boolean}
                  target: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf, message: pick the target once}]}
                  count: {type: integer, x-kubernetes-validations: [{rule: "self >= oldSelf.orValue(10)", optionalOldSelf: true}]}
                  wait: {type: string, format: duration, x-kubernetes-validations: [{rule: "self < duration('1h')"}]}
                  ratio: {type: number, x-kubernetes-validations: [{rule: "self * 2.0 < 3.0"}]}
                  disks:
                    type: array
                    maxItems: 5
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items:
                      type: object
                      required: [name]
                      properties: {name: {type: string}, size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}}
steps:
  - {do: create widgets/banned, code: 422}
  - {do: create widgets/a, body: {spec: {min: 2, max: 1, dry-run: true, count: 1, wait: 2h, ratio: 2}}, code: 422}
  - {do: create widgets/a, body: {spec: {min: 9, max: 1}}, code: 422}
  - {do: create widgets/a, body: {spec: {min: 9}}, code: 422}
  - {do: create widgets/a, body: {spec: {min: 2, max: 1, target: far-too-long}}, code: 422}
  - {do: apply widgets/a, body: {spec: {target: a, count: 11, wait: 5m, ratio: 1, disks: [{name: a, size: 2}, {name: b, size: 5}]}}}
  - {do: merge widgets/a, body: {spec: {target: b, count: 10, disks: [{name: b, size: 4}, {name: a, size: 2}]}}, code: 422}
  - {do: merge widgets/a, body: {spec: {target: null, disks: [{name: b, size: 5}, {name: c, size: 1}]}}}
---
name: a-schema-that-changes
crd: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: integer}, b: {type: integer}}}}}]}}
steps:
  - {do: create widgets/a, body: {a: 1, b: 1}}
  - do: merge customresourcedefinitions/widgets.$ns.example
    body: {spec: {versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: integer, minimum: 5}, c: {type: integer, default: 7}}}}}]}}
    only: [spec, metadata.generation]
  - {do: get widgets/a, eventually: true}
  - {do: merge widgets/a, body: {c: 8}}
  - {do: merge widgets/a, body: {a: 2}, code: 422}
---
name: versions
crd:
  spec:
    versions:
      - &v1 {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: integer}, b: {type: integer}}}}}
      - {<<: *v1, name: v1beta1, storage: false, deprecated: true, deprecationWarning: use v1}
steps:
  - {do: get /apis/$ns.example}
  - {do: "apply v1beta1:widgets/a", by: old, body: {a: 1}}
  - {do: apply widgets/a, body: {a: 2}, code: 409}
  - {do: apply widgets/a, body: {b: 1}}
  - {do: "create v1beta1:widgets/b", by: old, body: {a: 1}}
  - {do: "get v1beta1:widgets"}
  - {do: merge customresourcedefinitions/widgets.$ns.example, body: {spec: {versions: [*v1]}}, only: [spec]}
  - {do: apply widgets/a dryRun=All, body: {b: 2}, code: 500, eventually: true}
  - {do: merge widgets/a, body: {b: 2}}
  - {do: json widgets/b, body: [{op: replace, path: /metadata/managedFields/0/apiVersion, value: $ns.example/v1}]}
  - {do: apply widgets/b, body: {b: 2}}
---
name: definitions
steps:
  - {do: create customresourcedefinitions/wrong.$ns.example, code: 422}
  - {do: &create create customresourcedefinitions/widgets.$ns.example, body: {spec: {versions: [{name: v1, served: true, storage: true}]}}, code: 422}
  - {do: *create, body: {spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {}, b: {type: array}}}}}]}}, code: 422}
  - {do: *create, body: {spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-validations: [{rule: "self =="}]}}}]}}, code: 422}
  - {do: apply customresourcedefinitions/widgets.$ns.example}
  - {do: get customresourcedefinitions/widgets.$ns.example, eventually: true}
  - {do: apply customresourcedefinitions/widgets.$ns.example, pause: true}
  - {do: merge customresourcedefinitions/widgets.$ns.example, body: {spec: {scope: Cluster}}, code: 422}
  - {do: create widgets/held, body: {metadata: {finalizers: [x.example/a]}}}
  - {do: create widgets/free}
  - {do: delete customresourcedefinitions/widgets.$ns.example, only: [metadata.finalizers, metadata.deletionTimestamp]}
  - {do: get widgets/free, code: 404, eventually: true}
  - {do: create widgets/late dryRun=All, code: 403, eventually: true}
  - {do: merge widgets/held, body: {metadata: {finalizers: null}}, only: [metadata.name]}
  - {do: get customresourcedefinitions/widgets.$ns.example, code: 404, eventually: true}
