name: selectors
steps:
  - {do: create secrets/b, body: {metadata: {labels: {tier: web}}, type: x.example/own}}
  - {do: create secrets/a, body: {metadata: {labels: {tier: db}}}}
  - {do: create secrets/c}
  - {do: get secrets}
  - {do: get secrets labelSelector=tier}
  - {do: "get secrets labelSelector=tier+notin+(web)"}
  - {do: get secrets fieldSelector=metadata.name!%3Da}
  - {do: get secrets fieldSelector=type%3DOpaque}
  - {do: get /api/v1/secrets fieldSelector=metadata.namespace%3D$ns}
  - {do: get secrets fieldSelector=spec.colour%3Dred, code: 400, loose: true}
  - {do: "get secrets labelSelector=((", code: 400}
  - {do: get secrets, accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
  - {do: get secrets/a, accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}
  - {do: create pods/a, body: {spec: {nodeName: one}}}
  - {do: create pods/b}
  - {do: get pods fieldSelector=spec.nodeName%3D}
---
name: pages-show-one-moment
steps:
  - {do: create configmaps/a}
  - {do: create configmaps/b}
  - {do: create configmaps/c}
  - {do: create configmaps/d}
  - {do: get configmaps limit=1, as: first}
  - {do: delete configmaps/b}
  - {do: create configmaps/bb}
  - {do: merge configmaps/c, body: {data: {a: b}}}
  - {do: "get configmaps limit=2&continue=${first.continue}", as: second}
  - {do: "get configmaps limit=2&continue=${second.continue}"}
  - {do: "get configmaps resourceVersionMatch=Exact&resourceVersion=${first.resourceVersion}"}
  - {do: get configmaps limit=4}
  - {do: get configmaps continue=nonsense, code: 400, loose: true}
  - {do: get configmaps resourceVersionMatch=Exact, code: 422}
---
name: watches-resume-and-filter
steps:
  - {do: create configmaps/old}
  - {do: get configmaps, as: list}
  - {do: create configmaps/a}
  - {do: merge configmaps/a, body: &web {metadata: {labels: {tier: web}}}}
  - {do: merge configmaps/a, body: *web}
  - {do: merge configmaps/a, body: {data: {a: b}}, as: middle}
  - {do: merge configmaps/a, body: {metadata: {labels: null, finalizers: [x.example/a]}}}
  - {do: delete configmaps/a}
  - {do: merge configmaps/a, body: {metadata: {finalizers: null}}}
  - {do: "watch configmaps resourceVersion=${list.resourceVersion}", eventually: true}
  - {do: "watch configmaps resourceVersion=${middle.resourceVersion}&labelSelector=tier", eventually: true}
---
name: watches-start-with-what-is-there
steps:
  - {do: create configmaps/a}
  - {do: create configmaps/b}
  - {do: watch configmaps fieldSelector=metadata.name%3Db, accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", eventually: true}
  - {do: watch configmaps sendInitialEvents=true, code: 422, only: [reason]}
---
name: other-spellings-of-a-watch
steps:
  - {do: create configmaps/a}
  # Python's client writes True.
  - {do: get configmaps watch=True&timeoutSeconds=1, only: [type], eventually: true}
  - {do: get configmaps watch=False, only: [kind]}
  - {do: get configmaps/a watch=true, only: [kind]}
  - {do: watch configmaps resourceVersion=nonsense, code: 500}
