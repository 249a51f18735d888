# One of each kind that has columns of its own.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}
  - {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: Yg==}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
  - {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: ExternalName, externalName: a.example}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: &pod {containers: [{name: a, image: "a:1"}]}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: a}
    spec: &workload {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: *pod}}
  - {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: *workload}
  - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: *workload}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: &job {template: {spec: {<<: *pod, restartPolicy: Never}}}}
  - {apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {matchLabels: {app: a}}}}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: a}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
    subjects: [{kind: User, name: ann}, {kind: User, name: bob}, {kind: ServiceAccount, namespace: system, name: a}]
