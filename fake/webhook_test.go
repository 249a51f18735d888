package fake_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/kconverge/kconverge/fake"
)

func TestAWebhookIsCalledOnlyIfAnOptionAsks(t *testing.T) {
	create := func(opts fake.Options) error {
		opts.Objects = load("webhook/manifests.yaml")
		_, err := configMaps(fake.New(t, opts).Config()).Create(t.Context(), configMap("a"), metav1.CreateOptions{})
		return err
	}
	assert.NoError(t, create(fake.Options{}))
	assert.ErrorContains(t, create(fake.Options{Envtest: true}), "nothing serves the Service system/webhook-service: set Options.Webhooks")
	assert.ErrorContains(t, create(fake.Options{Webhooks: http.NotFoundHandler()}), `failed calling webhook "configmaps.test.example"`)
	panics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("boom") })
	assert.ErrorContains(t, create(fake.Options{Webhooks: panics}), "Options.Webhooks panicked: boom")
}

func TestAWebhookThatHangsMeetsItsTimeout(t *testing.T) {
	t.Parallel()
	objects := load("webhook/manifests.yaml")
	objects[0].(*unstructured.Unstructured).Object["webhooks"].([]any)[0].(map[string]any)["timeoutSeconds"] = int64(1)
	hangs := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	cluster := fake.New(t, fake.Options{Objects: objects, Webhooks: hangs})
	_, err := configMaps(cluster.Config()).Create(t.Context(), configMap("a"), metav1.CreateOptions{})
	assert.ErrorContains(t, err, "context deadline exceeded")
}

func TestAWriteThatLandsDuringAWebhookIsNotLost(t *testing.T) {
	var cluster *fake.Cluster
	patch := func(manager string) error {
		_, err := configMaps(cluster.ConfigAs(manager)).
			Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data": {"`+manager+`": "1"}}`), metav1.PatchOptions{})
		return err
	}
	var calls atomic.Int32
	hook := admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		if calls.Add(1) == 1 {
			assert.NoError(t, patch("inner"))
		}
		return admission.Allowed("")
	})
	cluster = fake.New(t, fake.Options{Objects: append(load("webhook/manifests.yaml"), configMap("a")), Webhooks: &admission.Webhook{Handler: hook}})

	require.NoError(t, patch("outer"))
	live, err := configMaps(cluster.Config()).Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"inner": "1", "outer": "1"}, live.Data)
	assert.EqualValues(t, 3, calls.Load(), "the outer write is admitted again")
}

func TestADeletionThatFailsHalfwayStillCollectsDependents(t *testing.T) {
	owner, dependent := configMap("a"), &corev1.Secret{ObjectMeta: named("a")}
	owner.UID = "owner"
	dependent.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}
	objects := append(load("webhook/manifests.yaml"), owner, dependent, configMap("kept"))
	hook := objects[0].(*unstructured.Unstructured).Object["webhooks"].([]any)[0].(map[string]any)
	hook["rules"].([]any)[0].(map[string]any)["operations"] = []any{"DELETE"}
	cluster := fake.New(t, fake.Options{Objects: objects, Webhooks: &admission.Webhook{
		Handler: admission.HandlerFunc(func(_ context.Context, r admission.Request) admission.Response {
			return admission.ValidationResponse(!strings.Contains(string(r.OldObject.Raw), `"kept"`), "it is needed")
		}),
	}})

	err := configMaps(cluster.Config()).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
	require.ErrorContains(t, err, "it is needed")
	_, err = kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1().Secrets("default").Get(t.Context(), "a", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)
}
