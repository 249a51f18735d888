name: background
controllers: true
steps:
  - {do: create configmaps/owner, as: owner}
  - {do: create configmaps/other, as: other}
  - {do: create secrets/child, body: {metadata: {ownerReferences: [&owner {apiVersion: v1, kind: ConfigMap, name: owner, uid: "${owner.uid}"}]}}, as: child}
  - {do: create configmaps/grandchild, body: {metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: child, uid: "${child.uid}"}]}}}
  - {do: create secrets/shared, body: {metadata: {ownerReferences: [*owner, {apiVersion: v1, kind: ConfigMap, name: other, uid: "${other.uid}"}]}}}
  - {do: create secrets/held, body: {metadata: {ownerReferences: [*owner], finalizers: [x.example/a]}}}
  - {do: delete configmaps/owner}
  - {do: get configmaps/grandchild, code: 404, eventually: true}
  - {do: get secrets/child, code: 404}
  - {do: get secrets/shared, only: [metadata.ownerReferences], eventually: true}
  - {do: get secrets/held, eventually: true}
---
name: foreground
controllers: true
steps:
  - {do: create configmaps/owner, as: owner}
  - do: create configmaps/blocker
    body:
      metadata:
        ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "${owner.uid}", blockOwnerDeletion: true}]
        finalizers: [x.example/a]
  - {do: delete configmaps/owner, body: {propagationPolicy: Foreground}}
  - {do: get configmaps/blocker, eventually: true}
  - {do: get configmaps/owner}
  - {do: merge configmaps/blocker, body: {metadata: {finalizers: null}}}
  - {do: get configmaps/owner, code: 404, eventually: true}
---
name: orphan
controllers: true
steps:
  - {do: create configmaps/owner, as: owner}
  - {do: create configmaps/child, body: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "${owner.uid}"}]}}}
  - {do: delete configmaps/owner, body: {propagationPolicy: Orphan}}
  - {do: get configmaps/owner, code: 404, eventually: true}
  - {do: get configmaps/child}
---
name: a-reference-to-an-owner-that-has-gone
controllers: true
steps:
  - {do: create configmaps/owner, as: owner}
  - {do: create configmaps/orphan, body: &owned {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "${owner.uid}"}]}}}
  - {do: delete configmaps/owner, body: {propagationPolicy: Orphan}}
  - {do: get configmaps/owner, code: 404, eventually: true}
  - {do: create configmaps/late, body: *owned}
  - {do: get configmaps/late, code: 404, eventually: true}
  - {do: merge configmaps/orphan, body: *owned, only: [metadata.ownerReferences]}
  - {do: get configmaps/orphan, code: 404, eventually: true}
---
name: a-namespace-is-emptied
controllers: true
steps:
  - {do: create configmaps/free}
  - {do: create persistentvolumeclaims/unused}
  - {do: create configmaps/held, body: {metadata: {finalizers: [x.example/a]}}}
  - {do: delete namespaces/$ns}
  - {do: get configmaps/free, code: 404, eventually: true}
  - {do: get persistentvolumeclaims/unused, code: 404, eventually: true}
  - {do: get namespaces/$ns, only: [status.phase, spec]}
  - {do: merge configmaps/held, body: {metadata: {finalizers: null}}, only: [metadata.name]}
  - {do: get namespaces/$ns, code: 404, eventually: true}
---
# A default class holds for the whole cluster, so this story needs the server on which stories run one by one.
name: a-default-storage-class
controllers: true
steps:
  - {do: create storageclasses/c-$ns, body: &default {provisioner: x.example/a, metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}}
  - {do: create persistentvolumeclaims/a dryRun=All, only: &class [spec.storageClassName], eventually: true}
  - {do: create persistentvolumeclaims/a dryRun=All, body: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: slow}}}, only: *class}
  - {do: create storageclasses/a-$ns, body: *default}
  # The newest wins, and the beta annotation counts too.
  - {do: create storageclasses/b-$ns, body: {<<: *default, metadata: {annotations: {storageclass.beta.kubernetes.io/is-default-class: "true"}}}, pause: true}
  - {do: create persistentvolumeclaims/a dryRun=All, only: *class, eventually: true}
  - {do: delete storageclasses/a-$ns}
  - {do: delete storageclasses/b-$ns}
  - {do: delete storageclasses/c-$ns}
