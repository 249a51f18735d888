package reconcile_test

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

	"github.com/kconverge/kconverge/reconcile"
)

func TestAServerThatRefusesACreateWithAResourceVersion(t *testing.T) {
	c := onReal(t)
	for _, answer := range []*apierrors.StatusError{
		apierrors.NewInternalError(errors.New("resourceVersion should not be set on objects to be created")),
		apierrors.NewBadRequest("the resource version must be empty"),
		apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Forbidden(field.NewPath("Metadata", "ResourceVersion"), "not on a create")}),
		{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Message: "ResourceVersion is set"}},
	} {
		a := c.applier(reconcile.Options{})
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if mayCreate := r.Method == http.MethodPost || strings.HasPrefix(verbOf(r), "APPLY"); !mayCreate {
				return server.RoundTrip(r)
			}
			body, err := io.ReadAll(r.Body)
			require.NoError(t, err)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if sent := (&unstructured.Unstructured{Object: parse(t, string(body))}); sent.GetResourceVersion() != "" && c.get(sent) == nil {
				return refusal(r, answer), nil
			}
			return server.RoundTrip(r)
		}
		for _, requests := range [][]string{{"GET", "APPLY", "POST"}, {"GET", "POST"}} {
			desired := c.manifest("ConfigMap", `data: {a: "1", dropped: "1"}`)
			a.requests()
			a.must(reconcile.Created, desired)
			assert.Equal(t, requests, a.requests())
			c.applier(reconcile.Options{}).must(reconcile.Unchanged, desired)
			a.must(reconcile.Updated, c.edit(desired, `data: {a: "1"}`))
			c.wants(desired, `data: {a: "1", dropped: null}`)
		}
	}
}

// wrappedDynamic hides the type of a client, as one that counts or traces requests does.
type wrappedDynamic struct{ dynamic.Interface }

func (c *cluster) throughAWrapper(opts reconcile.Options) *applier {
	opts.FieldManager = manager
	library, err := reconcile.New(wrappedDynamic{c.client}, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), opts)
	require.NoError(c.t, err)
	return &applier{Applier: library, t: c.t}
}

func TestPlanOnAWrappedDynamicFakeStoresNothing(t *testing.T) {
	c := onFake(t)
	c.client = dynamicfake.NewSimpleDynamicClient(scheme.Scheme)
	for _, s := range strategies {
		absent, seeded := c.manifest("ConfigMap", `data: {a: "1"}`), c.manifest("ConfigMap", `data: {a: "1"}`)
		c.create(c.edit(seeded, `{metadata: {uid: "1", resourceVersion: "1"}, data: {a: "0"}}`), "test")
		for desired, action := range map[*unstructured.Unstructured]reconcile.Action{absent: reconcile.Created, seeded: reconcile.Updated} {
			before := c.get(desired)
			planned, err := c.throughAWrapper(s.options(reconcile.Options{})).Plan(t.Context(), s.mark(desired))
			require.NoError(t, err)
			assert.Equal(t, action, planned.Action)
			assert.Equal(t, before, c.get(desired))
		}
	}
}

func TestPlanOnAWrappedRealClientAsksTheServer(t *testing.T) {
	c := onReal(t)
	job := c.manifest("Job", `{}`)
	c.create(job, "someone")
	_, err := c.throughAWrapper(reconcile.Options{}).Plan(t.Context(), c.edit(job, `container: {image: "task:2"}`))
	require.ErrorAs(t, err, new(*reconcile.ImmutableError))
}

func TestIntoRefusesAGoTypeOfAnotherKind(t *testing.T) {
	c := onFake(t)
	widget := c.installKind(specWith(`budget: {type: integer}`), "v1")
	registered := c.applier(reconcile.Options{Scheme: schemeWithScaler(t)})
	ofScaler := registered.must(reconcile.Created, c.manifest("Scaler", `spec: {budget: 3}`))
	var target scaler
	require.NoError(t, ofScaler.Into(&target))
	require.NoError(t, ofScaler.Into(&metav1.PartialObjectMetadata{}))
	require.ErrorContains(t, ofScaler.Into(&corev1.ConfigMap{}), "does not fit")

	ofWidget := registered.must(reconcile.Created, c.withSpec(widget, "one", `{budget: 4}`))
	require.ErrorContains(t, ofWidget.Into(&target), "does not fit")

	// No scheme knows the Go type here.
	a := c.applier(reconcile.Options{})
	require.NoError(t, a.must(reconcile.Created, c.manifest("Scaler", `spec: {budget: 3, target: unknown}`)).Into(&target))
	require.ErrorContains(t, a.must(reconcile.Created, c.manifest("ConfigMap", `data: {a: "1"}`)).Into(&scaler{}), "does not fit")
	require.ErrorContains(t, a.must(reconcile.Created, c.withSpec(widget, "two", `{budget: 4}`)).Into(&target), "does not fit", "it states its kind")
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
			a := (&cluster{t: b, client: dynamicfake.NewSimpleDynamicClient(scheme.Scheme)}).throughAWrapper(reconcile.Options{DisableSSA: true})
			a.must(reconcile.Created, desired)
			b.ReportAllocs()
			for b.Loop() {
				a.must(reconcile.Unchanged, desired, reconcile.WithIgnore(paths...))
			}
		})
	}
}
