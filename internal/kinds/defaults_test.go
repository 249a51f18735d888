package kinds_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEveryDefaultIsTheServers(t *testing.T) {
	cfg := testenv.Real(t)
	text, err := os.ReadFile("testdata/bare.yaml")
	require.NoError(t, err)
	known, checked := kinds.DefaultedFields(), map[string]bool{}

	var compare func(sent, stored *shape.Node)
	compare = func(sent, stored *shape.Node) {
		sentFields, _ := sent.Value.(map[string]any)
		for _, field := range known[sent.Type.Name] {
			if want := kinds.DefaultOnReplace(sent.Type.Name, field, sentFields); want != nil && sentFields[field] == nil {
				name := sent.Type.Name + "." + field
				checked[name] = true
				assert.Equal(t, want, stored.Value.(map[string]any)[field], "%s of %v", name, sentFields)
			}
		}
		sents, _ := sent.Open()
		storeds, _ := stored.Open()
		for i := range sents.Children {
			if child := storeds.Child(sents.Children[i].ID); child != nil {
				compare(&sents.Children[i], child)
			}
		}
	}
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		sent := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(document), sent))
		kind := typeOf(t, cfg, sent)
		compare(shape.Root(kind, sent.Object), shape.Root(kind, dryRunCreate(t, cfg, sent.DeepCopy())))
	}
	for goType, fields := range known {
		for _, field := range fields {
			assert.True(t, checked[goType+"."+field], "no object leaves out %s.%s", goType, field)
		}
	}
}

func typeOf(t *testing.T, cfg *rest.Config, obj *unstructured.Unstructured) *shape.Type {
	gvk := obj.GroupVersionKind()
	if builtIn := shape.BuiltIn(gvk); builtIn != nil {
		return builtIn
	}
	document, err := discovery.NewDiscoveryClientForConfigOrDie(cfg).RESTClient().Get().AbsPath("/openapi/v3/apis", obj.GetAPIVersion()).DoRaw(t.Context())
	require.NoError(t, err)
	byKind, err := shape.FromOpenAPI(document, gvk.GroupVersion())
	require.NoError(t, err)
	return byKind[gvk.Kind]
}

func dryRunCreate(t *testing.T, cfg *rest.Config, obj *unstructured.Unstructured) map[string]any {
	obj.SetName(cmp.Or(obj.GetName(), "bare"))
	if isClusterScoped := strings.HasSuffix(obj.GetKind(), "WebhookConfiguration") || obj.GetKind() == kinds.CRD.Kind; !isClusterScoped {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	stored, err := dynamic.NewForConfigOrDie(cfg).Resource(resource).Namespace(obj.GetNamespace()).
		Create(t.Context(), obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(t, err)
	return stored.Object
}
