package engine

import (
	"maps"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// An object's content is the part that is merged and compared: all but its identity, the metadata that
// the server sets, its status, our record and the set's marks. For StatusOnly it is the status alone.

func (m *objectMerge) content(obj map[string]any) *shape.Node {
	if m.in.Part == StatusOnly {
		return statusContent(m.in.Type, obj)
	}
	return content(m.in.Type, obj, m.recordKey)
}

// content returns the content of an object, or nil if there is no object. It shares obj's values.
func content(t *shape.Type, obj map[string]any, recordKey string) *shape.Node {
	if obj == nil {
		return nil
	}
	metadata := jsonval.Without(jsonval.Map(obj, "metadata"), kinds.ServerMetadata...)
	delete(metadata, "name")
	delete(metadata, "namespace")
	if annotations := jsonval.Map(metadata, "annotations"); len(annotations) > 0 {
		metadata["annotations"] = jsonval.Without(annotations, recordKey, fields.MarkerKey)
	}
	if labels := jsonval.Map(metadata, "labels"); labels[fields.LabelKey] != nil {
		metadata["labels"] = jsonval.Without(labels, fields.LabelKey)
	}
	// Applying empty labels, finalizers and the like moves a custom resource's resourceVersion.
	// See IgnoreManagedFieldsTimestampsTransformer in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/endpoints/handlers/fieldmanager/equality.go
	maps.DeleteFunc(metadata, func(_ string, v any) bool { return jsonval.IsZero(v) })
	out := jsonval.Without(obj, "apiVersion", "kind", "status", "metadata")
	if len(metadata) > 0 {
		out["metadata"] = metadata
	}
	return shape.Root(t, out)
}

// desiredContent returns what the caller asks for.
func (m *objectMerge) desiredContent() *shape.Node {
	desired := m.content(m.in.Desired)
	switch m.in.Part {
	case NoFields:
		return desired.With(map[string]any{})
	case StatusOnly:
		return desired.With(keepTransitionTimes(m.in.Type, desired.Value, m.in.Live))
	default:
		return desired
	}
}

// withIdentity turns a content back into an object. It takes apiVersion, kind, name, namespace and the
// named fields of metadata from another object.
func withIdentity(content *shape.Node, from map[string]any, moreMetadata ...string) map[string]any {
	out := jsonval.Without(fieldsOf(content))
	out["apiVersion"], out["kind"] = from["apiVersion"], from["kind"]
	metadata := jsonval.Without(jsonval.Map(out, "metadata"))
	for _, name := range append([]string{"name", "namespace"}, moreMetadata...) {
		if v := jsonval.Get(from, "metadata", name); v != nil {
			metadata[name] = v
		}
	}
	out["metadata"] = metadata
	return out
}
