apiVersion: v1
kind: ConfigMap
metadata: {name: typo}
date: {a: b}
