name: config-maps-and-secrets
steps:
  - {do: create configmaps/a, body: {data: {"a b": c, d: e}, binaryData: {d: eA==}}, code: 422}
  - {do: create configmaps/a, body: {data: {a: $big, b: $big, c: $big, d: $big}}, code: 422}
  - {do: create configmaps/a, body: {immutable: true, data: {a: b}}}
  - {do: update configmaps/a, body: {data: {a: c}}, code: 422}
  - {do: merge configmaps/a, body: {metadata: {labels: {a: b}}}}
  - {do: create secrets/a, body: {type: kubernetes.io/tls}, code: 422}
  - {do: create secrets/a, body: {immutable: true, stringData: {a: b}}}
  - {do: merge secrets/a, body: {type: x.example/own, stringData: {a: c}}, code: 422}
---
name: storage
steps:
  - {do: create persistentvolumeclaims/a, body: {spec: {accessModes: null, resources: null}}, code: 422}
  - {do: create persistentvolumeclaims/a}
  - {do: edit persistentvolumeclaims/a}
  - {do: edit persistentvolumeclaims/a}
  - {do: merge persistentvolumeclaims/a, body: &more {spec: {resources: {requests: {storage: 3Gi}}}}, code: 422}
  - {do: merge persistentvolumeclaims/a, body: {spec: {volumeName: disk, storageClassName: $ns}}}
  - {do: update persistentvolumeclaims/a, code: 422}
  - {do: merge persistentvolumeclaims/a/status, by: binder, body: {status: {phase: Bound, capacity: {storage: 2Gi}}}}
  - {do: merge persistentvolumeclaims/a, body: {spec: {resources: {requests: {storage: 1Gi}}}}, code: 422}
  - {do: merge persistentvolumeclaims/a, body: *more, code: 403}
  - {do: create storageclasses/$ns, body: {provisioner: x.example/a, allowVolumeExpansion: true}}
  - {do: merge persistentvolumeclaims/a dryRun=All, body: *more, eventually: true}
  - {do: merge storageclasses/$ns, body: {provisioner: x.example/b, parameters: {a: b}, reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer}, code: 422}
  - {do: apply persistentvolumes/$ns, body: {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}}
  - {do: merge persistentvolumes/$ns, body: {spec: {hostPath: {path: /b}}}, code: 422}
  - {do: delete persistentvolumeclaims/a}
  - {do: create csidrivers/$ns}
---
name: rbac
steps:
  - {do: create roles/a, body: {rules: [{}]}, code: 422}
  - {do: apply rolebindings/a, body: {subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a}]}}
  - {do: create clusterrolebindings/$ns, body: {roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: a}, {kind: Cat}]}, code: 422}
---
name: networking-and-scheduling
steps:
  - {do: create ingresses/a, code: 422}
  - {do: create ingresses/a, body: {spec: {rules: [{http: {paths: [{path: /, backend: &to {service: {name: a, port: {number: 80}}}}]}}]}}, code: 422}
  - {do: create ingresses/a, body: {spec: {defaultBackend: *to}}}
  - {do: create ingressclasses/$ns, body: {spec: {controller: x.example/a}}}
  - {do: merge ingressclasses/$ns, body: {spec: {controller: x.example/b}}, code: 422}
  - {do: create endpointslices/a, body: {addressType: IPv4, ports: [{port: 80}]}}
  - {do: merge endpointslices/a, body: {addressType: IPv6}, code: 422}
  - {do: create priorityclasses/$ns, body: {value: 1}}
  - {do: merge priorityclasses/$ns, body: {value: 2}, code: 422}
---
name: webhooks
steps:
  - {do: create mutatingwebhookconfigurations/$ns, body: {webhooks: [{name: a.b.example}]}, code: 422}
  - do: apply mutatingwebhookconfigurations/$ns
    body: &m {webhooks: [{name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: $ns}}}]}
  - {do: apply validatingwebhookconfigurations/$ns, body: *m}
  - {do: strategic validatingwebhookconfigurations/$ns, by: injector, body: {webhooks: [{name: a.b.example, clientConfig: {caBundle: Y2E=}}]}}
---
name: both-kinds-of-event
steps:
  - {do: create events/a, body: {involvedObject: {kind: Pod, name: a, namespace: other}}, code: 422}
  - {do: create events/a, body: {involvedObject: &pod {kind: Pod, name: a, namespace: $ns}, message: hello, count: 1, source: {component: c}}}
  - {do: strategic events/a, body: {count: 2}}
  - {do: "get events.k8s.io:events/a"}
  - do: "create events.k8s.io:events/b"
    body: {regarding: *pod, note: hello, eventTime: "2025-01-01T00:00:00.000000Z", type: Normal, reason: R, action: A, reportingController: x.example/c, reportingInstance: i}
  - {do: get events fieldSelector=involvedObject.name%3Da}
