apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.addon.example.com
spec:
  group: addon.example.com
  scope: Cluster
  names: {kind: Greeting, plural: greetings}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                text: {type: string}
                language: {type: string}
---
apiVersion: addon.example.com/v1
kind: Greeting
metadata:
  name: default
  annotations:
    # It is applied once the server has rolled out, and deleted before the server is.
    eno.azure.io/readiness-group: "2"
spec:
  text: Hello
  # The same call that adds this field to the CRD can use it.
  language: en
