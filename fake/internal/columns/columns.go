// Package columns holds what `kubectl get` prints of each kind, after the name.
package columns

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
