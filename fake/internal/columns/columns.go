// Package columns holds what `kubectl get` prints of each kind, after the name.
package columns

import (
	"cmp"
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

var age = text("Age", func(obj kind.Object) string { return since(obj.GetCreationTimestamp()) })

func since(t metav1.Time) string { return table.ConvertToHumanReadableDateType(t) }

func text[T kind.Object](name string, cell func(T) string) kind.Column {
	return column(name, "string", cell)
}

func number[T kind.Object, N int | int32](name string, cell func(T) N) kind.Column {
	return column(name, "integer", cell)
}

func column[T kind.Object, Cell any](name, cellType string, cell func(T) Cell) kind.Column {
	return kind.Column{
		TableColumnDefinition: metav1.TableColumnDefinition{Name: name, Type: cellType},
		Cell:                  func(obj kind.Object) any { return cell(obj.(T)) },
	}
}

// wide marks a column that only `-o wide` prints.
func wide(c kind.Column) kind.Column {
	c.Priority = 1
	return c
}

func orNone(values ...string) string { return cmp.Or(strings.Join(values, ","), "<none>") }

// Custom returns the columns of a custom resource, which are its age unless its CRD lists some.
func Custom(listed []apiextensionsv1.CustomResourceColumnDefinition) (columns []kind.Column) {
	if len(listed) == 0 {
		listed = []apiextensionsv1.CustomResourceColumnDefinition{{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}}
	}
	for _, c := range listed {
		columns = append(columns, kind.Column{
			TableColumnDefinition: metav1.TableColumnDefinition{Name: c.Name, Type: c.Type, Format: c.Format, Description: c.Description, Priority: c.Priority},
			Cell:                  func(obj kind.Object) any { return customCell(c, obj) },
		})
	}
	return columns
}

// customCell is the first value at the column's path, or nil if there is none of the column's type.
func customCell(c apiextensionsv1.CustomResourceColumnDefinition, obj kind.Object) any {
	path := jsonpath.New(c.Name).AllowMissingKeys(true)
	content, err := kind.Content(obj)
	if err != nil || path.Parse("{"+c.JSONPath+"}") != nil {
		return nil
	}
	found, err := path.FindResults(content)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return nil
	}
	value := found[0][0].Interface()
	if c.Type == "string" && value != nil {
		var printed strings.Builder
		if path.PrintResults(&printed, []reflect.Value{reflect.ValueOf(value)}) != nil {
			return nil
		}
		return printed.String()
	}
	switch value := value.(type) {
	case int64:
		return map[string]any{"integer": value, "number": value}[c.Type]
	case float64:
		return map[string]any{"integer": int64(value), "number": value}[c.Type]
	case bool:
		return map[string]any{"boolean": value}[c.Type]
	case string:
		var t metav1.Time
		if t.UnmarshalQueryParameter(value) != nil {
			return map[string]any{"date": "<invalid>"}[c.Type]
		}
		return map[string]any{"date": since(t)}[c.Type]
	}
	return nil
}
