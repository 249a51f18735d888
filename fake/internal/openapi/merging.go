package openapi

import (
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// mergeRule is what server-side apply needs to know of a struct or a field, and a Go type does not say.
type mergeRule struct {
	atomic bool
	// granular marks a field that is merged although its type is atomic.
	granular bool
	// associative marks a list that is merged by its keys or, with none, as a set.
	associative bool
	keys        []string
	// byDefault is the value of a list key that an item leaves out.
	byDefault any
}

// place names a model, or one of its fields.
type place struct{ model, field string }

// mergeRules are read from the schema that client-go has compiled in.
var mergeRules = sync.OnceValue(func() map[place]mergeRule {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	// A scheme of our own is safe from a test that adds to client-go's meanwhile.
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	typed, err := applyconfigurations.NewTypeConverter(scheme).ObjectToTyped(pod)
	utilruntime.Must(err)
	rules := map[place]mergeRule{
		// client-go does not know CRDs. These are their only lists that are not atomic.
		{modelName(reflect.TypeFor[apiextensionsv1.CustomResourceDefinitionStatus]()), "conditions"}: {associative: true, keys: []string{"type"}},
		{modelName(reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()), "x-kubernetes-validations"}:  {associative: true, keys: []string{"rule"}},
	}
	for _, model := range typed.Schema().Types {
		if model.Map == nil {
			continue
		}
		rules[place{model: model.Name}] = mergeRule{atomic: model.Map.ElementRelationship == "atomic"}
		for _, field := range model.Fields {
			var rule mergeRule
			if text, ok := field.Default.(string); ok {
				rule.byDefault = text
			} else if number, ok := field.Default.(int); ok {
				rule.byDefault = int64(number)
			}
			switch t := field.Type; {
			case t.ElementRelationship != nil:
				rule.atomic, rule.granular = *t.ElementRelationship == "atomic", *t.ElementRelationship == "separable"
			case t.Inlined.Map != nil:
				rule.atomic = t.Inlined.Map.ElementRelationship == "atomic"
			case t.Inlined.List != nil:
				rule.associative, rule.keys = t.Inlined.List.ElementRelationship == "associative", t.Inlined.Keys
			}
			rules[place{model.Name, field.Name}] = rule
		}
	}
	return rules
})

func addMergeRules(name string, model *spec.Schema) {
	mergeRules()[place{model: name}].addTo(model)
	for field, property := range model.Properties {
		mergeRules()[place{name, field}].addTo(&property)
		model.Properties[field] = property
	}
}

func (r mergeRule) addTo(s *spec.Schema) {
	const listType = "x-kubernetes-list-type"
	s.Default = r.byDefault
	switch {
	case r.atomic:
		s.AddExtension("x-kubernetes-map-type", "atomic")
	case r.granular:
		s.AddExtension("x-kubernetes-map-type", "granular")
	case len(r.keys) > 0:
		var keys []any
		for _, key := range r.keys {
			keys = append(keys, key)
		}
		s.AddExtension(listType, "map")
		s.AddExtension("x-kubernetes-list-map-keys", keys)
	case r.associative:
		s.AddExtension(listType, "set")
	case s.Items != nil:
		s.AddExtension(listType, "atomic")
	}
}
