package apply

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestAServerThatRefusesACreateWithAResourceVersion(t *testing.T) {
	c := e2e.OnReal(t)
	for _, answer := range []*apierrors.StatusError{
		apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created")),
		apierrors.NewBadRequest("the resource version must be empty"),
		apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Forbidden(field.NewPath("Metadata", "ResourceVersion"), "not on a create")}),
		{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Message: "ResourceVersion is set"}},
	} {
		a := c.Applier(reconcile.Options{})
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if mayCreate := r.Method == http.MethodPost || strings.HasPrefix(e2e.VerbOf(r), "APPLY"); !mayCreate {
				return server.RoundTrip(r)
			}
			body, err := io.ReadAll(r.Body)
			require.NoError(t, err)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if sent := (&unstructured.Unstructured{Object: e2e.Parse(t, string(body))}); sent.GetResourceVersion() != "" && c.Get(sent) == nil {
				return e2e.Refusal(r, answer), nil
			}
			return server.RoundTrip(r)
		}
		for _, requests := range [][]string{{"GET", "APPLY", "POST"}, {"GET", "POST"}} {
			desired := c.Manifest("ConfigMap", `data: {a: "1", dropped: "1"}`)
			a.Requests()
			a.Must(reconcile.Created, desired)
			assert.Equal(t, requests, a.Requests())
			c.Applier(reconcile.Options{}).Must(reconcile.Unchanged, desired)
			a.Must(reconcile.Updated, c.Edit(desired, `data: {a: "1"}`))
			c.Wants(desired, `data: {a: "1", dropped: null}`)
		}
	}
}

// wrappedDynamic hides the type of a client, as one that counts or traces requests does.
type wrappedDynamic struct{ dynamic.Interface }

func throughAWrapper(c *e2e.Cluster, opts reconcile.Options) *e2e.Applier {
	opts.FieldManager = e2e.Manager
	library, err := reconcile.New(wrappedDynamic{c.Client}, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), opts)
	require.NoError(c.T, err)
	return &e2e.Applier{Applier: library, T: c.T}
}

func TestPlanOnAWrappedDynamicFakeStoresNothing(t *testing.T) {
	c := e2e.OnFake(t)
	c.Client = dynamicfake.NewSimpleDynamicClient(scheme.Scheme)
	for _, s := range e2e.Strategies {
		absent, seeded := c.Manifest("ConfigMap", `data: {a: "1"}`), c.Manifest("ConfigMap", `data: {a: "1"}`)
		c.Create(c.Edit(seeded, `{metadata: {uid: "1", resourceVersion: "1"}, data: {a: "0"}}`), "test")
		for desired, action := range map[*unstructured.Unstructured]reconcile.Action{absent: reconcile.Created, seeded: reconcile.Updated} {
			before := c.Get(desired)
			planned, err := throughAWrapper(c, s.Options(reconcile.Options{})).Plan(t.Context(), s.Mark(desired))
			require.NoError(t, err)
			assert.Equal(t, action, planned.Action)
			assert.Equal(t, before, c.Get(desired))
		}
	}
}

func TestPlanOnAWrappedRealClientAsksTheServer(t *testing.T) {
	c := e2e.OnReal(t)
	job := c.Manifest("Job", `{}`)
	c.Create(job, "someone")
	_, err := throughAWrapper(c, reconcile.Options{}).Plan(t.Context(), c.Edit(job, `container: {image: "task:2"}`))
	require.ErrorAs(t, err, new(*reconcile.ImmutableError))
}

func TestIntoRefusesAGoTypeOfAnotherKind(t *testing.T) {
	c := e2e.OnFake(t)
	widget := c.InstallKind(specWith(`budget: {type: integer}`), "v1")
	registered := c.Applier(reconcile.Options{Scheme: schemeWithScaler(t)})
	ofScaler := registered.Must(reconcile.Created, c.Manifest("Scaler", `spec: {budget: 3}`))
	var target scaler
	require.NoError(t, ofScaler.Into(&target))
	require.NoError(t, ofScaler.Into(&metav1.PartialObjectMetadata{}))
	require.ErrorContains(t, ofScaler.Into(&corev1.ConfigMap{}), "does not fit")

	ofWidget := registered.Must(reconcile.Created, c.WithSpec(widget, "one", `{budget: 4}`))
	require.ErrorContains(t, ofWidget.Into(&target), "does not fit")

	// No scheme knows the Go type here.
	a := c.Applier(reconcile.Options{})
	require.NoError(t, a.Must(reconcile.Created, c.Manifest("Scaler", `spec: {budget: 3, target: unknown}`)).Into(&target))
	require.ErrorContains(t, a.Must(reconcile.Created, c.Manifest("ConfigMap", `data: {a: "1"}`)).Into(&scaler{}), "does not fit")
	require.ErrorContains(t, a.Must(reconcile.Created, c.WithSpec(widget, "two", `{budget: 4}`)).Into(&target), "does not fit", "it states its kind")
	assert.EqualValues(t, 3, target.Spec.Budget, "an error leaves it as it was")
}

// BenchmarkIgnoredPaths shows that the cost grows with the sum of keys and paths, not with their product.
func BenchmarkIgnoredPaths(b *testing.B) {
	for _, keys := range []int{1000, 10000} {
		b.Run(fmt.Sprintf("keys=%d/paths=%d", keys, keys/10), func(b *testing.B) {
			desired := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "large"}, Data: map[string]string{}}
			var paths []string
			for i := range keys {
				if desired.Data[fmt.Sprint("key", i)] = "a"; i%10 == 0 {
					paths = append(paths, fmt.Sprint("data.key", i))
				}
			}
			// This fake's objects have no uid, so nothing is remembered between the calls.
			a := throughAWrapper(&e2e.Cluster{T: b, Client: dynamicfake.NewSimpleDynamicClient(scheme.Scheme)}, reconcile.Options{DisableSSA: true})
			a.Must(reconcile.Created, desired)
			b.ReportAllocs()
			for b.Loop() {
				a.Must(reconcile.Unchanged, desired, reconcile.WithIgnore(paths...))
			}
		})
	}
}
