# What happens to a field that a later write leaves out, sends as null or sends twice.
name: policy-types-are-defaulted-once
steps:
  - {do: apply networkpolicies/a, body: {spec: {podSelector: {}, ingress: &in [{ports: [{port: 80}]}]}}}
  - {do: apply networkpolicies/a, body: &both {spec: {podSelector: {}, ingress: *in, egress: [{ports: [{port: 443}]}]}}}
  - {do: merge networkpolicies/a, body: {spec: {policyTypes: null}}}
  - {do: apply networkpolicies/a, body: {spec: {podSelector: {}, ingress: *in, policyTypes: [Ingress]}}, code: 409}
  - {do: update networkpolicies/a, body: {spec: {podSelector: {}, ingress: *in}}}
  - {do: update networkpolicies/a, body: *both}
  - {do: apply networkpolicies/b, body: {spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {trusted: null}}}]}]}}}
---
name: a-headless-service
steps:
  - {do: apply services/a, body: &headless {spec: {clusterIP: None}}}
  - {do: apply services/a}
  - {do: update services/a}
  - {do: merge services/a, body: {spec: {clusterIP: null}}}
  - {do: merge services/a, body: {spec: {clusterIP: null, clusterIPs: null}}}
  - {do: merge services/a, body: {spec: {clusterIP: ""}}}
  - {do: merge services/a, body: {spec: {clusterIP: 10.0.0.77}}, code: 422}
  - {do: merge services/a, body: {spec: {type: NodePort}}, code: 422}
  - {do: apply services/b, body: {spec: {clusterIP: None, selector: null}}}
  - {do: apply services/b, body: {spec: {selector: null}}}
  - {do: update services/b, body: {spec: {selector: null}}}
  - {do: update services/b, body: *headless, code: 422}
  - {do: apply services/c, body: *headless}
  - {do: apply services/c, body: {spec: {type: ExternalName, externalName: db.example}}}
  - {do: apply services/d, body: *headless}
  - {do: merge services/d, body: {spec: {type: ExternalName, externalName: db.example, clusterIP: null}}}
---
name: a-family-policy
steps:
  - {do: apply services/a, body: &prefer {spec: {ipFamilyPolicy: PreferDualStack}}}
  - {do: apply services/a}
  - {do: apply services/a, body: *prefer}
  - {do: update services/a}
  - {do: merge services/a, body: *prefer}
  - {do: merge services/a, body: {spec: {ipFamilyPolicy: null}}}
  - {do: merge services/a, body: {spec: {ipFamilyPolicy: SingleStack}}}
  - {do: apply services/b, body: {spec: {clusterIP: None, selector: null, ipFamilyPolicy: PreferDualStack}}}
  - {do: merge services/b, body: {spec: {ipFamilyPolicy: SingleStack}}}
  - {do: apply services/c, body: {spec: {clusterIP: None, ipFamilyPolicy: PreferDualStack}}}
  - {do: create services/d, body: {spec: {ipFamilyPolicy: RequireDualStack}}, code: 422}
  - {do: create services/d, body: {spec: {ipFamilies: [IPv6]}}, code: 422}
  - {do: create services/d, body: {spec: {ipFamilyPolicy: PreferDualStack, ipFamilies: [IPv4, IPv6]}}, code: 422}
  - {do: create services/d, body: {spec: {ipFamilies: [IPv4, IPv6]}}, code: 422}
  - {do: create services/d, body: {spec: {ipFamilyPolicy: Both}}, code: 422}
---
name: null-in-a-list-of-strings
steps:
  - {do: apply clusterroles/$ns, body: &core {rules: [{apiGroups: [null], resources: [pods], verbs: [get]}]}}
  - {do: apply clusterroles/$ns, body: *core, pause: true}
  - {do: create roles/a, body: *core}
  - {do: merge roles/a, body: *core}
  - {do: strategic roles/a, body: *core}
  - {do: apply deployments/a, body: {container: {args: [a, null]}}}
---
name: duplicate-list-keys
steps:
  - {do: apply deployments/a, body: &secrets {pod: {imagePullSecrets: [{name: registry}, {name: registry}]}}, code: 500}
  - {do: create deployments/a, body: *secrets}
  - {do: update deployments/a, body: &aliases {pod: {hostAliases: [{ip: 192.0.2.1, hostnames: [a.example]}, {ip: 192.0.2.1, hostnames: [b.example]}]}}}
  - {do: update deployments/a, body: *aliases, pause: true}
  - {do: apply deployments/a, by: other}
  - {do: apply deployments/a force=true, by: other, body: {pod: {hostAliases: [{ip: 192.0.2.1, hostnames: [a.example]}]}}}
  - {do: update deployments/a, body: {container: {env: [{name: MODE, value: a}, {name: MODE, value: b}]}}}
---
name: a-secrets-type
steps:
  - {do: create secrets/a, by: issuer, body: {type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: b}}}
  - {do: update secrets/a, body: &keys {stringData: {tls.crt: c, tls.key: d}}, code: 422}
  - {do: apply secrets/a, body: *keys}
  - {do: merge secrets/a, body: {type: null}, code: 422}
  - {do: apply secrets/b, body: {type: x.example/own}}
  - {do: apply secrets/b, code: 422}
---
name: a-retention-policy
steps:
  - do: apply statefulsets/a
    body:
      spec:
        persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
        volumeClaimTemplates: &claims [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  - {do: apply statefulsets/a, body: {spec: {volumeClaimTemplates: *claims}}}
  - {do: merge statefulsets/a, body: {spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Keep, whenScaled: Drop}}}, code: 422}
  - {do: apply statefulsets/a, code: 422}
  - {do: delete statefulsets/a, body: {propagationPolicy: Orphan}}
