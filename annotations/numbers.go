package annotations

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// withNumbersRead returns the desired object as expressions should see it. A json.Number in a string
// field is stored as a string, so `desired.data.port == self.data.port` must compare two strings.
// This package does no I/O, so of a custom resource it knows only the metadata.
func withNumbersRead(desired map[string]any) map[string]any {
	if !jsonval.HasJSONNumber(desired) {
		return desired
	}
	t := shape.BuiltIn((&unstructured.Unstructured{Object: desired}).GroupVersionKind())
	if t == nil {
		t = shape.Schemaless()
	}
	return t.ReadNumbers(desired)
}
