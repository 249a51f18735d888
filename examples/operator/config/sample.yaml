apiVersion: demo.example.com/v1alpha1
kind: App
metadata:
  name: shop
  namespace: default
  annotations:
    # The App lends this to its members, as it would disable-reconciliation.
    eno.azure.io/reconcile-interval: 10m
spec:
  image: nginx:1.27
  port: 80
  replicas: 2
  migrate: [nginx, -t]
  autoscaling:
    minReplicas: 2
    maxReplicas: 5
    cooldownSeconds: 0
