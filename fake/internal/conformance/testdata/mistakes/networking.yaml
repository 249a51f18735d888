name: Ingress
resource: ingresses
body: {spec: $case}
refused:
  - {}
  - {rules: [{host: "https://example.com"}]}
  - {rules: [{host: "example.com:8080"}]}
  - {rules: [{host: Example.com}]}
  - {rules: [{host: 192.0.2.1}]}
  - {rules: [{host: "*"}]}
  - {rules: [{host: "a.*.example.com"}]}
  - {rules: [{http: {paths: []}}]}
  - {rules: [{}], tls: [{hosts: [""]}]}
  - {rules: [{}], tls: [{secretName: other/tls}]}
  - {rules: [{}], ingressClassName: ""}
  - {defaultBackend: {}}
  - {defaultBackend: {service: {name: web}}}
  - {defaultBackend: {service: {port: {number: 80}}}}
  - {defaultBackend: {service: {name: web.default, port: {number: 80}}}}
  - {defaultBackend: {service: {name: web, port: {number: 80, name: http}}}}
  - {defaultBackend: {service: {name: web, port: {name: "80"}}}}
  - {defaultBackend: {service: {name: web, port: {number: 80}}, resource: {kind: Bucket, name: a}}}
accepted:
  - {rules: [{host: "*.example.com"}], tls: [{hosts: ["*.example.com", 192.0.2.1], secretName: a}], ingressClassName: a}
  - {defaultBackend: {service: {name: web, port: {name: http}}}}
  - {defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: a}}}
---
name: Ingress class
resource: ingresses
body: {metadata: {annotations: {kubernetes.io/ingress.class: $case}}, spec: {rules: [{}], ingressClassName: a}}
refused: [b]
accepted: [a]
---
name: Ingress paths
resource: ingresses
body: {spec: {rules: [{http: {paths: [$case]}}]}}
refused:
  - {path: /, backend: &backend {service: {name: web, port: {number: 80}}}}
  - {path: api, pathType: Prefix, backend: *backend}
  - {path: api, pathType: ImplementationSpecific, backend: *backend}
  - {pathType: Exact, backend: *backend}
  - {path: //api, pathType: Prefix, backend: *backend}
  - {path: /a/.., pathType: Prefix, backend: *backend}
  - {path: /a%2Fb, pathType: Exact, backend: *backend}
  - {path: /, pathType: prefix, backend: *backend}
  - {path: /, pathType: Prefix}
accepted:
  - {path: /.well-known/(.*), pathType: Prefix, backend: *backend}
  - {path: //a, pathType: ImplementationSpecific, backend: *backend}
---
name: NetworkPolicy
resource: networkpolicies
body: {spec: $case}
refused:
  - {policyTypes: [ingress]}
  - {policyTypes: [Ingress, Egress, Ingress]}
  - {podSelector: {matchLabels: {a: "*"}}}
  - {ingress: [{ports: [{port: 80, protocol: tcp}]}]}
  - {ingress: [{ports: [{protocol: ICMP}]}]}
  - {ingress: [{ports: [{port: 0}]}]}
  - {ingress: [{ports: [{port: "80"}]}]}
  - {ingress: [{ports: [{port: 8000-9000}]}]}
  - {ingress: [{ports: [{port: 90, endPort: 80}]}]}
  - {ingress: [{ports: [{port: http, endPort: 90}]}]}
  - {ingress: [{ports: [{endPort: 90}]}]}
  - {ingress: [{from: [{}]}]}
  - {ingress: [{from: [{podSelector: {}, ipBlock: {cidr: 192.0.2.0/24}}]}]}
  - {egress: [{to: [{ipBlock: {}}]}]}
  - {egress: [{to: [{ipBlock: {cidr: 192.0.2.1}}]}]}
  - {egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24, except: [198.51.100.0/25]}}]}]}
  - {egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/24]}}]}]}
  - {egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [192.0.2.1]}}]}]}
accepted:
  - {policyTypes: [Egress], ingress: [{ports: [{port: 80, endPort: 80, protocol: UDP}, {port: http}]}]}
  - {ingress: [{from: [{podSelector: {matchLabels: {a: b}}, namespaceSelector: {matchLabels: {a: b}}}]}]}
  - {egress: [{to: [{ipBlock: {cidr: 192.0.2.1/24, except: [192.0.2.1/32]}}, {ipBlock: {cidr: "::/0"}}]}]}
---
name: Service
resource: services
body: {spec: $case}
refused:
  - {ports: [{port: 80}, {port: 81}]}
  - {ports: [{port: 80, targetPort: "8080"}]}
  - {ports: [{port: 80, appProtocol: HTTP/1.1 h2}]}
  - {type: ExternalName, externalName: "https://example.com"}
  - {type: ExternalName, externalName: example.com, ipFamilyPolicy: SingleStack}
  - {type: NodePort, externalTrafficPolicy: local}
  - {internalTrafficPolicy: Node}
  - {trafficDistribution: Close}
  - {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 86401}}}
  - {externalIPs: [example.com]}
  - {externalIPs: [0.0.0.0]}
  - {loadBalancerSourceRanges: [192.0.2.0/24]}
  - {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.1]}
  - {loadBalancerClass: example.com/a}
  - {type: LoadBalancer, loadBalancerClass: ""}
  - {type: LoadBalancer, healthCheckNodePort: 30001}
  - {type: NodePort, ports: [{name: a, port: 80, nodePort: 31999}, {name: b, port: 81, nodePort: 31999}]}
  - {clusterIP: none}
  - {clusterIP: None, type: LoadBalancer}
  - {selector: {app: a b}}
accepted:
  - {type: ExternalName, externalName: example.com.}
  - {ports: [{name: a, port: 80, targetPort: http, appProtocol: kubernetes.io/h2c}], internalTrafficPolicy: Local, trafficDistribution: PreferSameNode}
  - {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 86400}}, externalIPs: [192.0.2.1], externalTrafficPolicy: Local}
  - {type: LoadBalancer, loadBalancerClass: example.com/a, loadBalancerSourceRanges: [" 192.0.2.0/24"], allocateLoadBalancerNodePorts: false}
