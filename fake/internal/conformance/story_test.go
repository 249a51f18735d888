package conformance

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"
)

type object = map[string]any

type story struct {
	Name        string `json:"name"`
	CRD         object `json:"crd"`
	Controllers bool   `json:"controllers"`
	Envtest     bool   `json:"envtest"`
	Webhooks    bool   `json:"webhooks"`
	Steps       []step `json:"steps"`
}

type step struct {
	Do         string   `json:"do"`
	Body       any      `json:"body"`
	Raw        string   `json:"raw"`
	By         string   `json:"by"`
	User       string   `json:"user"`
	Account    string   `json:"account"`
	Accept     string   `json:"accept"`
	Code       int      `json:"code"`
	As         string   `json:"as"`
	Loose      bool     `json:"loose"`
	Only       []string `json:"only"`
	Eventually bool     `json:"eventually"`
	Pause      bool     `json:"pause"`

	// callsWebhooks is true in a story that has them.
	callsWebhooks bool
}

// pause waits for a new second, if the step asks for that.
func (st step) pause() {
	if st.Pause {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1050 * time.Millisecond)))
	}
}

func documents(t *testing.T, path string) (found [][]byte) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); ; {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return found
		}
		require.NoError(t, err, path)
		if len(document.Raw) > 0 {
			found = append(found, document.Raw)
		}
	}
}

// readAll decodes each YAML document in a directory of testdata, and hands it over with its file's name.
func readAll[T any](t *testing.T, directory string, use func(file string, value T)) {
	paths, err := filepath.Glob(filepath.Join("testdata", directory, "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		for _, document := range documents(t, path) {
			var value T
			unknown, err := kjson.UnmarshalStrict(document, &value)
			require.NoError(t, errors.Join(append(unknown, err)...), path)
			use(strings.TrimSuffix(filepath.Base(path), ".yaml"), value)
		}
	}
}

func stories(t *testing.T) (all []story) {
	readAll(t, "stories", func(file string, s story) {
		s.Name = file + "/" + s.Name
		all = append(all, s)
	})
	return all
}

// steps puts the story's set-up before its own steps.
func (s story) steps() []step {
	steps := []step{{Do: "create namespaces/$ns"}}
	if s.CRD != nil {
		steps = append(steps,
			step{Do: "create customresourcedefinitions/widgets.$ns.example", Body: s.CRD, Only: []string{"spec.names", "spec.versions", "spec.conversion.strategy"}},
			step{Do: "get /apis/$ns.example/v1", Eventually: true, Only: []string{"groupVersion"}})
	}
	for _, st := range s.Steps {
		st.callsWebhooks = s.Webhooks
		steps = append(steps, st)
	}
	return steps
}

// overlay merges maps. Lists and nulls stand as written.
func overlay(base, top any) any {
	under, ok := base.(object)
	over, both := top.(object)
	if !ok || !both {
		return top
	}
	merged := maps.Clone(under)
	for key, value := range over {
		merged[key] = overlay(under[key], value)
	}
	return merged
}

// compose lays a step's body over base, and spells out its `pod` and `container`.
func compose(base object, body any) object {
	if body == nil {
		return base
	}
	result := overlay(base, body).(object)
	pod, container := result["pod"], result["container"]
	delete(result, "pod")
	delete(result, "container")
	if pod != nil {
		result = overlay(result, object{"spec": object{"template": object{"spec": pod}}}).(object)
	}
	if container != nil {
		result = runtime.DeepCopyJSON(result)
		containers := at(result, "spec.template.spec.containers").([]any)
		containers[0] = overlay(containers[0], container)
	}
	return result
}

func at(value any, path string) any {
	for name := range strings.SplitSeq(path, ".") {
		fields, _ := value.(object)
		value = fields[name]
	}
	return value
}
