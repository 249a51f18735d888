# docs/formats-and-limits.md says which feature needs which verb. Without list and watch, members are polled.
# For an operator that runs with --namespace, a RoleBinding there can replace the ClusterRoleBinding.
apiVersion: v1
kind: Namespace
metadata:
  name: app-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app-operator
  namespace: app-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: app-operator
rules:
  # get confirms a cached App before anything is deleted. patch sets the finalizer.
  - apiGroups: [demo.example.com]
    resources: [apps]
    verbs: [get, list, watch, patch]
  - apiGroups: [demo.example.com]
    resources: [apps/status]
    verbs: [patch]
  # WithOwner sets blockOwnerDeletion.
  - apiGroups: [demo.example.com]
    resources: [apps/finalizers]
    verbs: [update]
  # The members. A set deletes them itself, in order.
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, update, delete]
  # The set's inventory.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, update, delete]
  # patch counts an Event that repeats.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: app-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: app-operator
subjects:
  - kind: ServiceAccount
    name: app-operator
    namespace: app-operator
