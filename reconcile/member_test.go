package reconcile_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/reconcile"
)

// typedWidget is a Go type that no scheme knows.
type typedWidget struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Status                       struct {
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

// APIService has the name of a Go type outside client-go.
type APIService struct {
	metav1.PartialObjectMetadata `json:",inline"`
}

func TestReadinessOf(t *testing.T) {
	parse := func(text string) reconcile.Object {
		u := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(text), u))
		return u
	}
	metadataOf := func(apiVersion, kind string) reconcile.Object {
		return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}}
	}
	reported := &typedWidget{}
	reported.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}
	cases := map[string]struct {
		object  reconcile.Object
		state   reconcile.State
		message string
	}{
		"nil":                     {nil, reconcile.StateFailed, "nil"},
		"ConfigMap":               {&corev1.ConfigMap{}, reconcile.StateReady, "^$"},
		"terminating":             {parse("{apiVersion: v1, kind: Secret, metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}}"), reconcile.StateWaiting, "terminating"},
		"new Deployment":          {&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 1}}, reconcile.StateWaiting, "generation"},
		"failed Pod":              {&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}, reconcile.StateFailed, "failed"},
		"APIService":              {&APIService{}, reconcile.StateWaiting, "available"},
		"custom without a status": {parse("{apiVersion: a.example/v1, kind: Widget}"), reconcile.StateReady, "^$"},
		"stalled custom":          {parse(`{apiVersion: a.example/v1, kind: Widget, status: {conditions: [{type: Stalled, status: "True"}]}}`), reconcile.StateFailed, "Stalled"},
		"Go type with a status":   {&typedWidget{}, reconcile.StateWaiting, "no status"},
		"Go type that is ready":   {reported, reconcile.StateReady, "^$"},
		"metadata of a Secret":    {metadataOf("v1", "Secret"), reconcile.StateReady, "^$"},
		"metadata of a Job":       {metadataOf("batch/v1", "Job"), reconcile.StateWaiting, "metadata only"},
		"metadata of no kind":     {metadataOf("", ""), reconcile.StateWaiting, "metadata only"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			state, message := reconcile.ReadinessOf(c.object)
			require.Equal(t, c.state, state, message)
			require.Regexp(t, c.message, message)
		})
	}
}
