package shape_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/shape"
)

func TestManagedFieldsCorrectAnOutdatedSchema(t *testing.T) {
	text := &shape.Type{Kind: shape.String}
	list := func(item *shape.Type) *shape.Type { return &shape.Type{Kind: shape.List, Atomic: true, Elem: item} }
	item := &shape.Type{Kind: shape.Map, Fields: map[string]*shape.Type{"name": text, "tags": list(text)}}
	spec := &shape.Type{Kind: shape.Map, Fields: map[string]*shape.Type{
		"items": list(item), "args": list(text), "selector": {Kind: shape.Map, Atomic: true, Elem: text},
	}}
	published := &shape.Type{Kind: shape.Map, Fields: map[string]*shape.Type{"spec": spec}}
	correctedBy := func(owned string) *shape.Type {
		set := &fieldpath.Set{}
		require.NoError(t, set.FromJSON(strings.NewReader(`{"f:spec": `+owned+`}`)))
		return published.CorrectedBy(shape.Learn(set)).Field("spec")
	}

	assert.Same(t, spec, correctedBy(`{"f:items": {}, "f:args": {}, "f:selector": {}}`), "the two agree")

	schemaless := shape.Schemaless()
	assert.Same(t, schemaless, schemaless.CorrectedBy(shape.Learn(&fieldpath.Set{})), "an owner reference stays atomic")

	corrected := correctedBy(`{"f:items": {"k:{\"name\":\"a\"}": {"f:tags": {"v:\"b\"": {}}}}, "f:args": {}, "f:selector": {"f:a": {}},
		"f:newer": {"k:{\"id\":1}": {}}}`)
	items := corrected.Field("items")
	assert.Equal(t, []string{"name"}, items.Keys)
	assert.Same(t, text, items.Item().Field("name"), "what the schema says of an item stays")
	assert.Equal(t, []string{"id"}, corrected.Field("newer").Keys)
	for _, opened := range []*shape.Type{items, items.Item().Field("tags"), corrected.Field("selector")} {
		assert.False(t, opened.Atomic)
	}
	assert.True(t, corrected.Field("args").Atomic)
	assert.True(t, spec.Field("items").Atomic, "the published type is shared, and not changed")
}
