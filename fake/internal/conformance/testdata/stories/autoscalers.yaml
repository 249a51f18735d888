name: v1-is-stored-as-v2
steps:
  - {do: "create v1:horizontalpodautoscalers/a"}
  - {do: get horizontalpodautoscalers/a}
  - {do: "apply v1:horizontalpodautoscalers/b", body: {spec: {targetCPUUtilizationPercentage: 50}}}
  - {do: "apply v1:horizontalpodautoscalers/b", body: {spec: {targetCPUUtilizationPercentage: 50}}, pause: true}
  - {do: "apply v1:horizontalpodautoscalers/b"}
  - {do: "merge v1:horizontalpodautoscalers/b", body: {spec: {maxReplicas: 0}}, code: 422}
  - {do: "merge v1:horizontalpodautoscalers/b/status", by: hpa, body: {status: {currentReplicas: 1, desiredReplicas: 2, currentCPUUtilizationPercentage: 30}}}
  - {do: get horizontalpodautoscalers/b}
  - {do: "get v1:horizontalpodautoscalers"}
  - {do: "delete v1:horizontalpodautoscalers/b"}
---
name: v2-shows-in-annotations
steps:
  - do: apply horizontalpodautoscalers/a
    body:
      spec:
        behavior: {scaleDown: {selectPolicy: Disabled}}
        metrics:
          - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
          - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
          - {type: ContainerResource, containerResource: {name: cpu, container: web, target: {type: Utilization, averageUtilization: 5}}}
          - {type: Pods, pods: {metric: &metric {name: hits, selector: {matchLabels: {a: b}}}, target: {type: AverageValue, averageValue: 1k}}}
          - {type: Object, object: {describedObject: &service {apiVersion: v1, kind: Service, name: web}, metric: *metric, target: {type: Value, value: 2}}}
          - {type: External, external: {metric: *metric, target: {type: AverageValue, averageValue: 3}}}
  - do: merge horizontalpodautoscalers/a/status
    by: hpa
    body:
      status:
        desiredReplicas: 2
        conditions: [{type: AbleToScale, status: "True", reason: Fine, lastTransitionTime: "2025-01-01T00:00:00Z"}]
        currentMetrics:
          - {type: Resource, resource: {name: cpu, current: {averageUtilization: 10, averageValue: 10m}}}
          - {type: ContainerResource, containerResource: {name: cpu, container: web, current: {averageValue: 1}}}
          - {type: Pods, pods: {metric: *metric, current: {averageValue: 1}}}
          - {type: Object, object: {describedObject: *service, metric: *metric, current: {value: 1}}}
          - {type: External, external: {metric: *metric, current: {averageValue: 1}}}
  - {do: "get v1:horizontalpodautoscalers/a"}
  - {do: "edit v1:horizontalpodautoscalers/a", by: old, body: {spec: {targetCPUUtilizationPercentage: 70}}}
  - {do: get horizontalpodautoscalers/a}
  - {do: "edit v1:horizontalpodautoscalers/a/status", by: old, body: {metadata: {annotations: {autoscaling.alpha.kubernetes.io/conditions: "[]"}}}}
---
name: a-manager-changes-version
steps:
  - do: apply horizontalpodautoscalers/a
    body: &v2
      spec:
        metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}]
        behavior: {scaleDown: {selectPolicy: Disabled}}
  - {do: "apply v1:horizontalpodautoscalers/a", by: other, body: &v1 {spec: {targetCPUUtilizationPercentage: 50}}, code: 409}
  - {do: "apply v1:horizontalpodautoscalers/a", body: *v1}
  - {do: get horizontalpodautoscalers/a}
  - {do: apply horizontalpodautoscalers/a, body: *v2}
  - {do: "update v1:horizontalpodautoscalers/a", body: *v1}
  - {do: apply horizontalpodautoscalers/a force=true, body: *v2}
  - {do: "merge v1:horizontalpodautoscalers/a", body: {metadata: {annotations: null}, spec: {targetCPUUtilizationPercentage: 50}}}
  - {do: get horizontalpodautoscalers/a}
---
name: behaviour-in-an-annotation
steps:
  - do: "apply v1:horizontalpodautoscalers/a"
    body: &annotated
      metadata:
        annotations:
          autoscaling.alpha.kubernetes.io/behavior: '{"scaleDown": {"stabilizationWindowSeconds": 30, "policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}'
  - {do: get horizontalpodautoscalers/a}
  - {do: "apply v1:horizontalpodautoscalers/a", body: *annotated, pause: true}
  - {do: "apply v1:horizontalpodautoscalers/a dryRun=All", body: *annotated}
  - {do: "create v1:horizontalpodautoscalers/b", body: *annotated}
  - {do: "update v1:horizontalpodautoscalers/b", body: *annotated, pause: true}
  - {do: "merge v1:horizontalpodautoscalers/b", by: other, body: *annotated}
  - {do: create horizontalpodautoscalers/c, body: *annotated}
  - {do: "create v1:horizontalpodautoscalers/d", body: {metadata: {annotations: {autoscaling.alpha.kubernetes.io/behavior: "not JSON"}}}}
  - {do: "create v1:horizontalpodautoscalers/e", body: {metadata: {annotations: {autoscaling.alpha.kubernetes.io/behavior: '{"scaleUp": {}}'}}}, code: 422}
  - do: create horizontalpodautoscalers/e
    body: {spec: {behavior: {scaleUp: {stabilizationWindowSeconds: 4000, selectPolicy: Most, policies: [{type: Nodes, value: 0, periodSeconds: 2000}]}}}}
    code: 422
