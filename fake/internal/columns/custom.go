package columns

import (
	"reflect"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/jsonpath"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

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
	return typedCell(c.Type, value)
}

// typedCell gives a JSON value as a cell of a type other than string, or nil if it does not fit that type.
func typedCell(cellType string, value any) any {
	switch value := value.(type) {
	case int64:
		if cellType == "integer" || cellType == "number" {
			return value
		}
	case float64:
		if cellType == "integer" {
			return int64(value)
		}
		if cellType == "number" {
			return value
		}
	case bool:
		if cellType == "boolean" {
			return value
		}
	case string:
		if cellType == "date" {
			return dateCell(value)
		}
	}
	return nil
}

func dateCell(text string) string {
	var t metav1.Time
	if t.UnmarshalQueryParameter(text) != nil {
		return "<invalid>"
	}
	return since(t)
}
