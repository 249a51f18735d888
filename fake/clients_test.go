package fake_test

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	clientfeatures "k8s.io/client-go/features"
	featuretesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/kconverge/kconverge/fake"
)

func TestClientsetsInBothEncodings(t *testing.T) {
	for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(encoding, func(t *testing.T) {
			cluster := fake.New(t, fake.Options{})
			cfg := cluster.Config()
			cfg.ContentType = encoding
			secrets := kubernetes.NewForConfigOrDie(cfg).CoreV1().Secrets("default")
			live, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: named("a"), StringData: map[string]string{"k": "v"}}, metav1.CreateOptions{})
			require.NoError(t, err)
			assert.Equal(t, "v", string(live.Data["k"]))
			assert.Equal(t, "a", cluster.Requests()[0].Name)
			assert.True(t, apierrors.IsConflict(secrets.Delete(t.Context(), "a", *metav1.NewPreconditionDeleteOptions("other"))))
			assert.NoError(t, secrets.Delete(t.Context(), "a", *metav1.NewPreconditionDeleteOptions(string(live.UID))))
		})
	}
}

func TestDynamicClientsFindANewKind(t *testing.T) {
	cfg := fake.New(t, fake.Options{}).Config()
	c, disco := dynamic.NewForConfigOrDie(cfg), discovery.NewDiscoveryClientForConfigOrDie(cfg)
	crd := widgetCRD(t, `{type: object, properties: {size: {type: integer, default: 3}}}`)
	_, err := c.Resource(crd.GroupVersionKind().GroupVersion().WithResource("customresourcedefinitions")).Create(t.Context(), crd, metav1.CreateOptions{})
	require.NoError(t, err)

	groups, err := restmapper.GetAPIGroupResources(disco)
	require.NoError(t, err)
	widget := parse(t, `{apiVersion: test.example/v1, kind: Widget, metadata: {name: a}, spec: {}}`)
	mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(widget.GroupVersionKind().GroupKind())
	require.NoError(t, err)
	live, err := c.Resource(mapping.Resource).Namespace("default").Apply(t.Context(), "a", widget, metav1.ApplyOptions{FieldManager: "m"})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"size": int64(3)}, live.Object["spec"])

	list, err := metadata.NewForConfigOrDie(cfg).Resource(widgets).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	assert.Equal(t, live.GetUID(), list.Items[0].UID)

	document, err := openapi3.NewRoot(disco.OpenAPIV3()).GVSpec(widgets.GroupVersion())
	require.NoError(t, err)
	assert.EqualValues(t, 3, document.Components.Schemas["example.test.v1.Widget"].Properties["spec"].Properties["size"].Default)
}

func TestTheOpenAPIOfOneClusterDoesNotShowInAnother(t *testing.T) {
	document := func(opts fake.Options) string {
		data, err := discovery.NewDiscoveryClientForConfigOrDie(fake.New(t, opts).Config()).
			RESTClient().Get().AbsPath("/openapi/v3/apis/node.k8s.io/v1").DoRaw(t.Context())
		require.NoError(t, err)
		return string(data)
	}
	crd := widgetCRD(t, `{type: object}`)
	crd.SetName("widgets.node.k8s.io")
	crd.SetAnnotations(map[string]string{"api-approved.kubernetes.io": "unapproved"})
	crd.Object["spec"].(map[string]any)["group"] = "node.k8s.io"

	plain := document(fake.Options{})
	assert.Contains(t, plain, "apply-patch")
	assert.NotContains(t, document(fake.Options{DisableSSA: true}), "apply-patch")
	assert.Contains(t, document(fake.Options{Objects: []runtime.Object{crd}}), "Widget")
	assert.Equal(t, plain, document(fake.Options{}))
}

func TestInformersSyncByListAndByWatch(t *testing.T) {
	for _, streaming := range []bool{false, true} {
		t.Run(fmt.Sprint("sendInitialEvents=", streaming), func(t *testing.T) {
			featuretesting.SetFeatureDuringTest(t, clientfeatures.WatchListClient, streaming)
			cluster := fake.New(t, fake.Options{Objects: []runtime.Object{configMap("old")}})
			factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(cluster.Config()), 0)
			informer := factory.Core().V1().ConfigMaps().Informer()
			factory.Start(t.Context().Done())
			t.Cleanup(factory.Shutdown)
			require.Eventually(t, informer.HasSynced, patience, tick)
			holds(t, informer.GetStore(), "default/old")

			maps := configMaps(cluster.ConfigAs("test"))
			_, err := maps.Create(t.Context(), configMap("new"), metav1.CreateOptions{})
			require.NoError(t, err)
			require.NoError(t, maps.Delete(t.Context(), "old", metav1.DeleteOptions{}))
			holds(t, informer.GetStore(), "default/new")
			listed := slices.ContainsFunc(cluster.Requests(), func(r fake.Request) bool { return r.Verb == "list" })
			assert.Equal(t, !streaming, listed)
		})
	}
}

func holds(t *testing.T, store cache.Store, keys ...string) {
	t.Helper()
	require.Eventually(t, func() bool { return slices.Equal(store.ListKeys(), keys) }, patience, tick)
}

func TestConcurrentWritersLoseNothingAndAWatchSeesEveryWrite(t *testing.T) {
	const writers, each = 4, 25
	maps := configMaps(fake.New(t, fake.Options{Objects: []runtime.Object{configMap("a")}}).Config())
	w, err := maps.Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer w.Stop()

	increment := func() error {
		live, err := maps.Get(t.Context(), "a", metav1.GetOptions{})
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(live.Data["n"])
		live.Data = map[string]string{"n": strconv.Itoa(n + 1)}
		_, err = maps.Update(t.Context(), live, metav1.UpdateOptions{})
		return err
	}
	backoff := retry.DefaultRetry
	backoff.Steps = writers * each
	var wg sync.WaitGroup
	for range writers {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range each {
				assert.NoError(t, retry.RetryOnConflict(backoff, increment))
			}
		}()
	}
	wg.Wait()
	require.Equal(t, watch.Added, (<-w.ResultChan()).Type)
	for n := 1; n <= writers*each; n++ {
		require.Equal(t, strconv.Itoa(n), (<-w.ResultChan()).Object.(*corev1.ConfigMap).Data["n"])
	}
}
