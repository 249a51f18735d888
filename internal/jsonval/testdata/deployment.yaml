# A typical Deployment, in the form in which a server returns one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  uid: 0b0e7c5c-6a43-4d0e-9d2f-3f6a1c2b7e11
  resourceVersion: "4711"
  generation: 1
  creationTimestamp: "2026-01-02T03:04:05Z"
  labels: {app: web, tier: front}
  annotations: {deployment.kubernetes.io/revision: "1"}
  managedFields:
    - manager: shop
      operation: Apply
      apiVersion: apps/v1
      time: "2026-01-02T03:04:05Z"
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata: {f:labels: {f:app: {}, f:tier: {}}}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata: {f:labels: {f:app: {}, f:tier: {}}}
            f:spec:
              f:containers:
                k:{"name":"web"}:
                  .: {}
                  f:name: {}
                  f:image: {}
                  f:args: {}
                  f:env:
                    k:{"name":"MODE"}: {.: {}, f:name: {}, f:value: {}}
                    k:{"name":"LOG"}: {.: {}, f:name: {}, f:value: {}}
                  f:ports:
                    k:{"containerPort":8080,"protocol":"TCP"}: {.: {}, f:containerPort: {}, f:name: {}}
                  f:readinessProbe: {f:httpGet: {f:path: {}, f:port: {}}}
                  f:resources: {f:limits: {f:memory: {}}, f:requests: {f:cpu: {}, f:memory: {}}}
                  f:volumeMounts:
                    k:{"mountPath":"/etc/web"}: {.: {}, f:mountPath: {}, f:name: {}}
              f:volumes:
                k:{"name":"settings"}: {.: {}, f:name: {}, f:configMap: {f:name: {}}}
    - manager: kube-controller-manager
      operation: Update
      subresource: status
      apiVersion: apps/v1
      time: "2026-01-02T03:04:09Z"
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata: {f:annotations: {.: {}, f:deployment.kubernetes.io/revision: {}}}
        f:status:
          f:observedGeneration: {}
          f:replicas: {}
          f:availableReplicas: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}: {.: {}, f:type: {}, f:status: {}, f:reason: {}, f:lastTransitionTime: {}}
spec:
  replicas: 3
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
  selector: {matchLabels: {app: web}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  template:
    metadata: {labels: {app: web, tier: front}}
    spec:
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      containers:
        - name: web
          image: example.com/web:1.2.3
          imagePullPolicy: IfNotPresent
          args: [--port=8080, --settings=/etc/web]
          env: [{name: MODE, value: production}, {name: LOG, value: info}]
          ports: [{name: http, containerPort: 8080, protocol: TCP}]
          readinessProbe:
            httpGet: {path: /ready, port: http, scheme: HTTP}
            failureThreshold: 3
            periodSeconds: 10
            successThreshold: 1
            timeoutSeconds: 1
          resources: {limits: {memory: 256Mi}, requests: {cpu: 100m, memory: 128Mi}}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          volumeMounts: [{name: settings, mountPath: /etc/web}]
      volumes: [{name: settings, configMap: {name: web, defaultMode: 420}}]
status:
  observedGeneration: 1
  replicas: 3
  availableReplicas: 3
  conditions:
    - {type: Available, status: "True", reason: MinimumReplicasAvailable, lastTransitionTime: "2026-01-02T03:04:09Z"}
