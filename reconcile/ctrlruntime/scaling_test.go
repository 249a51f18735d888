package ctrlruntime_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	kfake "github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

func TestTheSameControllerRunsEverywhere(t *testing.T) {
	for name, connect := range map[string]func(*testing.T) *rest.Config{
		"real":     func(t *testing.T) *rest.Config { return testenv.Real(t) },
		"our fake": func(t *testing.T) *rest.Config { return kfake.New(t, kfake.Options{}).Config() },
	} {
		for way, makeApplier := range map[string]func(ctrl.Manager, kreconcile.Options) (*kreconcile.Applier, error){
			"ForManager": ctrlruntime.ForManager,
			"ForClient": func(mgr ctrl.Manager, opts kreconcile.Options) (*kreconcile.Applier, error) {
				return ctrlruntime.ForClient(mgr.GetClient(), opts)
			},
		} {
			t.Run(name+"/"+way, func(t *testing.T) {
				s := startManager(t, connect(t))
				applier, err := makeApplier(s.manager, kreconcile.Options{FieldManager: "scaler", Cache: kreconcile.Cache{Kinds: watchedKinds()}})
				require.NoError(t, err)
				(&scaling{t: t, client: s.direct, namespace: s.namespace, server: s, controller: &scaler{s.manager.GetClient(), applier}}).run()
			})
		}
	}
	for name, build := range map[string]func(*crfake.ClientBuilder) client.Client{
		"default":            func(b *crfake.ClientBuilder) client.Client { return b.Build() },
		"status subresource": func(b *crfake.ClientBuilder) client.Client { return b.WithStatusSubresource(&ScaledObject{}).Build() },
		"managedFields":      func(b *crfake.ClientBuilder) client.Client { return b.WithReturnManagedFields().Build() },
		"wrapped": func(b *crfake.ClientBuilder) client.Client {
			return interceptor.NewClient(b.Build(), interceptor.Funcs{})
		},
	} {
		t.Run("controller-runtime's fake/"+name, func(t *testing.T) {
			c := build(crfake.NewClientBuilder().WithScheme(newScheme()))
			applier, err := ctrlruntime.ForClient(c, kreconcile.Options{FieldManager: "scaler"})
			require.NoError(t, err)
			(&scaling{t: t, client: c, namespace: "shop", controller: &scaler{c, applier}}).run()
		})
	}
}

// scaling takes one ScaledObject through its life.
type scaling struct {
	t          *testing.T
	client     client.Client
	namespace  string
	controller *scaler
	// server is nil on controller-runtime's fake.
	server *server

	so  ScaledObject
	web appsv1.Deployment
	hpa *autoscalingv2.HorizontalPodAutoscaler
}

func (s *scaling) run() {
	t, ctx := s.t, s.t.Context()
	s.web = *deployment(s.namespace)
	s.so = ScaledObject{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "web"}}
	s.so.Spec.Target, s.so.Spec.MaxReplicas = "web", 5
	require.NoError(t, s.client.Create(ctx, &s.so))

	s.catchUp()
	_, err := s.controller.Reconcile(ctx, s.request())
	require.True(t, apierrors.IsNotFound(err), "the target does not exist yet: %v", err)
	require.NoError(t, s.client.Create(ctx, &s.web))
	untouched := s.web.DeepCopy()

	s.settle()
	assert.Equal(t, []string{finalizer}, s.so.Finalizers)
	assert.Equal(t, map[string]string{"team": "shop", scaledBy: "web"}, s.web.Labels)
	assert.Equal(t, untouched.Spec, s.web.Spec)
	assert.True(t, metav1.IsControlledBy(s.hpa, &s.so))
	assert.Equal(t, "web", s.so.Status.HPAName)
	assert.True(t, meta.IsStatusConditionTrue(s.so.Status.Conditions, "Ready"))

	s.so.Spec.MaxReplicas = 9
	s.annotate("")
	assert.EqualValues(t, 9, s.hpa.Spec.MaxReplicas)
	assert.True(t, meta.IsStatusConditionFalse(s.so.Status.Conditions, "Paused"))

	s.annotate("0")
	assert.Nil(t, s.hpa)
	assert.EqualValues(t, 0, *s.web.Spec.Replicas)
	assert.Empty(t, s.so.Status.HPAName)
	assert.True(t, meta.IsStatusConditionTrue(s.so.Status.Conditions, "Paused"))

	s.annotate("4")
	s.annotate("")
	assert.NotNil(t, s.hpa)
	assert.Equal(t, ptr.To[int32](4), s.web.Spec.Replicas, "letting go of the replicas must not scale it to the default")

	require.NoError(t, s.client.Delete(ctx, &s.so))
	s.reconcile()
	assert.True(t, apierrors.IsNotFound(s.client.Get(ctx, s.request().NamespacedName, &s.so)))
	s.web = appsv1.Deployment{}
	require.NoError(t, s.client.Get(ctx, s.request().NamespacedName, &s.web))
	assert.Equal(t, untouched.Labels, s.web.Labels)
	assert.Empty(t, s.web.Annotations)
	assert.Equal(t, ptr.To[int32](4), s.web.Spec.Replicas)
}

func (s *scaling) request() ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: s.namespace, Name: "web"}}
}

func (s *scaling) annotate(replicas string) {
	metav1.SetMetaDataAnnotation(&s.so.ObjectMeta, pausedReplicas, replicas)
	require.NoError(s.t, s.client.Update(s.t.Context(), &s.so))
	s.settle()
}

func (s *scaling) catchUp() {
	if s.server != nil {
		s.server.awaitCache()
		s.server.requests.Store(0)
	}
}

func (s *scaling) reconcile() {
	s.t.Helper()
	s.catchUp()
	result, err := s.controller.Reconcile(s.t.Context(), s.request())
	require.NoError(s.t, err)
	require.Zero(s.t, result)
}

// settle requires that one pass does all the work, and that a second finds nothing to do.
func (s *scaling) settle() {
	s.t.Helper()
	s.reconcile()
	s.read()
	so, web, hpa := s.so, s.web, s.hpa
	s.reconcile()
	if s.server != nil {
		assert.Zero(s.t, s.server.requests.Load(), "requests of the second pass")
	}
	s.read()
	require.Equal(s.t, so, s.so)
	require.Equal(s.t, web, s.web)
	require.Equal(s.t, hpa, s.hpa)
}

func (s *scaling) read() {
	ctx, key := s.t.Context(), s.request().NamespacedName
	s.so, s.web, s.hpa = ScaledObject{}, appsv1.Deployment{}, &autoscalingv2.HorizontalPodAutoscaler{}
	require.NoError(s.t, s.client.Get(ctx, key, &s.so))
	require.NoError(s.t, s.client.Get(ctx, key, &s.web))
	err := s.client.Get(ctx, key, s.hpa)
	require.NoError(s.t, client.IgnoreNotFound(err))
	if err != nil {
		s.hpa = nil
	}
}

func deployment(namespace string) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Labels: map[string]string{"team": "shop"}},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](2),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web:1"}}},
			},
		},
	}
}
