name: Secret
resource: secrets
body: $case
refused:
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: e30=}}
  - {type: kubernetes.io/basic-auth, stringData: {user: a}}
  - {type: kubernetes.io/service-account-token}
accepted:
  - {type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
  - {type: kubernetes.io/basic-auth, stringData: {password: a}}
  - {type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: a}}}
