apiVersion: v1
kind: ConfigMap
metadata:
  name: agent
data:
  greeting: Grüße
  since: 2024-01-02
  agent.conf: |
    interval = 30
    verbose = true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels: &labels
    app: agent
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels:
        <<: *labels
        tier: "1"
    spec:
      serviceAccountName: agent
      containers:
        - name: agent
          image: example.com/agent:1.0
          resources:
            requests: {cpu: 0.5}
