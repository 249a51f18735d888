package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// TestCorpus installs real projects' manifests, release after release, and compares every reply.
func TestCorpus(t *testing.T) {
	testsize.SkipUnderRace(t)
	t.Parallel()
	paths := testfiles.Corpus(t)
	theirs := newSide(t, testenv.Start(t).Config(), "")
	ours := fakeSide(t, fake.Options{}, "")
	compared := 0
	for _, path := range paths {
		for _, obj := range manifests(t, path) {
			for _, st := range install(t, ours.cfg, obj) {
				got := ours.run(st)
				// An upgrade may meet an immutable field. The real server judges that below.
				require.True(t, got.Code < 300 || got.Code == 422, "%s: %s: %v", path, st.Do, got.Body)
				if diff := difference(corpusText(st, theirs.runOnceServed(st)), corpusText(st, got)); diff != "" {
					t.Errorf("%s: %s (-real +fake):\n%s", path, st.Do, diff)
				}
				compared++
			}
		}
	}
	t.Logf("compared %d replies", compared)
}

// runOnceServed repeats a step that gets a 404, since a real server takes a moment to serve a new kind.
func (s *side) runOnceServed(st step) reply {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if r := s.run(st); r.Code != 404 || time.Now().After(deadline) {
			return r
		}
	}
}

// corpusText leaves out warnings, of which the fake sends fewer, and takes each reply on its own.
func corpusText(st step, r reply) string {
	r.Warnings = nil
	return symbols{}.text(st, r)
}

// manifests returns a file's objects, with namespaces and CRDs first.
func manifests(t *testing.T, path string) (objects []*unstructured.Unstructured) {
	for _, document := range documents(t, path) {
		obj := &unstructured.Unstructured{}
		require.NoError(t, obj.UnmarshalJSON(document), path)
		if !obj.IsList() {
			objects = append(objects, obj)
			continue
		}
		list, err := obj.ToList()
		require.NoError(t, err)
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	rank := func(obj *unstructured.Unstructured) int {
		return slices.Index([]string{"CustomResourceDefinition", "Namespace"}, obj.GetKind())
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank(b) - rank(a) })
	return objects
}

// install returns the steps that apply obj, or none if the corpus lacks its CRD.
func install(t *testing.T, cfg *rest.Config, obj *unstructured.Unstructured) (steps []step) {
	groups, err := restmapper.GetAPIGroupResources(discovery.NewDiscoveryClientForConfigOrDie(cfg))
	require.NoError(t, err)
	gvk := obj.GroupVersionKind()
	mapping, err := restmapper.NewDiscoveryRESTMapper(groups).RESTMapping(gvk.GroupKind(), gvk.Version)
	if meta.IsNoMatchError(err) && !strings.HasSuffix(gvk.Group, "k8s.io") && strings.Contains(gvk.Group, ".") {
		return nil
	}
	require.NoError(t, err)
	location := strings.Replace("/apis/"+obj.GetAPIVersion(), "/apis/v1", "/api/v1", 1)
	if mapping.Scope == meta.RESTScopeNamespace {
		if obj.GetNamespace() == "" {
			obj.SetNamespace("default")
		}
		location += "/namespaces/" + obj.GetNamespace()
		steps = append(steps, step{Do: "apply /api/v1/namespaces/" + obj.GetNamespace(), By: "test", Only: []string{"spec"},
			Body: object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": obj.GetNamespace()}}})
	}
	data, err := obj.MarshalJSON()
	require.NoError(t, err)
	st := step{Do: "apply " + location + "/" + mapping.Resource.Resource + "/" + obj.GetName() + " force=true", Raw: string(data)}
	if gvk.Kind == "CustomResourceDefinition" || gvk.Kind == "APIService" {
		// The server's own controllers write their status.
		st.Only = []string{"spec", "metadata.generation"}
	}
	return append(steps, st)
}
