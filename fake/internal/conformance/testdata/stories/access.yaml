name: a-service-account-may-do-what-its-roles-permit
steps:
  - {do: get configmaps, account: operator, code: 403}
  - {do: get /version, account: operator, only: [major]}
  - {do: get /metrics, account: operator, code: 403}
  - {do: create rolebindings/operator, body: {roleRef: {name: operator}, subjects: [{kind: ServiceAccount, name: operator}]}}
  - {do: get configmaps, account: operator, code: 403, eventually: true}
  - do: create roles/operator
    body:
      rules:
        - {apiGroups: [""], resources: [configmaps], verbs: [list, patch]}
        - {apiGroups: [""], resources: [secrets], resourceNames: [own], verbs: ["*"]}
        - {apiGroups: [apps], resources: ["*/scale"], verbs: [get]}
  - {do: get configmaps, account: operator, eventually: true}
  - {do: get /api/v1/configmaps, account: operator, code: 403}
  - {do: get configmaps/a, account: operator, code: 403}
  - {do: apply configmaps/a, account: operator, code: 403}
  - {do: create configmaps/a}
  - {do: apply configmaps/a, account: operator, body: {data: {a: b}}}
  - {do: delete configmaps, account: operator, code: 403}
  - {do: create secrets/own, account: operator, code: 403}
  - {do: apply secrets/own, account: operator}
  - {do: get secrets fieldSelector=metadata.name%3Down, account: operator}
  - {do: get secrets/other, account: operator, code: 403}
  - {do: get deployments/a/scale, account: operator, code: 404}
  - {do: merge deployments/a/status, account: operator, body: {}, code: 403}
  - {do: get namespaces/$ns, account: operator, code: 403}
  - {do: get configmaps, account: stranger, code: 403}
---
name: nobody-grants-more-than-they-have
steps:
  - do: create roles/reader
    body:
      rules:
        - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create, patch]}
        - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [system:auth-delegator], verbs: [bind]}
        - &pods {apiGroups: [""], resources: [pods], verbs: [get]}
  - {do: create rolebindings/operator, body: {subjects: [{kind: ServiceAccount, name: operator}]}}
  - {do: create roles/less dryRun=All, account: operator, body: {rules: [*pods]}, eventually: true}
  - {do: create roles/more, account: operator, body: {rules: [{apiGroups: [""], resources: [pods, secrets], verbs: [get, list]}]}, code: 403}
  - {do: create rolebindings/same, account: operator}
  - {do: create rolebindings/missing, account: operator, body: {roleRef: {name: missing}}, code: 404}
  - {do: create rolebindings/admin, account: operator, body: {roleRef: {kind: ClusterRole, name: cluster-admin}}, code: 403}
  - {do: create rolebindings/bound, account: operator, body: {roleRef: {kind: ClusterRole, name: "system:auth-delegator"}}}
---
name: impersonation
envtest: true
steps:
  - {do: get pods, user: $ns, code: 403}
  - {do: create selfsubjectreviews, user: $ns, only: [status]}
  - {do: create selfsubjectreviews, user: "system:serviceaccount:$ns:a", only: [status]}
  - {do: create rolebindings/a, body: {roleRef: {kind: ClusterRole, name: "system:aggregate-to-view"}, subjects: [{kind: User, name: $ns}]}}
  - {do: get pods, user: $ns, eventually: true}
  - {do: get secrets, user: $ns, code: 403}
  # No controller aggregates the rules of view.
  - {do: create rolebindings/b, body: {roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: viewer}]}}
  - {do: get pods, user: viewer, code: 403}
---
name: reviews
steps:
  - {do: create roles/reader, body: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
  - {do: create rolebindings/a, body: {subjects: [{kind: User, name: ann}, {kind: ServiceAccount, name: a}]}}
  - {do: create subjectaccessreviews, body: {spec: {user: ann, resourceAttributes: &get {namespace: $ns, verb: get, resource: pods}}}, eventually: true}
  - {do: create subjectaccessreviews, body: {spec: {user: bob, resourceAttributes: *get}}}
  - {do: create subjectaccessreviews, body: {spec: {groups: ["system:masters"], nonResourceAttributes: {verb: get, path: /metrics}}}}
  - {do: create subjectaccessreviews, body: {spec: {}}, code: 422}
  - {do: create localsubjectaccessreviews, body: {spec: {user: ann, resourceAttributes: *get}}}
  - {do: create localsubjectaccessreviews, body: {spec: {user: ann, resourceAttributes: {namespace: other}}}, code: 422}
  - {do: create selfsubjectaccessreviews, account: a, body: {spec: {resourceAttributes: *get}}}
  - {do: create selfsubjectaccessreviews, body: {spec: {resourceAttributes: *get}}}
  - {do: create selfsubjectrulesreviews, account: a, body: {spec: {}}, code: 400}
  - {do: get subjectaccessreviews, code: 405}
  - {do: create tokenreviews, body: {spec: {token: nonsense}}, only: [status]}
  - {do: create tokenreviews, code: 400}
---
name: tokens
steps:
  - {do: create serviceaccounts/a/token, body: &request {apiVersion: authentication.k8s.io/v1, kind: TokenRequest}, code: 404}
  - {do: create serviceaccounts/a}
  - {do: create serviceaccounts/a/token, body: {<<: *request, spec: {audiences: [vault]}}}
  - {do: create serviceaccounts/a/token, body: {<<: *request, spec: {expirationSeconds: 60}}, code: 422}
  - {do: create serviceaccounts/a/token, body: {<<: *request, spec: {boundObjectRef: {apiVersion: v1, kind: Secret, name: a}}}, code: 404}
  - {do: get serviceaccounts/a/token, code: 405}
---
name: signing-requests
envtest: true
steps:
  - {do: create certificatesigningrequests/$ns, body: {spec: {request: eA==, signerName: nobody, expirationSeconds: 1}}, code: 422}
  - do: create clusterroles/$ns
    body: {rules: [{apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests, certificatesigningrequests/approval], verbs: ["*"]}]}
  - {do: create clusterrolebindings/$ns, body: {roleRef: {kind: ClusterRole, name: $ns}, subjects: [{kind: User, name: $ns}]}}
  - {do: get certificatesigningrequests/$ns, user: $ns, code: 404, eventually: true}
  - {do: create certificatesigningrequests/$ns, user: $ns, body: &request {spec: {request: $csr, signerName: a.example/one, usages: [client auth]}}}
  - {do: merge certificatesigningrequests/$ns, by: other, body: {spec: {signerName: a.example/two}}}
  - {do: apply certificatesigningrequests/$ns, body: *request}
  - {do: merge certificatesigningrequests/$ns/status, body: &approve {status: {conditions: [&approved {type: Approved, status: "True"}]}}, code: 422}
  - {do: merge certificatesigningrequests/$ns/approval, user: $ns, body: *approve, code: 403}
  - {do: merge certificatesigningrequests/$ns/approval, by: approver, body: *approve}
  - {do: merge certificatesigningrequests/$ns/approval, body: {status: {conditions: [*approved, {type: Denied, status: "True"}]}}, code: 422}
  - {do: merge certificatesigningrequests/$ns/approval, body: {status: {conditions: null}}, code: 422}
  - {do: merge certificatesigningrequests/$ns/status, body: {status: {certificate: eA==}}, code: 422}
  - {do: get certificatesigningrequests fieldSelector=spec.signerName%3Da.example/two}
  - {do: delete certificatesigningrequests/$ns}
