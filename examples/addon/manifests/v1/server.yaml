# Each release has a ConfigMap of its own. The old one is pruned only after the rollout, so old pods keep theirs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pages-v1
data:
  index.html: Hello from v1
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    # A Job's template is immutable, so each release deletes the last Job and runs its own.
    eno.azure.io/recreate: "true"
spec:
  template:
    spec:
      serviceAccountName: greeter
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox:1.36
          command: [echo, migrating to v1]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
  annotations:
    # The Job is in group 0, so the Deployment is created or changed only once the Job is complete.
    eno.azure.io/readiness-group: "1"
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: greeter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: greeter}
    spec:
      serviceAccountName: greeter
      containers:
        - name: server
          image: busybox:1.36
          command: [httpd, -f, -p, "8080", -h, /pages]
          volumeMounts:
            - {name: pages, mountPath: /pages}
      volumes:
        - name: pages
          configMap: {name: pages-v1}
