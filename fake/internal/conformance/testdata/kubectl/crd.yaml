apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: shops.kubectl.example}
spec:
  group: kubectl.example
  names: {kind: Shop, plural: shops}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Tills, type: integer, jsonPath: .spec.tills}
        - {name: Goods, type: string, jsonPath: .spec.goods}
        - {name: Open, type: boolean, jsonPath: .spec.open, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {tills: {type: integer}, open: {type: boolean}, goods: {type: array, items: {type: string}}}
