# docs/controllers.md says which feature needs which verb. list and watch are for the manager's cache.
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
  # patch sets the finalizer.
  - apiGroups: [demo.example.com]
    resources: [apps]
    verbs: [list, watch, patch]
  - apiGroups: [demo.example.com]
    resources: [apps/status]
    verbs: [patch]
  # WithOwner sets blockOwnerDeletion.
  - apiGroups: [demo.example.com]
    resources: [apps/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch, update]
  # The finalizer deletes the Service.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, update, delete]
  # The Job is recreated.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, update, delete]
  # The autoscaler is deleted when it is switched off.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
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
