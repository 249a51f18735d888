package scenarios

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

func lazyMapper(c *e2e.Cluster) meta.RESTMapper {
	httpClient, err := rest.HTTPClientFor(c.Config)
	require.NoError(c.T, err)
	mapper, err := apiutil.NewDynamicRESTMapper(c.Config, httpClient)
	require.NoError(c.T, err)
	return mapper
}

func TestScenariosThroughARealClient(t *testing.T) {
	c := e2e.OnReal(t)
	mapper, openAPI := lazyMapper(c), discovery.NewDiscoveryClientForConfigOrDie(c.Config).OpenAPIV3()
	c.NewApplier = func(cfg *rest.Config, opts reconcile.Options) (*reconcile.Applier, error) {
		crClient, err := client.New(cfg, client.Options{Mapper: mapper})
		if err != nil {
			return nil, err
		}
		opts.OpenAPI = openAPI
		return ctrlruntime.ForClient(crClient, opts)
	}
	tellAll(t, c, readScenarios(t))
}

// beyondTheFakeClient names the scenarios that need what controller-runtime's fake lacks.
var beyondTheFakeClient = map[string][]string{
	"defaults, and the other fields that a server sets": {
		"a-bound-claim-keeps-its-volume",
		"one-port-number-for-two-protocols",
		"zero-is-not-unset",
		"a-load-balancer-becomes-internal",
		"a-service-becomes-an-external-name-and-back",
		"a-stateful-set-stops-rolling",
		"every-handler-and-source-changes-in-one-rollout",
		"rolling-update-overrules-a-type-that-the-manifest-lacks",
		"the-deprecated-alias-alone-changes-the-account",
		"rules-without-aggregation-are-ours",
		"a-field-dropped-inside-an-atomic-list-returns-to-its-default",
		"egress-rules-added-later-are-enforced",
	},
	"managedFields": {
		"a-plan-names-who-paused-the-scaler",
		"a-plan-shows-what-a-replace-would-remove",
		"a-renumbered-port-goes-back",
		"yielding-the-rival-withholds-ours",
		"yielding-the-type-withholds-what-goes-with-ours",
		"adoption-leaves-a-binding",
		"adoption-leaves-allocations",
		"our-own-earlier-updates-can-be-adopted",
		"a-field-goes-once-the-other-holder-lets-go",
		"a-field-that-another-holds-too-outlives-ours",
		"an-item-that-another-edited-is-a-conflict-to-drop",
		"adopting-from-another-tool-prunes-its-leftovers",
		"conflicts-can-fail",
		"a-dropped-field-that-stays-is-reported",
	},
	"validation": {
		"a-headless-service-gets-an-address-by-a-recreate",
		"a-claim-is-never-recreated",
		"a-clash-with-an-ignored-value-deletes-nothing",
		"an-immutable-change-is-refused-until-recreate-is-asked",
		"an-invalid-manifest-deletes-nothing",
		"recreate-knows-a-custom-immutable-field",
		"a-headless-service-does-not-silently-stay-headless",
		"a-recreate-never-takes-a-stateful-sets-volumes",
		"words-in-a-manifest-do-not-change-how-a-refusal-is-read",
	},
	"the schemas of custom resources": {
		"keyed-lists-of-custom-resources-merge",
		"a-null-that-another-filled-is-restored",
	},
	"conversion between API versions": {
		"a-v1-autoscaler-with-behaviour-in-an-annotation-settles",
		"an-autoscaler-rolls-back-from-v2-to-v1",
	},
}

func TestScenariosOnControllerRuntimesFake(t *testing.T) {
	t.Parallel()
	// Our own fake only tells the test's other writers what the resources are.
	c := e2e.OnFake(t)
	// The fake adds custom kinds to its scheme.
	scheme := runtime.NewScheme()
	require.NoError(t, clientgoscheme.AddToScheme(scheme))
	crClient := crfake.NewClientBuilder().WithScheme(scheme).Build()
	c.Client = otherWriters{client: crClient, mapper: lazyMapper(c)}
	c.NewApplier = func(_ *rest.Config, opts reconcile.Options) (*reconcile.Applier, error) {
		return ctrlruntime.ForClient(crClient, opts)
	}

	var possible []scenario
	for _, s := range readScenarios(t) {
		// There every write is a merge or a full update.
		s.Under = slices.DeleteFunc(slices.Clone(s.Under), func(under e2e.Strategy) bool { return under == "ssa" })
		isPossible := !slices.ContainsFunc(s.Steps, func(st step) bool { return st.Under == "ssa" || st.Subresource == "scale" })
		for _, names := range beyondTheFakeClient {
			isPossible = isPossible && !slices.Contains(names, s.Name)
		}
		if isPossible {
			possible = append(possible, s)
		}
	}
	tellAll(t, c, possible)
}

// otherWriters is as much of a dynamic client as a scenario's steps use, on controller-runtime's client.
type otherWriters struct {
	dynamic.NamespaceableResourceInterface
	client    client.Client
	mapper    meta.RESTMapper
	resource  schema.GroupVersionResource
	namespace string
}

func (w otherWriters) Resource(resource schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	w.resource = resource
	return w
}

func (w otherWriters) Namespace(namespace string) dynamic.ResourceInterface {
	w.namespace = namespace
	return w
}

func (w otherWriters) do(name string, request func(*unstructured.Unstructured) error) (*unstructured.Unstructured, error) {
	kind, err := w.mapper.KindFor(w.resource)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(w.namespace)
	obj.SetName(name)
	return obj, request(obj)
}

func (w otherWriters) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	return w.do(name, func(obj *unstructured.Unstructured) error {
		return w.client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
	})
}

func (w otherWriters) Create(ctx context.Context, obj *unstructured.Unstructured, _ metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	return obj, w.client.Create(ctx, obj)
}

func (w otherWriters) Delete(ctx context.Context, name string, _ metav1.DeleteOptions, _ ...string) error {
	_, err := w.do(name, func(obj *unstructured.Unstructured) error { return w.client.Delete(ctx, obj) })
	return err
}

func (w otherWriters) Apply(ctx context.Context, _ string, obj *unstructured.Unstructured, opts metav1.ApplyOptions, _ ...string) (*unstructured.Unstructured, error) {
	return obj, w.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(opts.FieldManager), client.ForceOwnership)
}

func (w otherWriters) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, _ metav1.PatchOptions, subresource ...string) (*unstructured.Unstructured, error) {
	return w.do(name, func(obj *unstructured.Unstructured) error {
		if len(subresource) > 0 {
			return w.client.SubResource(strings.Join(subresource, "/")).Patch(ctx, obj, client.RawPatch(kind, patch))
		}
		return w.client.Patch(ctx, obj, client.RawPatch(kind, patch))
	})
}
