package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
	"github.com/kconverge/kconverge/internal/testenv"
)

// The tests of this package are stories: named managers take turns to write one object. They need no
// server, since they run on the fake. Where a real server is installed they run on that too.

func TestMain(m *testing.M) { testenv.Main(m) }

type object = map[string]any

// us is the manager that most stories are told for.
const us = "us"

var (
	everyStrategy = []engine.Strategy{engine.SSA, engine.Merge, engine.Replace}
	ssaAndMerge   = []engine.Strategy{engine.SSA, engine.Merge}
	onlySSA       = []engine.Strategy{engine.SSA}
	onlyMerge     = []engine.Strategy{engine.Merge}
	onlyReplace   = []engine.Strategy{engine.Replace}

	strategyNames = map[engine.Strategy]string{engine.SSA: "ssa", engine.Merge: "merge", engine.Replace: "replace"}
	lastName      atomic.Int64
)

// story is one object on one server.
type story struct {
	t        testing.TB
	client   dynamic.Interface
	strategy engine.Strategy
	// start is what every manifest of the story is laid over.
	start object
	// customType is nil for a built-in kind.
	customType *shape.Type
}

// tell runs a story about an object of the kind, under each of the strategies.
func tell(t *testing.T, kind string, strategies []engine.Strategy, steps func(s *story)) {
	servers := map[string]func(*testing.T) *rest.Config{
		"fake": func(t *testing.T) *rest.Config { return fake.New(t, fake.Options{}).Config() },
		"real": func(t *testing.T) *rest.Config { return testenv.Real(t) },
	}
	for server, connect := range servers {
		for _, strategy := range strategies {
			t.Run(server+"/"+strategyNames[strategy], func(t *testing.T) { steps(begin(t, connect(t), kind, strategy)) })
		}
	}
}

var (
	clusterScoped = map[string]bool{"Namespace": true, "Node": true, "ClusterRole": true, "ValidatingWebhookConfiguration": true}
	definitions   = map[string]string{"Widget": "testdata/widgets.yaml", "Scaler": "../../testdata/scenarios/crds.yaml"}
)

func begin(t testing.TB, cfg *rest.Config, kind string, strategy engine.Strategy) *story {
	cfg.WarningHandler, cfg.QPS = rest.NoWarnings{}, -1
	s := &story{t: t, client: dynamic.NewForConfigOrDie(cfg), strategy: strategy}
	s.start = jsonval.Map(readYAML(t, "../../testdata/scenarios/objects.yaml"), kind)
	if s.start == nil {
		s.start = jsonval.Map(readYAML(t, "../../testdata/scenarios/more-objects.yaml"), kind)
	}
	if file, isCustom := definitions[kind]; isCustom {
		s.install(readYAML(t, file))
	}
	require.NotNil(t, s.start, "there is no starting object for %s", kind)
	s.start = jsonval.With(s.start, fmt.Sprint("object-", lastName.Add(1)), "metadata", "name")
	if !clusterScoped[kind] {
		s.start = jsonval.With(s.start, testenv.Namespace(t, cfg), "metadata", "namespace")
	}
	return s
}

// install creates a CRD, and makes the story about its kind.
func (s *story) install(crd object) {
	if _, err := s.endpoint(crd).Create(s.t.Context(), wrap(crd), metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		require.NoError(s.t, err)
	}
	gvk := schema.GroupVersionKind{Group: jsonval.String(crd, "spec", "group"), Version: "v1", Kind: jsonval.String(crd, "spec", "names", "kind")}
	s.start, s.customType = object{"apiVersion": gvk.GroupVersion().String(), "kind": gvk.Kind}, typeOfCRD(s.t, crd, gvk)
	require.Eventually(s.t, func() bool {
		_, err := s.endpoint(s.start).List(s.t.Context(), metav1.ListOptions{Limit: 1})
		return err == nil
	}, time.Minute, 20*time.Millisecond)
}

func typeOfCRD(t testing.TB, crd object, gvk schema.GroupVersionKind) *shape.Type {
	version := jsonval.Get(crd, "spec", "versions").([]any)[0].(object)
	definition := jsonval.With(jsonval.Map(version, "schema", "openAPIV3Schema"), []any{gvk}, "x-kubernetes-group-version-kind")
	document, err := json.Marshal(object{"definitions": object{gvk.Kind: definition}})
	require.NoError(t, err)
	byKind, err := shape.FromOpenAPI(document, gvk.GroupVersion())
	require.NoError(t, err)
	return byKind[gvk.Kind]
}

func wrap(obj object) *unstructured.Unstructured { return &unstructured.Unstructured{Object: obj} }

// parsedFiles saves parsing the same files for every story. No test of this package runs in parallel.
var parsedFiles = map[string]object{}

func readYAML(t testing.TB, file string) object {
	if parsedFiles[file] == nil {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		parsedFiles[file] = parse(t, string(text))
	}
	return jsonval.Copy(parsedFiles[file])
}

func parse(t testing.TB, text string) (obj object) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return obj
}

func (s *story) endpoint(obj object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(wrap(obj).GroupVersionKind())
	return s.client.Resource(resource).Namespace(wrap(obj).GetNamespace())
}

func (s *story) name() string { return wrap(s.start).GetName() }

// manifest lays YAML over the starting object. `pod` is short for spec.template.spec, and `container`
// is laid over its first container. NAME stands for the object's name.
func (s *story) manifest(text string) object {
	top := parse(s.t, strings.ReplaceAll(text, "NAME", s.name()))
	out := jsonval.Copy(overlay(s.start, jsonval.Without(top, "pod", "container")))
	if pod := jsonval.Map(top, "pod"); pod != nil {
		out = overlay(out, jsonval.With(nil, pod, "spec", "template", "spec"))
	}
	if container := jsonval.Map(top, "container"); container != nil {
		containers := jsonval.Get(out, "spec", "template", "spec", "containers").([]any)
		containers[0] = overlay(containers[0].(object), container)
	}
	return out
}

// fragment is a manifest with nothing of the starting object but its identity.
func (s *story) fragment(text string) object {
	return overlay(jsonval.Without(s.start, "spec"), parse(s.t, strings.ReplaceAll(text, "NAME", s.name())))
}

func overlay(base, top object) object {
	out := jsonval.Without(base)
	for key, v := range top {
		below, isMap := out[key].(object)
		if above, alsoMap := v.(object); isMap && alsoMap {
			v = overlay(below, above)
		}
		out[key] = v
	}
	return out
}

// liveAs returns the live object in the API version of obj, or nil.
func (s *story) liveAs(obj object) object {
	s.t.Helper()
	live, err := s.endpoint(obj).Get(s.t.Context(), s.name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s.t, err)
	return live.Object
}

func (s *story) live() object { return s.liveAs(s.start) }

// create, apply and patch are plain requests by someone who does not use the engine.

func (s *story) create(by, text string) {
	s.t.Helper()
	obj := s.manifest(text)
	_, err := s.endpoint(obj).Create(s.t.Context(), wrap(obj), metav1.CreateOptions{FieldManager: by})
	require.NoError(s.t, err)
}

func (s *story) apply(by, text string, subresource ...string) {
	s.t.Helper()
	obj := s.fragment(text)
	_, err := s.endpoint(obj).Apply(s.t.Context(), s.name(), wrap(obj), metav1.ApplyOptions{FieldManager: by, Force: true}, subresource...)
	require.NoError(s.t, err)
}

// patch sends a merge patch, or a JSON patch if the text is a list.
func (s *story) patch(by, text string, subresource ...string) {
	s.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(strings.NewReplacer("NAME", s.name(), "\t", " ").Replace(text)))
	require.NoError(s.t, err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	_, err = s.endpoint(s.start).Patch(s.t.Context(), s.name(), kind, body, metav1.PatchOptions{FieldManager: by}, subresource...)
	require.NoError(s.t, err)
}

// forgetManagers leaves the object as a server without server-side apply would have it.
func (s *story) forgetManagers() {
	s.patch("cleaner", `{metadata: {managedFields: [{}]}}`)
	require.Empty(s.t, fields.Raw(s.live()))
}

// want checks the live object: maps match as subsets, lists item by item, and null means absent.
func (s *story) want(text string) {
	s.t.Helper()
	want := parse(s.t, strings.ReplaceAll(text, "NAME", s.name()))
	if container := want["container"]; container != nil {
		want = jsonval.With(jsonval.Without(want, "container"), []any{container}, "pod", "containers")
	}
	if pod := want["pod"]; pod != nil {
		want = jsonval.With(jsonval.Without(want, "pod"), pod, "spec", "template", "spec")
	}
	require.Equal(s.t, want, cutTo(want, s.live()))
}

// cutTo returns a value with only the keys that a pattern has, and with null for those that it lacks.
func cutTo(pattern, value any) any {
	if wanted, isMap := pattern.(object); isMap {
		values, _ := value.(object)
		cut := object{}
		for key := range wanted {
			cut[key] = cutTo(wanted[key], values[key])
		}
		return cut
	}
	wanted, _ := pattern.([]any)
	items, isList := value.([]any)
	if !isList {
		return value
	}
	cut := slices.Clone(items)
	for i := range min(len(wanted), len(cut)) {
		cut[i] = cutTo(wanted[i], cut[i])
	}
	return cut
}

// managers lists who owns a path of the live object.
func (s *story) managers(path string) []string {
	names, err := engine.Managers(s.typeOf(s.start), s.live(), objpath.MustParse(path))
	require.NoError(s.t, err)
	return names
}

func (s *story) typeOf(obj object) *shape.Type {
	return cmp.Or(s.customType, shape.BuiltIn(wrap(obj).GroupVersionKind()))
}

// disown removes a manager's entries. Its fields are then nobody's, like those that admission adds.
func (s *story) disown(manager string) {
	for i, entry := range slices.Backward(fields.Raw(s.live())) {
		if entry.(object)["manager"] == manager {
			s.patch("cleaner", fmt.Sprintf(`[{op: remove, path: /metadata/managedFields/%d}]`, i))
		}
	}
}

// valueAt returns one live value as text.
func (s *story) valueAt(path string) string {
	values := objpath.MustParse(path).Get(s.live())
	require.Len(s.t, values, 1)
	return fmt.Sprint(values[0])
}
