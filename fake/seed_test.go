package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake"
)

func TestSeedsKeepWhatAServerWouldSet(t *testing.T) {
	created := metav1.NewTime(time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web", UID: "pod-1", Generation: 7, ResourceVersion: "999",
			CreationTimestamp: created, DeletionTimestamp: &created, Finalizers: []string{"test.example/hold"},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web:1"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	before := pod.DeepCopy()
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{pod}})
	assert.Equal(t, before, pod, "the argument")
	assert.Empty(t, cluster.Requests())

	core := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1()
	live, err := core.Pods("shop").Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, corev1.PodRunning, live.Status.Phase)
	assert.Equal(t, types.UID("pod-1"), live.UID)
	assert.Equal(t, int64(7), live.Generation)
	assert.True(t, created.Equal(&live.CreationTimestamp))
	assert.True(t, created.Equal(live.DeletionTimestamp))
	assert.Equal(t, corev1.DNSClusterFirst, live.Spec.DNSPolicy)
	assert.Equal(t, "seed", live.ManagedFields[0].Manager)
	_, err = core.Namespaces().Get(t.Context(), "shop", metav1.GetOptions{})
	assert.NoError(t, err)
}

func TestSeedsComeInAnyOrder(t *testing.T) {
	cluster := fake.New(t, fake.Options{Scheme: widgetScheme(t), Objects: []runtime.Object{
		&Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"}, Status: WidgetStatus{Painted: "red"}},
		widgetCRD(t, `{type: object, properties: {size: {type: integer, default: 3}}}`),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: map[string]string{"team": "web"}}},
	}})
	c, err := client.New(cluster.Config(), client.Options{Scheme: widgetScheme(t)})
	require.NoError(t, err)
	var widget Widget
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "a"}, &widget))
	assert.Equal(t, int32(3), widget.Spec.Size, "the CRD displaces the schema of the Go type")
	assert.Equal(t, "red", widget.Status.Painted)
	var namespace corev1.Namespace
	require.NoError(t, c.Get(t.Context(), client.ObjectKey{Name: "shop"}, &namespace))
	assert.Equal(t, "web", namespace.Labels["team"])
}

func TestASeedFindsAClassThatIsSeededAfterIt(t *testing.T) {
	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{
		parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priorityClassName: high, containers: [{name: a, image: a}]}}`),
		parse(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`),
		parse(t, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}`),
		parse(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: test.example/disk,
			metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`),
	}})
	core := kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1()
	pod, err := core.Pods("default").Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, ptr.To[int32](7), pod.Spec.Priority)
	claim, err := core.PersistentVolumeClaims("default").Get(t.Context(), "a", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, ptr.To("fast"), claim.Spec.StorageClassName)
}

func TestBadSeedsAreNamed(t *testing.T) {
	gone := configMap("a")
	gone.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	for want, objects := range map[string][]runtime.Object{
		`item 1 of Options.Objects: it is nil`:           {configMap("a"), (*corev1.Secret)(nil)},
		`item 0 of Options.Objects: it is nil`:           {nil},
		`add the type to Options.Scheme`:                 {&Widget{ObjectMeta: named("a")}},
		`Gadget "a": test.example/v1 does not serve`:     {parse(t, `{apiVersion: test.example/v1, kind: Gadget, metadata: {name: a}}`)},
		`unknown field "dta"`:                            {parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}`)},
		`Pod "a" is invalid: spec.containers: Required`:  {&corev1.Pod{ObjectMeta: named("a")}},
		`ConfigMap "a": configmaps "a" already exists`:   {configMap("a"), configMap("a")},
		`ConfigMap "a": it has a deletionTimestamp and `: {gone},
	} {
		_, err := fake.Start(fake.Options{Objects: objects})
		assert.ErrorContains(t, err, want)
	}
}

func TestAKindOfTheSchemeTakesItsSchemaFromItsType(t *testing.T) {
	cluster := fake.New(t, fake.Options{Scheme: widgetScheme(t)})
	resource := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widgets).Namespace("default")
	const head = `apiVersion: test.example/v1, kind: Widget, metadata: {name: a}`

	_, err := resource.Create(t.Context(), parse(t, `{`+head+`, spec: {size: large}}`), metav1.CreateOptions{})
	assert.True(t, apierrors.IsInvalid(err), err)

	live, err := resource.Create(t.Context(), parse(t, `{`+head+`, spec: {size: 1, typo: 1}, status: {painted: red}}`), metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"size": int64(1)}, live.Object["spec"])
	assert.NotContains(t, live.Object, "status")

	_, err = resource.Apply(t.Context(), "a", parse(t, `{`+head+`, spec: {size: 2}}`), metav1.ApplyOptions{FieldManager: "other"})
	assert.True(t, apierrors.IsConflict(err), err)
}
