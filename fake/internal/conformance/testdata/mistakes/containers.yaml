name: container
resource: deployments
body: {container: $case}
refused:
  - {name: Web}
  - {name: my_app}
  - {name: web.v1}
  - {image: ""}
  - {imagePullPolicy: always}
  - {terminationMessagePolicy: FallbackToLogs}
  - {resizePolicy: [{resourceName: storage, restartPolicy: NotRequired}]}
  - {resizePolicy: [{resourceName: cpu, restartPolicy: Never}]}
accepted:
  - {name: 0-web, imagePullPolicy: Never, terminationMessagePolicy: FallbackToLogsOnError}
  - {restartPolicy: Always}
  - {image: "web:1 ", workingDir: relative, terminationMessagePath: relative}
  - {resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]}
---
name: container ports
resource: deployments
body: {container: {ports: $case}}
refused:
  - [{containerPort: 65536}]
  - [{name: http}]
  - [{containerPort: 80, name: prometheus-metrics}]
  - [{containerPort: 80, name: http_alt}]
  - [{containerPort: 80, name: "8080"}]
  - [{containerPort: 80, protocol: HTTP}]
  - [{containerPort: 80, hostPort: 70000}]
  - [{containerPort: 80, name: a}, {containerPort: 81, name: a}]
  - [{containerPort: 80, hostPort: 80}, {containerPort: 81, hostPort: 80}]
accepted:
  - [{containerPort: 65535, name: exactly-fifteen, protocol: SCTP, hostPort: 1}]
  - [{containerPort: 53, hostPort: 53}, {containerPort: 53, hostPort: 53, protocol: UDP}]
  - [{containerPort: 80, hostPort: 80, hostIP: 192.0.2.1}, {containerPort: 81, hostPort: 80}]
---
name: probes
resource: deployments
body: {container: $case}
refused:
  - {livenessProbe: {periodSeconds: 5}}
  - {livenessProbe: {exec: {}}}
  - {livenessProbe: {exec: {command: [a]}, httpGet: {port: 0}}}
  - {livenessProbe: {httpGet: {path: /healthz}}}
  - {livenessProbe: {httpGet: {port: "8080"}}}
  - {livenessProbe: {httpGet: {port: 80, scheme: https}}}
  - {livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: "X-Token:", value: a}]}}}
  - {livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}}
  - {startupProbe: {tcpSocket: {port: 80}, successThreshold: 3}}
  - {startupProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 0}}
  - {readinessProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 5}}
  - {readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: -1}}
  - {readinessProbe: {grpc: {service: a}}}
accepted:
  - {readinessProbe: {grpc: {port: 9000}, successThreshold: 2, failureThreshold: 1, initialDelaySeconds: 1, periodSeconds: 1, timeoutSeconds: 9}}
  - {livenessProbe: {httpGet: {port: undeclared, path: healthz, scheme: HTTPS, httpHeaders: [{name: X-Token, value: a}]}, terminationGracePeriodSeconds: 1}}
  - {startupProbe: {tcpSocket: {port: 80}, successThreshold: 1}}
---
name: lifecycle
resource: deployments
body: {container: {lifecycle: $case}}
refused:
  - {preStop: {}}
  - {preStop: {exec: {command: []}}}
  - {preStop: {sleep: {seconds: 31}}}
  - {preStop: {sleep: {seconds: 5}, exec: {command: [a]}}}
  - {postStart: {httpGet: {path: /warm}}}
  - {postStart: {httpGet: {port: 80, scheme: http}}}
accepted:
  - {preStop: {sleep: {seconds: 30}}, postStart: {exec: {command: [a]}}}
  - {preStop: {httpGet: {port: 80}}, postStart: {tcpSocket: {port: 80}}}
---
name: init containers
resource: deployments
body: {pod: {initContainers: $case}}
refused:
  - [{name: web, image: a}]
  - [{name: init}]
  - [{name: init, image: a, readinessProbe: {tcpSocket: {port: 80}}}]
  - [{name: init, image: a, livenessProbe: {tcpSocket: {port: 80}}}]
  - [{name: init, image: a, startupProbe: {tcpSocket: {port: 80}}}]
  - [{name: init, image: a, lifecycle: {preStop: {exec: {command: [a]}}}}]
  - [{name: init, image: a, restartPolicy: Always, livenessProbe: {}}]
  - [{name: init, image: a, volumeMounts: [{name: absent, mountPath: /a}]}]
accepted:
  - [{name: init, image: a, restartPolicy: OnFailure, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}]
  - [{name: proxy, image: a, restartPolicy: Always, startupProbe: {tcpSocket: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}]
  - [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}, {name: b, image: a, ports: [{containerPort: 80, hostPort: 80}]}]
---
name: env
resource: deployments
body: {container: {env: [$case]}}
refused:
  - {value: a}
  - {name: A=B}
  - {name: A, valueFrom: {}}
  - {name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}, secretKeyRef: {name: a, key: a}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: status.podIp}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: .metadata.name}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: spec.hostname}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: status.phase}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels.app}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: 'metadata.labels["app"]'}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a b']"}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['Example.com/a']"}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name, apiVersion: apps/v1}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: cpu}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1m}}}
  - {name: A, valueFrom: {secretKeyRef: {name: a}}}
  - {name: A, valueFrom: {secretKeyRef: {key: a}}}
  - {name: A, valueFrom: {secretKeyRef: {name: other/a, key: a}}}
  - {name: A, valueFrom: {configMapKeyRef: {name: a, key: conf/app.yaml}}}
accepted:
  - {name: 1 odd.name-}
  - {name: A, valueFrom: {fieldRef: {fieldPath: status.hostIPs, apiVersion: v1}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: spec.host}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}}}
  - {name: A, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['Example.com/a']"}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
  - {name: A, valueFrom: {resourceFieldRef: {resource: limits.hugepages-2Mi}}}
  - {name: A, valueFrom: {secretKeyRef: {name: a.b, key: .Tls_key}}}
  - {name: A, valueFrom: {configMapKeyRef: {name: a, key: a}}}
---
name: envFrom
resource: deployments
body: {container: {envFrom: [$case]}}
refused:
  - {prefix: A}
  - {configMapRef: {}}
  - {secretRef: {name: My_Secret}}
  - {secretRef: {name: a}, configMapRef: {name: a}}
  - {secretRef: {name: a}, prefix: A=}
accepted:
  - {secretRef: {name: a-}, prefix: "1_"}
  - {configMapRef: {name: a}}
---
name: resources
resource: deployments
body: {container: {resources: $case}}
refused:
  - {requests: {cpu: 2}, limits: {cpu: 500m}}
  - {requests: {memory: 1Gi}, limits: {memory: 1G}}
  - {requests: {cpu: -1}}
  - {limits: {mem: 1Gi}}
  - {limits: {CPU: 1}}
  - {limits: {gpu: 1}}
  - {requests: {storage: 1Gi}}
  - {requests: {ephemeralStorage: 1Gi}}
  - {requests: {example.com/gpu: 1}}
  - {limits: {example.com/gpu: 500m}}
  - {limits: {requests.example.com/gpu: 1}}
  - {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 2}}
  - {limits: {hugepages-2Mi: 4Mi}}
  - {limits: {hugepages-2Mi: 3Mi, cpu: 1}}
  - {requests: {hugepages-2Mi: 4Mi, cpu: 1}}
  - {claims: [{name: absent}]}
accepted:
  - {requests: {cpu: 1000m, memory: 128m, ephemeral-storage: 1Gi}, limits: {cpu: 1}}
  - {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 1}}
  - {limits: {hugepages-2Mi: 4Mi, memory: 1Gi}}
  - {requests: {kubernetes.io/batch: 500m}}
---
name: mounts
resource: deployments
body:
  pod: {volumes: [{name: data, emptyDir: {}}, {name: disk, persistentVolumeClaim: {claimName: a}}]}
  container: $case
refused:
  - {volumeMounts: [{name: absent, mountPath: /a}]}
  - {volumeMounts: [{name: data}]}
  - {volumeMounts: [{mountPath: /a}]}
  - {volumeMounts: [{name: data, mountPath: /a}, {name: disk, mountPath: /a}]}
  - {volumeMounts: [{name: data, mountPath: /a, subPath: /app.conf}]}
  - {volumeMounts: [{name: data, mountPath: /a, subPath: a/../b}]}
  - {volumeMounts: [{name: data, mountPath: /a, subPathExpr: /$(POD)}]}
  - {volumeMounts: [{name: data, mountPath: /a, subPath: a, subPathExpr: b}]}
  - {volumeMounts: [{name: data, mountPath: /a, mountPropagation: Bidirectional}]}
  - {volumeMounts: [{name: data, mountPath: /a, mountPropagation: rshared}]}
  - {volumeMounts: [{name: data, mountPath: /a, recursiveReadOnly: Enabled}]}
  - {volumeDevices: [{name: data, devicePath: /dev/a}]}
  - {volumeDevices: [{name: disk, devicePath: /dev/a}], volumeMounts: [{name: disk, mountPath: /a}]}
accepted:
  - {volumeMounts: [{name: data, mountPath: relative, subPath: ..a/b}, {name: data, mountPath: /b, subPathExpr: $(POD)}]}
  - {volumeMounts: [{name: data, mountPath: /a, mountPropagation: Bidirectional}], securityContext: {privileged: true}}
  - {volumeMounts: [{name: data, mountPath: /a, readOnly: true, recursiveReadOnly: IfPossible, mountPropagation: None}]}
  - {volumeDevices: [{name: disk, devicePath: /dev/a}]}
---
name: container security
resource: deployments
body: {container: {securityContext: $case}}
refused:
  - {runAsUser: -1}
  - {runAsGroup: 4294967294}
  - {privileged: true, allowPrivilegeEscalation: false}
  - {capabilities: {add: [CAP_SYS_ADMIN]}, allowPrivilegeEscalation: false}
  - {procMount: unmasked}
  - {procMount: Unmasked}
  - {seccompProfile: {}}
  - {seccompProfile: {type: runtime/default}}
  - {seccompProfile: {type: Localhost}}
  - {seccompProfile: {type: Localhost, localhostProfile: /profiles/a.json}}
  - {seccompProfile: {type: RuntimeDefault, localhostProfile: a.json}}
  - {appArmorProfile: {type: Localhost}}
  - {appArmorProfile: {type: Unconfined, localhostProfile: a}}
accepted:
  - {runAsUser: 0, runAsNonRoot: true, runAsGroup: 2147483647, procMount: Default}
  - {capabilities: {add: [SYS_ADMIN], drop: [all]}, allowPrivilegeEscalation: false, privileged: false}
  - {seccompProfile: {type: Localhost, localhostProfile: profiles/a.json}, appArmorProfile: {type: Localhost, localhostProfile: a}}
