# Further starting objects.
CronJob:
  apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: task, image: "task:1"}]}}}}}
Pod: {apiVersion: v1, kind: Pod, spec: {containers: [{name: web, image: "web:1"}]}}
Namespace: {apiVersion: v1, kind: Namespace}
PersistentVolume:
  apiVersion: v1
  kind: PersistentVolume
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}
PodDisruptionBudget: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {matchLabels: {app: web}}}}
