name: placeholders-do-not-take-allocations
object: Service
steps:
  - apply: &m {spec: {type: NodePort, clusterIP: "", ports: [{port: 80, nodePort: 0}]}}
  - {apply: *m, action: unchanged}
---
name: an-empty-ca-bundle-is-unset
object: ValidatingWebhookConfiguration
steps:
  - apply: &m
      webhooks: [{name: a.scenarios.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/", caBundle: ""}}]
  - {patch: {webhooks: [{name: a.scenarios.example, clientConfig: {caBundle: Y2E=}}]}, type: strategic, by: ca-injector}
  - {apply: *m, action: unchanged}
  - want: {webhooks: [{clientConfig: {caBundle: Y2E=}}]}
---
name: a-ca-bundle-that-we-applied-is-ours-to-prune
object: ValidatingWebhookConfiguration
steps:
  - apply: {webhooks: [{name: a.scenarios.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/", caBundle: Y2E=}}]}
  - apply: {webhooks: [{name: a.scenarios.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/"}}]}
  - want: {webhooks: [{clientConfig: {caBundle: null}}]}
---
name: rules-without-aggregation-are-ours
object: ClusterRole
steps:
  - create: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  - {apply: {rules: []}, action: updated}
  - want: {rules: null}
---
name: kept-lists-are-kept-item-by-item
object: ServiceAccount
steps:
  - apply: {metadata: {finalizers: [scenarios.example/ours]}, secrets: [{name: ours}]}
  - {patch: {metadata: {finalizers: [scenarios.example/theirs]}, secrets: [{name: token}]}, type: strategic}
  - apply: {}
  - want: {metadata: {finalizers: [scenarios.example/theirs]}, secrets: [{name: token}]}
---
name: a-volume-keeps-its-claim
object: PersistentVolume
steps:
  - apply: {}
  - patch: {metadata: {annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}, spec: {claimRef: {namespace: a, name: a, uid: "1"}}}
    by: kube-controller-manager
  - apply: {metadata: {labels: {team: web}}}
  - want: {metadata: {annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}, spec: {claimRef: {uid: "1"}}}
---
name: adoption-leaves-a-binding
object: PersistentVolumeClaim
steps:
  - {create: {metadata: {labels: {chart: a}, finalizers: [scenarios.example/theirs]}, spec: {volumeName: disk-1, storageClassName: fast}}, by: helm}
  - {apply: {}, flags: [--adopt, helm]}
  - want: {metadata: {labels: null}, spec: {volumeName: disk-1, storageClassName: fast}}
---
name: adoption-leaves-allocations
object: Service
steps:
  - {create: {spec: {type: NodePort, clusterIP: null, ports: [{name: a, port: 80}, {name: b, port: 81}]}}, by: helm}
  - {apply: {spec: {type: NodePort, ports: [{name: a, port: 80}]}}, flags: [--adopt, helm, --on-conflict, fail]}
  - want: {spec: {ports: [{name: a}]}}
---
name: our-own-earlier-updates-can-be-adopted
object: ConfigMap
under: [ssa, merge]
steps:
  - {create: {data: {a: "1", old: "1"}}, by: under-test}
  - {apply: {data: {a: "1"}}, flags: [--adopt, under-test]}
  - want: {data: {a: "1", old: null}}
---
name: a-pod-keeps-what-admission-gave-it
object: Pod
steps:
  - apply: {}
  - {apply: {metadata: {labels: {team: web}}}, action: updated}
---
name: another-managers-record-stays
object: ConfigMap
steps:
  - apply: {data: {a: "1"}}
  - patch: {metadata: &theirs {annotations: {kconverge/other-0123456789ab: "9:later"}}}
  - apply: {metadata: {annotations: {kconverge/other-0123456789ab: "1:copied"}}, data: {a: "2"}}
  - want: {metadata: *theirs}
---
name: a-terminating-object-loses-only-our-dropped-finalizer
object: ConfigMap
settles: false
steps:
  - apply: {metadata: {finalizers: [scenarios.example/ours]}, data: {a: "1"}}
  - delete: true
  - {apply: {metadata: {finalizers: [scenarios.example/ours]}, data: {a: "2"}}, action: skipped}
  - {plan: {}, action: skipped, changes: [{path: finalizers}]}
---
name: null-replicas-do-not-scale
object: StatefulSet
steps:
  - apply: {spec: {replicas: 0}}
  - apply: {spec: {replicas: null}}
  - want: {spec: {replicas: 0}}
---
name: a-recreated-workload-keeps-the-replicas-that-the-manifest-lacks
object: Deployment
steps:
  - apply: {}
  - {patch: {spec: {replicas: 8}}, subresource: scale, by: keda}
  - apply:
      metadata: {annotations: {eno.azure.io/recreate: "true"}}
      spec: {selector: {matchLabels: {tier: a}}, template: {metadata: {labels: {tier: a}}}}
    action: recreated
  - want: {spec: {replicas: 8}}
---
name: a-recreated-workload-keeps-ignored-replicas
object: StatefulSet
steps:
  - apply: {metadata: &m {annotations: {eno.azure.io/recreate: "true", eno.azure.io/ignore-fields: spec.replicas}}, spec: {replicas: 1, serviceName: a}}
  - {patch: {spec: {replicas: 7}}, subresource: scale, by: keda}
  - {apply: {metadata: *m, spec: {replicas: 1, serviceName: b}}, action: recreated}
  - want: {spec: {replicas: 7}}
---
name: a-job-keeps-the-labels-that-it-got-from-its-template
object: Job
steps:
  - apply: {spec: {template: {metadata: {labels: {app: task}}}}}
---
name: a-headless-service-gets-an-address-by-a-recreate
object: Service
steps:
  - apply: {spec: {clusterIP: None, ports: [{port: 80}]}}
  - {plan: &m {metadata: {annotations: {eno.azure.io/recreate: "true"}}, spec: {ports: [{port: 80}]}}, action: recreated}
  - {apply: *m, action: recreated}
