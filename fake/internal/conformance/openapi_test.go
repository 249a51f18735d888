package conformance

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestOpenAPIOfBuiltInKinds(t *testing.T) {
	ours, theirs := fakeSide(t, fake.Options{}, ""), newSide(t, testenv.Real(t), "")
	groups := at(ours.send(step{Do: "get /openapi/v3"}).Body, "paths").(object)
	// The fake describes an APIService in one model of its own.
	delete(groups, "apis/apiregistration.k8s.io/v1")
	require.Contains(t, groups, "apis/apps/v1")
	compared := map[string]bool{}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		get := step{Do: "get /openapi/v3/" + group}
		got, want := ours.send(get).Body, theirs.send(get).Body
		for path, item := range at(got, "paths").(object) {
			for method, operation := range item.(object) {
				const kind = "x-kubernetes-group-version-kind"
				assert.Equal(t, at(at(want, "paths").(object)[path], method+"."+kind), at(operation, kind), "%s %s", method, path)
			}
		}
		for name, model := range at(got, "components.schemas").(object) {
			if !compared[name] {
				compared[name] = true
				assert.Empty(t, difference(modelText(at(want, "components.schemas").(object)[name]), modelText(model)), name)
			}
		}
	}
}

// modelText leaves out what neither a Go type nor client-go's schema tells, and what changes nothing.
func modelText(model any) string {
	var strip func(model any)
	strip = func(model any) {
		fields, _ := model.(object)
		for _, key := range []string{"description", "required", "enum", "default", "x-kubernetes-unions"} {
			delete(fields, key)
		}
		if fields["type"] == "string" {
			delete(fields, "x-kubernetes-list-type")
		}
		if fields["additionalProperties"] != nil && fields["x-kubernetes-map-type"] == "granular" {
			delete(fields, "x-kubernetes-map-type")
		}
		// A reference stands in an allOf only if it has other keys beside it.
		if refs, ok := fields["allOf"].([]any); ok {
			fields["$ref"] = at(refs[0], "$ref")
			delete(fields, "allOf")
		}
		properties, _ := fields["properties"].(object)
		for _, inner := range append(slices.Collect(maps.Values(properties)), fields["items"], fields["additionalProperties"]) {
			if inner != nil {
				strip(inner)
			}
		}
	}
	strip(model)
	return symbols{}.text(step{}, reply{Body: model})
}
