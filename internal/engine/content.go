package engine

import (
	"maps"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

func (o *merged) content(obj map[string]any) *shape.Node {
	if o.in.Part == StatusOnly {
		return statusContent(o.in.Type, obj)
	}
	return content(o.in.Type, obj, o.recordKey)
}

// content returns the part of an object that is merged and compared. It shares obj's values.
func content(t *shape.Type, obj map[string]any, recordKey string) *shape.Node {
	if obj == nil {
		return nil
	}
	meta := jsonval.Without(jsonval.Map(obj, "metadata"), kinds.ServerMetadata...)
	delete(meta, "name")
	delete(meta, "namespace")
	meta["annotations"] = jsonval.Without(jsonval.Map(meta, "annotations"), recordKey, fields.MarkerKey)
	// Applying empty labels, finalizers and the like moves a custom resource's resourceVersion.
	maps.DeleteFunc(meta, func(_ string, v any) bool { return jsonval.IsZero(v) })
	out := jsonval.Without(obj, "apiVersion", "kind", "status", "metadata")
	if len(meta) > 0 {
		out["metadata"] = meta
	}
	return shape.Root(t, out)
}

// dress makes an object of a content, with the named parts of from around it.
func dress(content *shape.Node, from map[string]any, metadata ...string) map[string]any {
	out := jsonval.Without(content.Value.(map[string]any))
	out["apiVersion"], out["kind"] = from["apiVersion"], from["kind"]
	meta := jsonval.Without(jsonval.Map(out, "metadata"))
	for _, name := range append([]string{"name", "namespace"}, metadata...) {
		if v := jsonval.Get(from, "metadata", name); v != nil {
			meta[name] = v
		}
	}
	out["metadata"] = meta
	return out
}
