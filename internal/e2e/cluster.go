// Package e2e is the harness of the end-to-end tests, which are in the packages below it. They call the
// library as a controller does, on a real API server and on the fake.
package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	internalcluster "github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

const (
	// Manager is the library's field manager.
	Manager = "under-test"
	// Patience is how long a test waits for a server or its controllers.
	Patience = time.Minute
	// Tick is the time between two looks while it waits.
	Tick = 20 * time.Millisecond
)

// Object is a JSON object.
type Object = map[string]any

// Tester is what testing.T and rapid.T share.
type Tester interface {
	require.TestingT
	Helper()
	Context() context.Context
	Cleanup(func())
}

// Cluster is a namespace on a server, with a client that plays everyone but the library.
type Cluster struct {
	T         Tester
	Config    *rest.Config
	Client    dynamic.Interface
	Resources *internalcluster.Resources
	Namespace string
	// NewApplier is NewForConfig, unless a test goes through another client.
	NewApplier func(*rest.Config, reconcile.Options) (*reconcile.Applier, error)
}

// Connect makes a namespace on a server, and installs the scenarios' CRD there.
func Connect(t *testing.T, cfg *rest.Config) *Cluster {
	t.Helper()
	cfg.WarningHandler = rest.NoWarnings{}
	c := &Cluster{
		T: t, Config: cfg, Client: dynamic.NewForConfigOrDie(cfg), Namespace: testenv.Namespace(t, cfg),
		Resources: internalcluster.ResourcesFromDiscovery(discovery.NewDiscoveryClientForConfigOrDie(cfg).RESTClient()),
	}
	c.Install(Parse(t, ReadScenarioFile(t, "crds.yaml")))
	return c
}

// Endpoint returns the client of an object's resource and namespace.
func (c *Cluster) Endpoint(u *unstructured.Unstructured) dynamic.ResourceInterface {
	c.T.Helper()
	r, err := c.Resources.Get(c.T.Context(), u.GroupVersionKind())
	require.NoError(c.T, err)
	return c.Client.Resource(r.GroupVersionResource).Namespace(u.GetNamespace())
}

// Install creates a CRD unless it exists, and waits until its kind is served.
func (c *Cluster) Install(crd Object) {
	c.T.Helper()
	u := &unstructured.Unstructured{Object: crd}
	if _, err := c.Endpoint(u).Create(c.T.Context(), u, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		require.NoError(c.T, err)
	}
	sample := &unstructured.Unstructured{}
	sample.SetKind(jsonval.String(crd, "spec", "names", "kind"))
	sample.SetAPIVersion(jsonval.String(crd, "spec", "group") + "/" + jsonval.Get(crd, "spec", "versions").([]any)[0].(Object)["name"].(string))
	require.Eventually(c.T, func() bool {
		r, err := c.Resources.Get(c.T.Context(), sample.GroupVersionKind())
		if !meta.IsNoMatchError(err) {
			_, err = c.Client.Resource(r.GroupVersionResource).List(c.T.Context(), metav1.ListOptions{Limit: 1})
		}
		return err == nil
	}, Patience, Tick)
}

// Get returns the live object, or nil.
func (c *Cluster) Get(u *unstructured.Unstructured) *unstructured.Unstructured {
	c.T.Helper()
	live, err := c.Endpoint(u).Get(c.T.Context(), u.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(c.T, err)
	return live
}

// Create creates an object as the field manager by.
func (c *Cluster) Create(u *unstructured.Unstructured, by string) *unstructured.Unstructured {
	c.T.Helper()
	live, err := c.Endpoint(u).Create(c.T.Context(), u, metav1.CreateOptions{FieldManager: by})
	require.NoError(c.T, err)
	return live
}

// Patch sends YAML as a merge patch, or as a JSON patch if it is a list.
func (c *Cluster) Patch(u *unstructured.Unstructured, by, text string, subresource ...string) *unstructured.Unstructured {
	c.T.Helper()
	body, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(c.T, err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	live, err := c.Endpoint(u).Patch(c.T.Context(), u.GetName(), kind, body, metav1.PatchOptions{FieldManager: by}, subresource...)
	require.NoError(c.T, err)
	return live
}

// Delete deletes an object in the background.
func (c *Cluster) Delete(u *unstructured.Unstructured) {
	c.T.Helper()
	background := metav1.DeletePropagationBackground
	require.NoError(c.T, c.Endpoint(u).Delete(c.T.Context(), u.GetName(), metav1.DeleteOptions{PropagationPolicy: &background}))
}

// Wants checks the live object: maps match as subsets, lists item by item, and null means absent.
func (c *Cluster) Wants(u *unstructured.Unstructured, text string) {
	c.T.Helper()
	live := c.Get(u)
	require.NotNil(c.T, live)
	RequireSubset(c.T, Parse(c.T, text), live.Object, "")
}

// RequireSubset compares two values as Wants does. The path is for its messages.
func RequireSubset(t Tester, want, got any, path string) {
	t.Helper()
	switch want := want.(type) {
	case Object:
		fields, _ := got.(Object)
		require.True(t, fields != nil || len(want) > 0, "%s is absent", path)
		for key, v := range want {
			RequireSubset(t, v, fields[key], path+"."+key)
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i, v := range want {
			RequireSubset(t, v, got.([]any)[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// TryCreate returns a function that tries to create an object in a dry run.
func (c *Cluster) TryCreate(u *unstructured.Unstructured) func() error {
	return func() error {
		_, err := c.Endpoint(u).Create(c.T.Context(), u, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
}

// StoredValues lists what recreates have stored in a namespace.
func (c *Cluster) StoredValues(namespace string) (found []unstructured.Unstructured) {
	c.T.Helper()
	for _, resource := range []string{"secrets", "configmaps"} {
		list, err := c.Client.Resource(schema.GroupVersionResource{Version: "v1", Resource: resource}).Namespace(namespace).List(c.T.Context(), metav1.ListOptions{})
		require.NoError(c.T, err)
		for _, item := range list.Items {
			if strings.HasPrefix(item.GetName(), "kconverge-recreate-") {
				found = append(found, item)
			}
		}
	}
	return found
}

// RequireNoTrace checks that a recreate has left nothing behind.
func (c *Cluster) RequireNoTrace(u *unstructured.Unstructured) {
	c.T.Helper()
	require.Empty(c.T, c.StoredValues(c.Namespace))
	if live := c.Get(u); live != nil {
		require.NotContains(c.T, fmt.Sprint(live.Object["metadata"]), "kconverge/recreating")
	}
}
