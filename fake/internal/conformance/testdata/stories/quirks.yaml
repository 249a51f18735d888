# What the library's corrections rest on.
name: repeated-items
steps:
  - {do: create deployments/a, body: &secrets {pod: {imagePullSecrets: [{name: registry}, {name: registry}]}}}
  - {do: apply deployments/b, body: *secrets, code: 500}
  - {do: update deployments/a, body: {pod: {hostAliases: [{ip: 192.0.2.1, hostnames: [a.example]}, {ip: 192.0.2.1, hostnames: [b.example]}]}}}
  - {do: apply deployments/a, by: other, body: {spec: {minReadySeconds: 1}}}
  - {do: apply deployments/c, body: {container: {env: [{name: MODE, value: a}, {name: MODE, value: b}]}}, code: 500}
---
name: nulls
steps:
  - {do: create roles/a, body: &rules {rules: [{apiGroups: [null], resources: [pods], verbs: [get]}]}}
  - {do: apply roles/b, body: *rules}
  - {do: create networkpolicies/a, body: &selector {spec: {ingress: [{from: [{podSelector: {matchLabels: {trusted: null}}}]}]}}}
  - {do: apply networkpolicies/b, body: *selector}
---
name: defaults-that-outlive-their-cause
steps:
  - {do: apply networkpolicies/a, body: {spec: {ingress: [{ports: [{port: 80}]}]}}}
  - {do: apply networkpolicies/a, body: {spec: {egress: [{ports: [{port: 443}]}]}}}
  - {do: merge networkpolicies/a, body: {spec: {policyTypes: null}}}
  - {do: apply services/headless, body: {spec: {clusterIP: None}}}
  - {do: apply services/headless}
  - {do: update services/headless}
  - {do: apply services/dual, body: {spec: {ipFamilyPolicy: PreferDualStack}}}
  - {do: apply services/dual}
  - {do: merge services/dual, body: {spec: {ipFamilyPolicy: SingleStack}}}
---
name: secrets
steps:
  - {do: apply secrets/a, by: flux, body: {stringData: {user: a, old: b}}}
  - {do: apply secrets/a, by: flux, body: {stringData: {user: a}}}
  - {do: create secrets/tls, by: issuer, body: {type: kubernetes.io/tls, stringData: &pair {tls.crt: a, tls.key: b}}}
  - {do: update secrets/tls, body: {stringData: *pair}, code: 422}
  - {do: apply secrets/tls force=true, body: {data: {tls.crt: Yw==}}}
  - {do: apply serviceaccounts/a, body: {imagePullSecrets: [{name: ours}]}}
  - {do: json serviceaccounts/a, by: platform, body: [{op: add, path: /imagePullSecrets/-, value: {name: a-dockercfg-x7k2p}}]}
  - {do: apply serviceaccounts/a, body: {imagePullSecrets: [{name: ours}]}, code: 409}
---
name: refusals-that-quote-the-manifest
steps:
  - {do: apply jobs/a, body: {container: {args: &args [wait for the admission webhook to start]}}}
  - {do: apply jobs/a, body: {container: {image: "task:2", args: *args}}, code: 422}
  - do: apply statefulsets/a
    body:
      spec:
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  - {do: apply statefulsets/a, code: 422}
