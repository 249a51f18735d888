package fields

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// Entry is one entry of an object's managedFields.
type Entry struct {
	Manager, APIVersion, Subresource string
	Operation                        metav1.ManagedFieldsOperationType
	Set                              *fieldpath.Set
	raw                              map[string]any
}

// Raw returns an object's managedFields, unparsed.
func Raw(obj map[string]any) []any {
	entries, _ := jsonval.Get(obj, "metadata", "managedFields").([]any)
	return entries
}

// Entries reads an object's managedFields.
func Entries(obj map[string]any) ([]Entry, error) {
	var entries []Entry
	for _, item := range Raw(obj) {
		raw, _ := item.(map[string]any)
		e := Entry{
			Manager:     jsonval.String(raw, "manager"),
			APIVersion:  jsonval.String(raw, "apiVersion"),
			Subresource: jsonval.String(raw, "subresource"),
			Operation:   metav1.ManagedFieldsOperationType(jsonval.String(raw, "operation")),
			raw:         raw,
		}
		var err error
		if e.Set, err = parseSet(jsonval.Map(raw, "fieldsV1")); err != nil {
			return nil, fmt.Errorf("cannot read the managedFields entry of %q: %w; remove that entry", e.Manager, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Union returns the fields of the entries that pass the test.
func Union(entries []Entry, test func(Entry) bool) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, e := range entries {
		if test(e) {
			set = Join(set, e.Set)
		}
	}
	return set
}

// OwnedByAny returns the fields that any of the entries owns.
func OwnedByAny(entries []Entry) *fieldpath.Set {
	return Union(entries, func(Entry) bool { return true })
}

// LearnType returns as much of an object's type as its entries show. See [shape.Learn].
func LearnType(entries []Entry) *shape.Type { return shape.Learn(OwnedByAny(entries)) }

// Encode returns entries as managedFields. It joins the entries with the same manager, operation, API
// version and subresource, because the server would keep only the last of them.
// See DecodeManagedFields in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/util/managedfields/internal/managedfields.go
func Encode(entries []Entry) ([]any, error) {
	var out []any
	for i, e := range entries {
		if slices.ContainsFunc(entries[:i], e.isSameOwner) {
			continue
		}
		text, err := Union(entries, e.isSameOwner).ToJSON()
		if err != nil {
			return nil, err
		}
		var tree map[string]any
		if err := json.Unmarshal(text, &tree); err != nil {
			return nil, err
		}
		raw := jsonval.With(e.raw, tree, "fieldsV1")
		raw["manager"], raw["apiVersion"], raw["operation"] = e.Manager, e.APIVersion, string(e.Operation)
		out = append(out, raw)
	}
	return out, nil
}

func (e Entry) isSameOwner(other Entry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation &&
		e.APIVersion == other.APIVersion && e.Subresource == other.Subresource
}
