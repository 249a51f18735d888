name: a-stateful-set-stops-rolling
object: StatefulSet
steps:
  - apply: {}
  - apply: {spec: {updateStrategy: {type: OnDelete}}}
  - want: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}
  - apply: {}
  - want: {spec: {updateStrategy: {type: RollingUpdate}}}
---
name: a-daemon-set-stops-rolling
object: DaemonSet
steps:
  - apply: {}
  - apply: {spec: {updateStrategy: {type: OnDelete}}}
  - want: {spec: {updateStrategy: {type: OnDelete, rollingUpdate: null}}}
---
name: rolling-update-overrules-a-type-that-the-manifest-lacks
object: Deployment
steps:
  - {create: {spec: {strategy: {type: Recreate}}}, by: helm}
  - apply: {spec: {strategy: {rollingUpdate: {maxSurge: 3}}}}
  - want: {spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}, metadata: {generation: 2}}
---
name: every-handler-and-source-changes-in-one-rollout
object: Deployment
steps:
  - create:
      pod:
        securityContext: {seccompProfile: {type: Localhost, localhostProfile: a.json}, appArmorProfile: {type: Localhost, localhostProfile: a}}
        volumes: [{name: data, configMap: {name: a}}, {name: cache}]
        initContainers: [{name: init, image: "init:1", env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]
      container:
        readinessProbe: {tcpSocket: {port: 80}}
        startupProbe: {exec: {command: [check]}}
        lifecycle: {preStop: {exec: {command: [stop]}}, postStart: {httpGet: {port: 80}}}
        env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: a}}}]
        volumeMounts: [{name: data, mountPath: /data, subPath: a}]
    by: helm
  - apply:
      pod:
        securityContext: {seccompProfile: {type: RuntimeDefault}, appArmorProfile: {type: RuntimeDefault}}
        volumes: [{name: data, secret: {secretName: a}}, {name: cache, hostPath: {path: /cache}}]
        initContainers: [{name: init, image: "init:1", env: [{name: A, value: ""}]}]
      container:
        readinessProbe: {grpc: {port: 80}}
        startupProbe: {httpGet: {port: 80}}
        lifecycle: {preStop: {sleep: {seconds: 5}}, postStart: {exec: {command: [start]}}}
        env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]
        volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(A)}]
  - want:
      metadata: {generation: 2}
      spec:
        template:
          spec:
            securityContext: {seccompProfile: {localhostProfile: null}, appArmorProfile: {localhostProfile: null}}
            volumes: [{configMap: null}, {emptyDir: null}]
            initContainers: [{env: [{valueFrom: null}]}]
            containers:
              - readinessProbe: {tcpSocket: null}
                startupProbe: {exec: null}
                lifecycle: {preStop: {exec: null}, postStart: {httpGet: null}}
                env: [{valueFrom: {configMapKeyRef: null}}]
                volumeMounts: [{subPath: null}]
---
name: rivals-go-inside-a-cron-job
object: CronJob
steps:
  - create: {spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: data, emptyDir: {}}]}}}}}}
  - apply: {spec: {jobTemplate: {spec: {template: {spec: {volumes: [{name: data, configMap: {name: a}}]}}}}}}
  - want: {spec: {jobTemplate: {spec: {template: {spec: {volumes: [{emptyDir: null, configMap: {name: a}}]}}}}}}
---
name: a-resource-claim-changes-its-source
object: Deployment
steps:
  - create: {pod: {resourceClaims: [{name: gpu, resourceClaimName: a}]}}
  - apply: {pod: {resourceClaims: [{name: gpu, resourceClaimTemplateName: a}]}}
  - want: {spec: {template: {spec: {resourceClaims: [{resourceClaimName: null}]}}}}
---
name: a-probe-goes-with-its-last-handler
object: Deployment
steps:
  - {create: {container: {livenessProbe: {httpGet: {port: 80}}}}, by: helm}
  - apply: {container: {livenessProbe: {exec: {command: [check]}}}}
  - apply: {}
  - want: {spec: {template: {spec: {containers: [{livenessProbe: null}]}}}}
---
name: yielding-the-rival-withholds-ours
object: Deployment
steps:
  - apply: {container: {env: [{name: A, value: "1"}]}}
  - patch: {spec: {template: {spec: {containers: [{name: web, env: [{name: A, value: null, valueFrom: {secretKeyRef: {name: a, key: a}}}]}]}}}}
    type: strategic
    by: on-call
  - {apply: &m {container: {image: "web:2", env: [{name: A, value: "1"}]}}, flags: [--on-conflict, fail], error: [valueFrom, on-call]}
  - {apply: *m, flags: [--yield-to, on-call], action: updated}
  - want: {spec: {template: {spec: {containers: [{image: "web:2", env: [{value: null, valueFrom: {secretKeyRef: {name: a}}}]}]}}}}
---
name: yielding-the-type-withholds-what-goes-with-ours
object: Deployment
steps:
  - apply: &m {spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}}
  - {patch: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}, by: on-call}
  - {apply: *m, flags: [--yield-to, on-call]}
  - want: {spec: {strategy: {type: Recreate, rollingUpdate: null}}}
---
name: a-load-balancer-becomes-internal
object: Service
steps:
  - create:
      spec:
        {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerClass: a.example/lb, loadBalancerSourceRanges: [10.0.0.0/8],
         sessionAffinity: ClientIP, ports: [{port: 80}]}
    by: helm
  - apply: {spec: {type: ClusterIP, sessionAffinity: None, ports: [{port: 80}]}}
  - want:
      spec:
        {type: ClusterIP, externalTrafficPolicy: null, healthCheckNodePort: null, loadBalancerClass: null, loadBalancerSourceRanges: null,
         allocateLoadBalancerNodePorts: null, sessionAffinityConfig: null, ports: [{nodePort: null}]}
---
name: a-service-becomes-an-external-name-and-back
object: Service
steps:
  - apply: {spec: {type: NodePort, ports: [{port: 80}]}}
  - apply: {spec: {type: ExternalName, externalName: db.example, ports: [{port: 80}]}}
  - want: {spec: {clusterIP: null, ipFamilies: null, ports: [{nodePort: null}]}}
  - apply: {spec: {ports: [{port: 80}]}}
  - want: {spec: {type: ClusterIP, externalName: null}}
---
name: a-budget-changes-its-measure
object: PodDisruptionBudget
steps:
  - create: {spec: {minAvailable: 1}}
  - apply: {spec: {maxUnavailable: 0}}
  - want: {spec: {minAvailable: null, maxUnavailable: 0}}
---
name: the-deprecated-alias-alone-changes-the-account
object: Deployment
steps:
  - apply: {pod: {serviceAccount: one}}
  - apply: {pod: {serviceAccount: two}}
  - want: {spec: {template: {spec: {serviceAccountName: two}}}}
  - apply: {}
  - want: {spec: {template: {spec: {serviceAccountName: null, serviceAccount: null}}}}
---
name: an-empty-account-name-clears-the-alias
object: Deployment
steps:
  - apply: {pod: {serviceAccountName: one}}
  - apply: {pod: {serviceAccountName: two}}
  - apply: {pod: {serviceAccountName: ""}}
  - want: {spec: {template: {spec: {serviceAccountName: null, serviceAccount: null}}}}
---
name: a-built-in-struct-can-be-emptied
object: Deployment
steps:
  - apply: {container: {securityContext: {runAsUser: 1}}, pod: {nodeSelector: {a: b}, volumes: [{name: a, emptyDir: {medium: Memory}}]}}
  - apply: {container: {securityContext: {}}, pod: {nodeSelector: {}, volumes: [{name: a, emptyDir: {}}]}}
  - want: {spec: {template: {spec: {nodeSelector: null, volumes: [{emptyDir: {medium: null}}], containers: [{securityContext: {runAsUser: null}}]}}}}
---
name: a-keyed-list-can-be-emptied
object: Scaler
steps:
  - apply: {spec: {triggers: [{name: cpu}], values: {a: {b: 1}}}}
  - apply: {spec: {triggers: [], values: {a: {}}}}
  - want: {spec: {triggers: [], values: {a: {b: null}}}}
---
name: a-renumbered-port-goes-back
object: Service
steps:
  - apply: &m {spec: {ports: [{name: http, port: 80}, {name: admin, port: 9090}]}}
  - {patch: [{op: replace, path: /spec/ports/0/port, value: 81}], type: json, by: on-call}
  - {apply: *m, flags: [--yield-to, on-call], action: unchanged}
  - {apply: *m, action: updated}
  - want: *m
---
name: an-unnamed-port-stands-alone
object: Service
steps:
  - {create: {spec: {ports: [{port: 81}]}}, by: helm}
  - apply: {spec: {ports: [{port: 80}]}}
  - want: {spec: {ports: [{port: 80}]}}
  - {patch: [{op: replace, path: /spec/ports/0/port, value: 82}], type: json}
  - apply: {spec: {ports: [{name: http, port: 80}]}}
  - want: {spec: {ports: [{port: 80}]}}
---
name: only-a-container-port-of-the-same-name-is-a-rival
object: Deployment
under: [ssa, merge]
steps:
  - {create: {container: {ports: [{name: http, containerPort: 81}, {containerPort: 9090}]}}, by: helm}
  - apply: {container: {ports: [{name: http, containerPort: 80}, {containerPort: 443}]}}
  - want: {spec: {template: {spec: {containers: [{ports: [{containerPort: 9090}, {containerPort: 80}, {containerPort: 443}]}]}}}}
