# Objects that leave out, between them, every field whose default we know.
apiVersion: apps/v1
kind: Deployment
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      serviceAccountName: a
      containers:
        - {name: a, image: web, livenessProbe: {httpGet: {port: 1}}}
        - {name: b, image: "web:latest"}
        - {name: c, image: "web:1.2"}
        - {name: d, image: "registry.example:5000/team/web"}
        - {name: e, image: "registry.example:5000/team/web:v1"}
        - {name: f, image: "web@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
        - {name: g, image: "web:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
        - {name: h, image: "${IMAGE}"}
        - {name: i, image: "web:5000"}
      volumes:
        - {name: a, hostPath: {path: /a}}
        - {name: b, secret: {secretName: a}}
        - {name: c, configMap: {name: a}}
        - {name: d, downwardAPI: {}}
        - {name: e, projected: {sources: []}}
---
apiVersion: apps/v1
kind: Deployment
spec:
  strategy: {}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {serviceAccount: a, containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: Deployment
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: Deployment
spec:
  strategy: {rollingUpdate: {}}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: DaemonSet
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: DaemonSet
spec:
  updateStrategy: {}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: DaemonSet
spec:
  updateStrategy: {rollingUpdate: {}}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1
kind: StatefulSet
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}
---
{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, spec: {type: ExternalName, externalName: a.example}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, egress: [{}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
webhooks: [{name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
webhooks: [{name: a.b.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.a.example}
spec:
  group: a.example
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
