name: a-server-refuses-these
steps:
  - do: &create create customresourcedefinitions/widgets.$ns.example
    code: 422
    body: {spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}, x-kubernetes-validations: [{rule: self.szie > 0}]}}}]}}
  - do: *create
    code: 422
    body:
      spec:
        versions:
          - name: v1
            storage: true
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  names: {type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(a, self.all(b, a.contains(b)))"}]}
  - do: *create
    code: 422
    body: {spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, properties: {colour: {type: string, enum: [red], default: blue}}}}}]}}
  - {do: *create, body: {spec: {scope: Galactic, names: {shortNames: [W]}}}, code: 422}
  - {do: *create, body: {spec: {conversion: {strategy: Webhook}}}, code: 422}
  - {do: *create, body: {spec: {scope: 1}}, code: 400}
  - {do: create customresourcedefinitions/widgets.$ns.k8s.io, body: {spec: {group: $ns.k8s.io}}, code: 422}
  - do: create customresourcedefinitions/widgets.$ns.example dryRun=All
    body: {spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: {type: object, typo: 1, properties: {a: {type: string, format: colour}}}}}]}}
---
name: names-that-clash
crd: {}
steps:
  - {do: create customresourcedefinitions/gadgets.$ns.example, body: {spec: {names: {plural: gadgets, singular: gadget}}}, only: [spec.names]}
  - {do: get customresourcedefinitions/gadgets.$ns.example, eventually: true, only: [status]}
  - {do: get /apis/$ns.example/v1/gadgets, code: 404, only: [none]}
  - {do: merge customresourcedefinitions/widgets.$ns.example/status, body: {status: {acceptedNames: {kind: not a kind}}}, code: 422}
  - {do: strategic customresourcedefinitions/widgets.$ns.example, body: {metadata: {labels: {a: b}}}, only: [metadata.labels, metadata.generation]}
  - {do: delete customresourcedefinitions/widgets.$ns.example, only: [status]}
  - {do: get customresourcedefinitions/gadgets.$ns.example, eventually: true, only: [status]}
  - {do: get /apis/$ns.example/v1/gadgets, eventually: true}
---
name: the-libraries-of-kubernetes
crd:
  spec:
    versions:
      - name: v1
        served: true
        storage: true
        subresources: {status: {}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  memory: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: "isQuantity(self) && quantity(self).isLessThan(quantity('1Gi'))"}]}
                  link: {type: string, maxLength: 99, x-kubernetes-validations: [{rule: "url(self).getScheme() == 'https'"}]}
                  range: {type: string, maxLength: 99, x-kubernetes-validations: [{rule: "cidr('192.0.2.0/24').containsIP(self)"}]}
                  steps: {type: array, maxItems: 9, items: {type: integer}, x-kubernetes-validations: [{rule: self.isSorted() && self.sum() < 9}]}
                  key: {type: string, maxLength: 99, x-kubernetes-validations: [{rule: "self.find('^([^/]+)') != 'kubernetes.io'", message: "restricted: pick another domain"}]}
                  zones: {type: array, maxItems: 9, x-kubernetes-list-type: set, items: {type: string, maxLength: 9}, x-kubernetes-validations: [{rule: self == oldSelf}]}
              status:
                type: object
                properties: {count: {type: integer, maximum: 9, x-kubernetes-validations: [{rule: self >= oldSelf}]}}
steps:
  - {do: create widgets/a, body: {spec: {memory: 2Gi, link: "::", range: 198.51.100.1, steps: [2, 1], key: kubernetes.io/a}}, code: 422}
  - {do: create widgets/a, body: {spec: {key: kubernetes.io/a}}, code: 422}
  - {do: create widgets/a, body: {spec: {memory: 1Mi, link: "https://a.example", range: 192.0.2.1, steps: [1, 2], key: a/b, zones: [a, b]}}}
  - {do: merge widgets/a, body: {spec: {zones: [b, a]}}}
  - {do: merge widgets/a, body: {spec: {zones: [a]}}, code: 422}
  - {do: merge widgets/a/status, body: {status: {count: 10}}, code: 422}
  - {do: merge widgets/a/status, body: {status: {count: 5}}}
  - {do: merge widgets/a/status, body: {status: {count: 4}}, code: 422}
  - {do: merge widgets/a, body: {metadata: {finalizers: [plain, a.example]}}}
---
name: a-deprecated-version-points-to-its-successor
crd:
  spec:
    versions:
      - &v1 {name: v1, served: true, storage: true, deprecated: true, schema: {openAPIV3Schema: {type: object}}}
      - {<<: *v1, name: v2, storage: false, deprecated: false}
steps:
  - {do: "get v1:widgets"}
