name: Role
resource: roles
body: {rules: [$case]}
refused:
  - {apiGroups: [""], resources: [pods]}
  - {resources: [pods], verbs: [get]}
  - {apiGroups: [""], verbs: [get]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
accepted:
  - {apiGroups: [apps/v1], resources: [Deployment], resourceNames: [a], verbs: [read]}
---
name: ClusterRole
resource: clusterroles
body: $case
refused:
  - {rules: [{nonResourceURLs: [/metrics], apiGroups: [""], verbs: [get]}]}
  - {aggregationRule: {}}
  - {aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: a, operator: In}]}]}}
accepted:
  - {rules: [{nonResourceURLs: [metrics], verbs: [get]}]}
  - {aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}
---
name: RoleBinding
resource: rolebindings
body: $case
refused:
  - {roleRef: {kind: role}}
  - {roleRef: {name: ""}}
  - {roleRef: {name: other/reader}}
  - {roleRef: {apiGroup: rbac.authorization.k8s.io/v1}}
  - {subjects: [{name: a}]}
  - {subjects: [{kind: ServiceAccount}]}
  - {subjects: [{kind: ServiceAccount, name: "system:serviceaccount:a:b"}]}
  - {subjects: [{kind: ServiceAccount, name: a, apiGroup: rbac.authorization.k8s.io}]}
  - {subjects: [{kind: Group, name: a, apiGroup: v1}]}
accepted:
  - {roleRef: {kind: ClusterRole, name: "system:a"}, subjects: [{kind: ServiceAccount, name: a}, {kind: User, name: A B, namespace: a}]}
---
name: ClusterRoleBinding
resource: clusterrolebindings
body: $case
refused:
  - {roleRef: {kind: Role, name: a}}
  - {roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, name: a}]}
accepted:
  - {roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, name: a, namespace: a}]}
