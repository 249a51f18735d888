package engine

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/redact"
	"github.com/kconverge/kconverge/internal/shape"
)

// Change is a difference as users see it. merge.Change describes the fields.
type Change struct {
	Path     string
	From, To any
	Manager  string
}

// report sorts changes by path, masks a Secret's values, and leaves out records and counters.
func report(kind schema.GroupKind, owners *owners, changes []change) []Change {
	var out []Change
	for _, c := range changes {
		path := objpath.Of(c.path)
		key, isAnnotation := annotationKey(path)
		isCounter := key != "" && key == kinds.Counter(kind)
		if isCounter || fields.IsRecordKey(key) {
			continue
		}
		isData := !slices.Contains([]string{"metadata", "type", "immutable"}, path.Steps()[0].Name)
		// Tools copy whole manifests into annotations, kubectl's last-applied among them.
		masked := kind == kinds.Secret && (isData || isAnnotation)
		out = append(out, Change{
			Path: path.String(), From: shown(c.from, masked), To: shown(c.to, masked), Manager: owners.ownerToReport(c),
		})
	}
	slices.SortStableFunc(out, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return out
}

// annotationKey reports whether a path is metadata.annotations or lies under it. In the second case
// it also returns the annotation's key.
func annotationKey(path objpath.Path) (key string, isAnnotation bool) {
	steps := path.Steps()
	if len(steps) < 2 || steps[0].Name != "metadata" || steps[1].Name != "annotations" {
		return "", false
	}
	if len(steps) > 2 {
		key = steps[2].Name
	}
	return key, true
}

func shown(n *shape.Node, masked bool) any {
	if n != nil && masked {
		return redact.Mask
	}
	// The caller may change it, and the live object may be an informer's.
	return jsonval.CopyValue(valueOf(n))
}
