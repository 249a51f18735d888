name: allocations-are-kept
steps:
  - {do: create services/a}
  - {do: update services/a}
  - {do: apply services/a force=true, body: {spec: {type: NodePort}}}
  - {do: update services/a, body: {spec: {type: NodePort}}}
  - {do: update services/a, body: {spec: {type: LoadBalancer, externalTrafficPolicy: Local}}}
  - {do: update services/a, body: {spec: {type: LoadBalancer, externalTrafficPolicy: Local}}}
  - {do: merge services/a, body: {spec: {type: ClusterIP}}}
  - {do: merge services/a, body: {spec: {clusterIP: None}}, code: 422}
  - {do: merge services/a, body: {spec: {type: ExternalName, externalName: a.example}}}
  - {do: update services/a}
---
name: kinds-of-service
steps:
  - {do: apply services/a, body: {spec: {clusterIP: None}}}
  - {do: apply services/b, body: {spec: {clusterIP: None, selector: null, ports: null}}}
  - {do: create services/c, body: {spec: {type: ExternalName, externalName: a.example}}}
  - {do: create services/d, body: {spec: {sessionAffinity: ClientIP, externalIPs: [192.0.2.1]}}}
  - {do: create services/e, body: {spec: {type: NodePort, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}}}
  - {do: create services/f, body: {spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}}}
  - {do: create services/g, body: {spec: {clusterIP: 10.0.0.99}}}
  - {do: create services/h, body: {spec: {clusterIP: 10.0.0.99}}, code: 422}
  - {do: create services/i, body: {spec: {clusterIP: 10.0.0.98}}}
  - {do: merge services/i, body: {spec: {clusterIP: 10.0.0.99}}, code: 422}
  - {do: delete services/g}
---
name: invalid-services
steps:
  - {do: create services/a, body: {spec: {ports: null}}, code: 422}
  - {do: create services/a, body: {spec: {ports: [{port: 80}, {port: 80}]}}, code: 422}
  - {do: create services/a, body: {spec: {ports: [{port: 80, nodePort: 30002}]}}, code: 422}
  - {do: create services/a, body: {spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]}}, code: 422}
  - {do: create services/a, body: {spec: {type: NodePort, clusterIP: None}}, code: 422}
  - {do: create services/a, body: {spec: {type: ExternalName}}, code: 422}
  - {do: create services/a, body: {spec: {externalTrafficPolicy: Local}}, code: 422}
---
name: a-service-that-is-created-again
steps:
  - {do: create services/a, body: &fixed {spec: {clusterIP: 10.0.0.55}}}
  - {do: create services/a dryRun=All, body: *fixed, code: 409}
  - {do: create services/a, body: *fixed, code: 422}
  - {do: create services/a dryRun=All, body: {spec: {clusterIP: None}}, code: 409}
  - {do: delete services/a}
  - {do: create services/a}
  - {do: create services/b, body: {spec: {clusterIPs: [10.0.0.56]}}, code: 422}
  - {do: apply services/c, body: {spec: {type: NodePort}}}
  - {do: apply services/c, body: {spec: {type: NodePort, clusterIP: ""}}}
  - {do: apply services/c, body: {spec: {type: NodePort, ports: [{port: 81}]}}}
  - {do: apply services/c}
  - {do: apply services/c, body: {spec: {type: ExternalName, externalName: a.example}}}
