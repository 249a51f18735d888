name: what-a-validating-webhook-is-asked
webhooks: true
steps:
  - do: create validatingwebhookconfigurations/$ns
    only: [kind]
    body:
      webhooks:
        - name: echo.hooks.example
          clientConfig: $hook/echo
          sideEffects: None
          admissionReviewVersions: [v1]
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ns}}
          rules:
            - {operations: ["*"], apiGroups: ["", apps], apiVersions: [v1], resources: [configmaps, deployments, deployments/*, pods/eviction]}
            - {operations: [CREATE], apiGroups: [autoscaling], apiVersions: [v2], resources: ["*"]}
  - {do: create configmaps/a dryRun=All, eventually: true, only: [kind]}
  - {do: create configmaps/a, body: {data: {a: b}}}
  - {do: merge configmaps/a, body: {data: {a: c}}}
  - {do: apply configmaps/b}
  - {do: delete configmaps/a propagationPolicy=Background}
  - {do: delete configmaps, only: [kind]}
  - {do: create secrets/unmatched}
  - {do: create deployments/a}
  - {do: merge deployments/a/scale, body: {spec: {replicas: 2}}}
  - {do: merge deployments/a/status, body: {status: {replicas: 2}}}
  - {do: merge deployments/a, body: {spec: {replicas: -1}}, code: 422}
  - {do: "create v1:horizontalpodautoscalers/a"}
  - {do: create pods/a}
  - {do: create pods/a/eviction, body: {apiVersion: policy/v1, kind: Eviction}}
---
name: denials-and-failures
webhooks: true
steps:
  - do: create validatingwebhookconfigurations/$ns
    only: [kind]
    body:
      webhooks:
        - &hook
          name: deny.hooks.example
          clientConfig: $hook/deny
          sideEffects: None
          admissionReviewVersions: [v1]
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ns}}
          objectSelector: {matchLabels: {hook: deny}}
          rules: [{operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
        - {<<: *hook, name: crash.hooks.example, clientConfig: $hook/crash, objectSelector: {matchLabels: {hook: crash}}}
        - {<<: *hook, name: ignored.hooks.example, clientConfig: $hook/crash, objectSelector: {matchLabels: {hook: ignored}}, failurePolicy: Ignore}
        - {<<: *hook, name: patch.hooks.example, clientConfig: $hook/misfit, objectSelector: {matchLabels: {hook: patch}}}
        - <<: *hook
          name: conditional.hooks.example
          objectSelector: {matchLabels: {hook: conditional}}
          matchConditions:
            - {name: big, expression: "quantity(object.data.size).isGreaterThan(quantity('1Gi'))"}
            - {name: admin, expression: "sets.contains(request.userInfo.groups, ['system:masters']) && object.?immutable.orValue(true)"}
  - {do: create configmaps/silent dryRun=All, body: &deny {metadata: {labels: {hook: deny}}}, code: 400, eventually: true}
  - {do: create configmaps/invalid, body: *deny, code: 422}
  - {do: create configmaps/forbidden, body: *deny, code: 403}
  - {do: create configmaps/a}
  - {do: merge configmaps/a, body: *deny, code: 400}
  - {do: create configmaps/b, body: {metadata: {labels: {hook: crash}}}, code: 500}
  - {do: create configmaps/b, body: {metadata: {labels: {hook: ignored}}}}
  - {do: create configmaps/c, body: {metadata: {labels: {hook: patch}}}, code: 500}
  - {do: create configmaps/c, body: {metadata: &conditional {labels: {hook: conditional}}, data: {size: 2Gi}}, code: 400}
  - {do: create configmaps/c, body: {metadata: *conditional}, code: 403}
  - {do: create configmaps/c, body: {metadata: *conditional, data: {size: 2Mi}}}
---
name: mutations
webhooks: true
steps:
  - do: create mutatingwebhookconfigurations/$ns
    only: [kind]
    body:
      webhooks:
        - &hook
          name: a.hooks.example
          clientConfig: $hook/append/a
          reinvocationPolicy: IfNeeded
          sideEffects: None
          admissionReviewVersions: [v1]
          namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $ns}}
          rules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
        - {<<: *hook, name: b.hooks.example, clientConfig: $hook/append/b, reinvocationPolicy: Never}
        - {<<: *hook, name: echo.hooks.example, clientConfig: $hook/echo, reinvocationPolicy: Never}
        - <<: *hook
          name: sidecar.hooks.example
          clientConfig: $hook/sidecar
          reinvocationPolicy: Never
          rules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]
        - {<<: *hook, name: misfit.hooks.example, clientConfig: $hook/misfit, rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [secrets]}]}
  - {do: create configmaps/a dryRun=All, eventually: true, only: [metadata.annotations]}
  - {do: create configmaps/a, as: first}
  - {do: apply configmaps/a, body: {data: {a: b}}}
  - {do: update configmaps/a, body: {metadata: {resourceVersion: "${first.resourceVersion}"}}, code: 409}
  - {do: apply configmaps/b}
  - {do: apply deployments/a}
  - {do: apply deployments/a}
  - {do: create secrets/a, code: 500, loose: true}
---
name: conversion
webhooks: true
crd:
  spec:
    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: $hook/convert}}
    versions:
      - name: v1
        served: true
        storage: true
        schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, old: {type: string, default: a}}}}}}
      - name: v2
        served: true
        storage: false
        schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {count: {type: integer}, new: {type: string, default: b}}}}}}
steps:
  - {do: get /apis/$ns.example/v2, eventually: true, only: [groupVersion]}
  - {do: "apply v1:widgets/a", body: {spec: {size: 1}}}
  - {do: "get v2:widgets/a"}
  - {do: "apply v2:widgets/a", by: other, body: {spec: {count: 2}}, code: 409}
  - {do: "apply v2:widgets/a", body: {spec: {count: 2}}}
  - {do: "create v2:widgets/b", body: {spec: {count: 3}}}
  - {do: "merge v1:widgets/b", by: other, body: {spec: {size: 4}}}
  - {do: "get v1:widgets"}
  - {do: "get v2:widgets"}
  - {do: "watch v2:widgets fieldSelector=metadata.name%3Da", eventually: true}
  - {do: "create v2:widgets/c", body: {spec: {count: 13}}, code: 500}
  - {do: "delete v2:widgets/a"}
