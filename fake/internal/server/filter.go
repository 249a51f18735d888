package server

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// filter picks the objects that a list or a watch asks for.
type filter struct {
	kind      *kind.Kind
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

func (c *call) filter(options metainternal.ListOptions) (filter, error) {
	f := filter{kind: c.kind, namespace: c.Namespace, labels: options.LabelSelector, fields: options.FieldSelector}
	if f.labels == nil {
		f.labels = labels.Everything()
	}
	if f.fields == nil {
		f.fields = fields.Everything()
	}
	for _, term := range f.fields.Requirements() {
		if _, ok := c.kind.Selectable[term.Field]; !ok && term.Field != "metadata.name" && term.Field != "metadata.namespace" {
			return f, apierrors.NewBadRequest("field label not supported: " + term.Field)
		}
	}
	return f, nil
}

func (f filter) selects() bool { return !f.labels.Empty() || !f.fields.Empty() }

// load returns a stored object in the version asked for, or nil if it is nil or does not match.
func (f filter) load(stored kind.Object) (kind.Object, error) {
	if stored == nil {
		return nil, nil
	}
	if f.namespace != "" && stored.GetNamespace() != f.namespace {
		return nil, nil
	}
	obj, err := f.kind.Format.Load(stored)
	if err != nil || !f.labels.Matches(labels.Set(obj.GetLabels())) {
		return nil, err
	}
	if f.fields.Empty() {
		return obj, nil
	}
	values, err := f.selectable(obj)
	if err != nil || !f.fields.Matches(values) {
		return nil, err
	}
	return obj, nil
}

// omittedValues are what a selector sees of fields that JSON leaves out when they are zero.
var omittedValues = map[string]string{
	"spec.hostNetwork": "false", "spec.unschedulable": "false", "status.successful": "0", "status.replicas": "0",
}

func (f filter) selectable(obj kind.Object) (fields.Set, error) {
	content, err := kind.Content(obj)
	values := fields.Set{"metadata.name": obj.GetName(), "metadata.namespace": obj.GetNamespace()}
	for name, path := range f.kind.Selectable {
		if value := kind.Lookup(content, path); value != nil {
			values[name] = fmt.Sprint(value)
		} else if !f.kind.Is(kind.Custom) {
			values[name] = omittedValues[name]
		}
	}
	return values, err
}
