name: the-object-exists
steps:
  - {do: create configmaps/a, as: old}
  - {do: merge configmaps/a, body: {data: {a: b}}, as: new}
  - {do: apply configmaps/a, body: &stale {metadata: {resourceVersion: "${old.resourceVersion}"}}, code: 409}
  - {do: update configmaps/a, body: *stale, code: 409}
  - {do: merge configmaps/a, body: *stale, code: 409}
  - {do: json configmaps/a, body: [{op: replace, path: /metadata/resourceVersion, value: "${old.resourceVersion}"}], code: 409}
  - {do: json configmaps/a, body: [{op: test, path: /metadata/resourceVersion, value: "${old.resourceVersion}"}], code: 422}
  - {do: apply configmaps/a, body: &wrong {metadata: {uid: wrong}}, code: 422}
  - {do: update configmaps/a, body: *wrong, code: 409, loose: true}
  - {do: merge configmaps/a, body: *wrong, code: 422}
  - {do: apply configmaps/a, body: &both {metadata: {uid: wrong, resourceVersion: "${old.resourceVersion}"}}, code: 409}
  - {do: merge configmaps/a, body: *both, code: 409}
  - {do: apply configmaps/a, body: {metadata: {resourceVersion: "1"}}, code: 409}
  - {do: apply configmaps/a, body: {metadata: {uid: "${new.uid}", resourceVersion: "${new.resourceVersion}"}, data: {c: d}}}
---
name: the-object-is-gone
steps:
  - {do: create configmaps/a, as: a}
  - {do: delete configmaps/a}
  - {do: update configmaps/a, body: &version {metadata: {resourceVersion: "${a.resourceVersion}"}}, code: 404}
  - {do: merge configmaps/a, body: *version, code: 404}
  - {do: apply configmaps/a, body: &both {metadata: {uid: "${a.uid}", resourceVersion: "${a.resourceVersion}"}}, code: 409}
  - {do: update configmaps/a, body: *both, code: 404}
  - {do: merge configmaps/a, body: *both, code: 404}
  - {do: apply configmaps/a, body: *version, code: 201}
  - {do: apply configmaps/b, body: {metadata: {resourceVersion: "1"}}, code: 201}
  - {do: update services/a, body: *both, code: 409, loose: true}
  - {do: update roles/a, body: *both, code: 409, loose: true}
  - {do: update leases/a, body: *both, code: 409, loose: true}
  - {do: update services/a, body: *version, code: 201}
  - {do: update roles/a, body: *version, code: 201}
  - {do: update leases/a, body: *version, code: 201}
  - {do: update endpoints/a, body: *version, code: 201}
  - {do: update limitranges/a, body: *version, code: 201}
  - {do: merge services/b, body: {}, code: 404}
  - {do: apply deployments/a/status, code: 404}
---
name: some-kinds-need-a-version
crd: {}
steps:
  - {do: create widgets/a}
  - {do: update widgets/a, code: 422}
  - {do: merge widgets/a, body: {metadata: {resourceVersion: null}}, code: 422}
  - {do: update widgets/b, code: 404}
  - {do: create leases/a}
  - {do: update leases/a, code: 422}
  - {do: create poddisruptionbudgets/a}
  - {do: update poddisruptionbudgets/a, code: 422}
  - {do: create validatingwebhookconfigurations/$ns}
  - {do: update validatingwebhookconfigurations/$ns, code: 422}
---
name: custom-resources-and-subresources
crd: {}
steps:
  - {do: create widgets/a, body: {spec: {replicas: 1}}, as: old}
  - {do: merge widgets/a, body: {spec: {replicas: 2}}}
  - {do: apply widgets/a, body: &stale {metadata: {resourceVersion: "${old.resourceVersion}"}}, code: 409}
  - {do: update widgets/a/status, body: *stale, code: 409}
  - {do: merge widgets/a/status, body: *stale, code: 409}
  - {do: apply widgets/a, body: &wrong {metadata: {uid: wrong}}, code: 422}
  - {do: edit widgets/a, body: *wrong, code: 409, loose: true}
  - {do: merge widgets/a, body: *wrong, code: 422}
  - {do: edit widgets/a/scale, body: *wrong, code: 409, loose: true}
  - {do: apply widgets/a, body: {metadata: {resourceVersion: "1"}, spec: {replicas: 3}}, code: 409}
  - {do: apply widgets/b, body: {metadata: {resourceVersion: "1"}}, code: 201}
  - {do: apply widgets/c, body: *wrong, code: 409}
  - {do: merge widgets/a, body: {metadata: {resourceVersion: soon}}, code: 500}
  - {do: delete widgets/a, body: {preconditions: {uid: wrong}}, code: 409}
