name: volumes
resource: deployments
body: {pod: {volumes: [$case]}}
refused:
  - {name: tls.crt, emptyDir: {}}
  - {emptyDir: {}}
  - {name: a, emptyDir: {}, configMap: {}}
  - {name: a, secret: {secretName: a}, configMap: {name: a}}
  - {name: a, configMap: {name: a}, persistentVolumeClaim: {claimName: a}}
  - {name: a, emptyDir: {sizeLimit: -1Gi}}
  - {name: a, hostPath: {}}
  - {name: a, hostPath: {path: /var/../etc}}
  - {name: a, hostPath: {path: /a, type: directory}}
  - {name: a, secret: {}}
  - {name: a, secret: {secretName: a, defaultMode: 644}}
  - {name: a, secret: {secretName: a, items: [{key: a}]}}
  - {name: a, secret: {secretName: a, items: [{key: a, path: a, mode: 600}]}}
  - {name: a, configMap: {}}
  - {name: a, configMap: {name: a, defaultMode: 755}}
  - {name: a, configMap: {name: a, items: [{path: a}]}}
  - {name: a, configMap: {name: a, items: [{key: a, path: /etc/a}]}}
  - {name: a, configMap: {name: a, items: [{key: a, path: ../a}]}}
  - {name: a, configMap: {name: a, items: [{key: a, path: ..data}]}}
  - {name: a, persistentVolumeClaim: {}}
  - {name: a, nfs: {path: /a}}
  - {name: a, nfs: {server: a, path: exports}}
  - {name: a, csi: {}}
  - {name: a, downwardAPI: {items: [{path: a}]}}
  - {name: a, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: spec.nodeName}}]}}
  - {name: a, downwardAPI: {items: [{path: a, resourceFieldRef: {resource: limits.cpu}}]}}
  - {name: a, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}, resourceFieldRef: {resource: limits.cpu}}]}}
  - {name: a, projected: {defaultMode: 644}}
  - {name: a, projected: {sources: [{secret: {name: a}, configMap: {name: a}}]}}
  - {name: a, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 300}}]}}
  - {name: a, projected: {sources: [{serviceAccountToken: {audience: a}}]}}
  - {name: a, projected: {sources: [{secret: {name: a, items: [{key: a, path: a}]}}, {configMap: {name: a, items: [{key: a, path: a}]}}]}}
  - {name: a, ephemeral: {}}
  - {name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}}
  - {name: a, ephemeral: {volumeClaimTemplate: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
accepted:
  - {name: a, emptyDir: {medium: memory, sizeLimit: 1}}
  - {name: a, hostPath: {path: relative, type: Socket}}
  - {name: a, secret: {secretName: Any_Name, defaultMode: 511, items: [{key: a, path: a/..b, mode: 400}]}}
  - {name: a, configMap: {name: a, defaultMode: 440, items: [{key: a, path: ./a}]}}
  - {name: a, persistentVolumeClaim: {claimName: a}}
  - {name: a, nfs: {server: a, path: /}}
  - {name: a, csi: {driver: Secrets.example.com, nodePublishSecretRef: {name: a}}}
  - {name: a, downwardAPI: {defaultMode: 256, items: [{path: a, mode: 256, fieldRef: {fieldPath: metadata.labels}}]}}
  - {name: a, downwardAPI: {items: [{path: a, resourceFieldRef: {containerName: web, resource: limits.cpu}}]}}
  - {name: a, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 600}}, {secret: {name: a, items: [{key: a, path: a}]}}]}}
  - {name: a, projected: {sources: [{configMap: {name: a}}, {downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.uid}}]}}]}}
  - {name: a, ephemeral: {volumeClaimTemplate: {metadata: {labels: {a: b}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
---
name: pod
resource: deployments
body: {pod: $case}
refused:
  - {containers: []}
  - {restartPolicy: OnFailure}
  - {activeDeadlineSeconds: 60}
  - {serviceAccountName: "system:web"}
  - {priorityClassName: High}
  - {runtimeClassName: ""}
  - {preemptionPolicy: never}
  - {nodeName: Node_1}
  - {nodeSelector: {zone: eu west}}
  - {os: {name: Linux}}
  - {readinessGates: [{conditionType: is ready}]}
  - {schedulingGates: [{name: a}, {name: a}]}
  - {volumes: [{name: a}, {name: a}]}
  - {ephemeralContainers: [{name: debug, image: a}]}
  - {resourceClaims: [{name: gpu}]}
  - {resources: {requests: {cpu: 2}, limits: {cpu: 1}}}
  - {resources: {limits: {ephemeral-storage: 1Gi}}}
  - {resources: {requests: {cpu: 1}}, containers: [{name: a, image: a, resources: {requests: {cpu: 2}}}]}
  - {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 8080}]}]}
  - {containers: [{name: a, image: a, ports: [{containerPort: 1, hostPort: 1}]}, {name: b, image: a, ports: [{containerPort: 2, hostPort: 1}]}]}
accepted:
  - {priorityClassName: absent, runtimeClassName: a, preemptionPolicy: Never, nodeName: a.b, os: {name: linux}, schedulerName: Any Name}
  - {readinessGates: [{conditionType: example.com/Ready}], schedulingGates: [{name: example.com/a}], imagePullSecrets: [{name: a}]}
  - {hostNetwork: true, containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}]}
  - {resourceClaims: [{name: gpu, resourceClaimName: a}], containers: [{name: a, image: a, resources: {claims: [{name: gpu}]}}]}
  - {resources: {requests: {cpu: 2}}, containers: [{name: a, image: a, resources: {requests: {cpu: 2}}}]}
  - {terminationGracePeriodSeconds: 90, containers: [{name: a, image: a, lifecycle: {preStop: {sleep: {seconds: 60}}}}]}
---
name: pod security
resource: deployments
body: {pod: $case}
refused:
  - {securityContext: {fsGroup: -1}}
  - {securityContext: {runAsUser: 4294967295}}
  - {securityContext: {supplementalGroups: [-1]}}
  - {securityContext: {fsGroupChangePolicy: OnMismatch}}
  - {securityContext: {supplementalGroupsPolicy: strict}}
  - {securityContext: {seccompProfile: {type: Default}}}
  - {securityContext: {sysctls: [{name: net.core.somaxconn=1024}]}}
  - {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}, hostNetwork: true}
  - {os: {name: windows}, securityContext: {runAsUser: 1, fsGroup: 1, seccompProfile: {type: RuntimeDefault}}}
  - {os: {name: windows}, containers: [{name: a, image: a, securityContext: {readOnlyRootFilesystem: true, capabilities: {}}}]}
  - {os: {name: linux}, securityContext: {windowsOptions: {}}}
  - {hostPID: true, shareProcessNamespace: true}
  - {hostUsers: false, hostNetwork: true}
  - {hostUsers: false, hostPID: true, hostIPC: true}
accepted:
  - {securityContext: {fsGroup: 0, runAsUser: 1, runAsGroup: 1, supplementalGroups: [1], fsGroupChangePolicy: Always, supplementalGroupsPolicy: Strict}}
  - {securityContext: {sysctls: [{name: net/ipv4/ip_forward, value: "1"}], seccompProfile: {type: Unconfined}, appArmorProfile: {type: RuntimeDefault}}}
  - {os: {name: windows}, securityContext: {runAsNonRoot: true, windowsOptions: {}}}
  - {hostUsers: false, shareProcessNamespace: true, containers: [{name: a, image: a, securityContext: {procMount: Unmasked}}]}
---
name: DNS
resource: deployments
body: {pod: $case}
refused:
  - {hostname: web.example.com}
  - {subdomain: web.default.svc}
  - {dnsPolicy: ClusterFirstWithHostNetwork}
  - {dnsPolicy: None}
  - {dnsPolicy: None, dnsConfig: {searches: [a]}}
  - {dnsConfig: {nameservers: [dns.example.com]}}
  - {dnsConfig: {nameservers: ["192.0.2.1:53"]}}
  - {dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4]}}
  - {dnsConfig: {searches: [.example.com]}}
  - {dnsConfig: {options: [{value: "2"}]}}
  - {hostAliases: [{ip: localhost, hostnames: [a]}]}
  - {hostAliases: [{ip: 192.0.2.1, hostnames: ["*.example.com"]}]}
accepted:
  - {hostname: a, subdomain: b, hostAliases: [{ip: "2001:db8::1", hostnames: [a.example.com]}]}
  - {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.01], searches: [., example.com., _a.example.com], options: [{name: ndots}]}}
---
name: tolerations
resource: deployments
body: {pod: {tolerations: [$case]}}
refused:
  - {effect: NoSchedule}
  - {key: a, operator: Exists, value: b}
  - {key: a, operator: Equals, value: b}
  - {key: a, operator: In}
  - {key: a, effect: NoScheduling}
  - {key: a, effect: NoSchedule, tolerationSeconds: 60}
  - {key: "a=b:NoSchedule"}
  - {key: a, value: "*"}
accepted:
  - {operator: Exists}
  - {key: example.com/a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}
---
name: required node affinity
resource: deployments
body: {pod: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: $case}}}}}
refused:
  - []
  - [{matchExpressions: [{key: a, operator: In}]}]
  - [{matchExpressions: [{key: a, operator: Equal, values: [b]}]}]
  - [{matchExpressions: [{key: a, operator: Exists, values: [b]}]}]
  - [{matchExpressions: [{key: a, operator: Gt, values: ["1", "2"]}]}]
  - [{matchExpressions: [{key: a, operator: In, values: ["a,b"]}]}]
  - [{matchFields: [{key: spec.nodeName, operator: In, values: [a]}]}]
  - [{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}]
accepted:
  - [{matchExpressions: [{key: a, operator: Lt, values: [b]}, {key: a, operator: DoesNotExist}]}]
  - [{matchFields: [{key: metadata.name, operator: NotIn, values: [a]}]}]
---
name: preferred node affinity
resource: deployments
body: {pod: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [$case]}}}}
refused:
  - {preference: {}}
  - {weight: 101, preference: {}}
  - {weight: 1, preference: {matchExpressions: [{key: a, operator: in, values: [b]}]}}
accepted:
  - {weight: 100, preference: {matchExpressions: [{key: a, operator: In, values: [b]}]}}
---
name: required pod affinity
resource: deployments
body: {pod: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [$case]}}}}
refused:
  - {labelSelector: {}}
  - {topologyKey: kubernetes.io/host/name}
  - {topologyKey: a, labelSelector: {matchExpressions: [{key: a, operator: In}]}}
  - {topologyKey: a, namespaces: ["*"]}
  - {topologyKey: a, matchLabelKeys: [a]}
  - {topologyKey: a, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [a]}
accepted:
  - {topologyKey: a, namespaces: [a], namespaceSelector: {matchLabels: {a: b}}, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [c], mismatchLabelKeys: [d]}
  - {topologyKey: a, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}
---
name: preferred pod anti-affinity
resource: deployments
body: {pod: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [$case]}}}}
refused:
  - {podAffinityTerm: {topologyKey: a}}
  - {weight: 1000, podAffinityTerm: {topologyKey: a}}
  - {weight: 1}
accepted:
  - {weight: 1, podAffinityTerm: {topologyKey: a}}
---
name: topology spread
resource: deployments
body: {pod: {topologySpreadConstraints: $case}}
refused:
  - [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
  - [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
  - [{maxSkew: 1, topologyKey: a}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway, minDomains: 2}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honour}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [a]}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 2, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
accepted:
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, minDomains: 1}, {maxSkew: 2, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [c]}]
  - [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}, matchLabelKeys: [a]}]
---
name: template metadata
resource: deployments
body: {spec: {template: {metadata: $case}}}
refused:
  - {labels: {app: other}}
  - {labels: {version: 1.0.0+build}}
  - {annotations: {checksum/config/map: a}}
  - {annotations: {container.apparmor.security.beta.kubernetes.io/absent: unconfined}}
  - {annotations: {container.apparmor.security.beta.kubernetes.io/web: default}}
accepted:
  - {labels: {version: ""}, annotations: {container.apparmor.security.beta.kubernetes.io/web: runtime/default}}
---
name: bare pod
resource: pods
body: {spec: $case}
refused:
  - {containers: [{name: a, image: "a:1\n"}]}
  - {activeDeadlineSeconds: 0}
  - {volumes: [{name: a, secret: {secretName: a, defaultMode: 644}}]}
accepted:
  - {activeDeadlineSeconds: 60, restartPolicy: OnFailure}
