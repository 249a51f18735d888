package conformance

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

var outcomes = map[string]func(*fake.Cluster, runtime.Object) error{"ready": (*fake.Cluster).SetReady, "failed": (*fake.Cluster).SetFailed}

// finished creates an object on a new fake, and returns the status that the outcome gives it.
func finished(t *testing.T, namespace, target string, body any, outcome string) any {
	cluster := fake.New(t, fake.Options{Envtest: true})
	s := newSide(t, cluster.Config(), namespace)
	s.send(step{Do: "create namespaces/$ns"})
	created := s.send(step{Do: "create " + target, Body: body}).Body.(object)
	require.NoError(t, outcomes[outcome](cluster, &unstructured.Unstructured{Object: created}))
	return at(s.send(step{Do: "get " + target}).Body, "status")
}

func TestAServerTakesEachStatusOfARollout(t *testing.T) {
	t.Parallel()
	for resource, body := range map[string]any{
		"deployments": nil, "statefulsets": nil, "daemonsets": nil, "replicasets": nil, "replicationcontrollers": nil,
		"jobs": object{"spec": object{"completionMode": "Indexed", "completions": 3}}, "pods": nil, "persistentvolumeclaims": nil,
		"services":          object{"spec": object{"type": "LoadBalancer"}},
		"ingresses":         object{"spec": object{"defaultBackend": object{"service": object{"name": "a", "port": object{"number": 80}}}}},
		"persistentvolumes": object{"spec": object{"accessModes": []string{"ReadWriteOnce"}, "capacity": object{"storage": "1Gi"}, "hostPath": object{"path": "/a"}}},
	} {
		for outcome := range outcomes {
			t.Run(resource+"/"+outcome, func(t *testing.T) {
				t.Parallel()
				target := resource + "/$ns"
				status := finished(t, "probe", target, body, outcome)
				play(t, story{Steps: []step{
					{Do: "create " + target, Body: body, Only: []string{"kind"}},
					{Do: "merge " + target + "/status", Body: object{"status": status}, Only: []string{"status"}},
				}}.steps(), testenv.Real, fake.Options{Envtest: true})
			})
		}
	}
}

// TestControllersWriteTheSameStatus plays the kubelet for real controllers, and expects them to
// end with the status that the fake gives at once.
func TestControllersWriteTheSameStatus(t *testing.T) {
	server := testenv.Start(t)
	server.RunControllers(t, "deployment", "replicaset", "statefulset", "daemonset", "replicationcontroller", "job")
	theirs := newSide(t, server.Config(), "")
	require.Equal(t, 201, theirs.send(step{Do: "create nodes/one"}).Code)
	require.Equal(t, 200, theirs.send(step{Do: "merge nodes/one", Body: object{"spec": nil}}).Code)

	two := object{"spec": object{"replicas": 2}}
	running := object{"phase": "Running", "conditions": []object{{"type": "Ready", "status": "True", "lastTransitionTime": "2025-01-01T00:00:00Z"}}}
	for _, c := range []struct {
		resource, outcome string
		body, pods        any
	}{
		{"deployments", "ready", two, running},
		{"deployments", "failed", object{"spec": object{"replicas": 2, "progressDeadlineSeconds": 1}}, nil},
		{"statefulsets", "ready", two, running},
		{"daemonsets", "ready", nil, running},
		{"replicasets", "ready", two, running},
		{"replicationcontrollers", "ready", two, running},
		{"jobs", "ready", nil, object{"phase": "Succeeded"}},
		{"jobs", "failed", object{"spec": object{"backoffLimit": 0}}, object{"phase": "Failed"}},
	} {
		t.Run(c.resource+"/"+c.outcome, func(t *testing.T) {
			s := *theirs
			s.t, s.namespace = t, "story-"+rand.String(8)
			target := c.resource + "/web"
			want := statusText(finished(t, s.namespace, target, c.body, c.outcome))
			s.send(step{Do: "create namespaces/$ns"})
			require.Equal(t, 201, s.send(step{Do: "create " + target, Body: c.body}).Code)
			assert.EventuallyWithT(t, func(collect *assert.CollectT) {
				for _, pod := range at(s.send(step{Do: "get pods"}).Body, "items").([]any) {
					if c.pods != nil {
						s.send(step{Do: "merge pods/" + at(pod, "metadata.name").(string) + "/status", Body: object{"status": c.pods}})
					}
				}
				assert.Empty(collect, difference(statusText(at(s.send(step{Do: "get " + target}).Body, "status")), want))
			}, patience, 100*time.Millisecond)
		})
	}
}

var revisionName = regexp.MustCompile(`web-\w+`)

// statusText leaves out the hash of the pod template, which the fake computes in its own way.
func statusText(status any) string {
	return strings.TrimSpace(revisionName.ReplaceAllString(symbols{}.text(step{}, reply{Body: status}), "web-<hash>"))
}
