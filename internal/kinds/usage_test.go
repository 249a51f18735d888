package kinds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/kinds"
)

func usageOf(t *testing.T, kind, text string) kinds.Usage {
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	var obj map[string]any
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return kinds.UsageOf(schema.ParseGroupKind(kind), obj)
}

func named(refs []kinds.Reference) map[string]bool {
	names := map[string]bool{}
	for _, ref := range refs {
		names[ref.Kind+" "+ref.Namespace+"/"+ref.Name] = true
	}
	return names
}

func TestWhatAnObjectNames(t *testing.T) {
	usage := usageOf(t, "StatefulSet.apps", `
metadata: {namespace: shop, annotations: {secretName: own-words}}
spec:
  serviceName: headless
  selector: {matchLabels: {secret: a-label}}
  template:
    spec:
      serviceAccountName: runner
      priorityClassName: high
      imagePullSecrets: [{name: pull}]
      containers:
        - name: secret
          env: [{name: A, valueFrom: {configMapKeyRef: {name: keyed, key: a}}}, {name: secret, value: text}]
          envFrom: [{secretRef: {name: extra, optional: true}}]
      volumes:
        - {name: a, secret: {secretName: mounted}}
        - {name: b, secret: {secretName: maybe, optional: true}}
        - {name: c, persistentVolumeClaim: {claimName: data}}
        - {name: d, projected: {sources: [{configMap: {name: projected}}]}}
  issuerRef: {kind: Issuer, name: signer, namespace: certs}
`)
	assert.Equal(t, map[string]bool{
		"ServiceAccount shop/runner": true, "PriorityClass shop/high": true, "Secret shop/pull": true, "ConfigMap shop/keyed": true,
		"Secret shop/mounted": true, "PersistentVolumeClaim shop/data": true, "ConfigMap shop/projected": true,
	}, named(usage.Needs))
	assert.Equal(t, map[string]bool{
		"Service shop/headless": true, "Secret shop/extra": true, "Secret shop/maybe": true, "Issuer certs/signer": true,
	}, named(usage.Mentions))
}

func TestWhichWorkloadsKeepOldPods(t *testing.T) {
	for _, c := range []struct {
		kind, status string
		want         bool
	}{
		{"StatefulSet.apps", "observedGeneration: 2, replicas: 3, updatedReplicas: 3", false},
		{"StatefulSet.apps", "observedGeneration: 2, replicas: 3, updatedReplicas: 1", true},
		{"Deployment.apps", "observedGeneration: 1, replicas: 3, updatedReplicas: 3", true},
		{"Deployment.apps", "", false},
		{"DaemonSet.apps", "observedGeneration: 2, currentNumberScheduled: 2", true},
		{"ReplicaSet.apps", "observedGeneration: 2, replicas: 1", true},
		{"Job.batch", "active: 1", false},
		{"Widget.example.com", "replicas: 3", false},
	} {
		assert.Equal(t, c.want, usageOf(t, c.kind, "{metadata: {generation: 2}, status: {"+c.status+"}}").KeepsOldPods, c)
	}
}
