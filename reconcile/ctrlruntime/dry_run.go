package ctrlruntime

import (
	"errors"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errDryRunClient = errors.New("kconverge: the client makes every write a dry run, which an Applier cannot follow; " +
	"leave DryRun out of the client, and pass WithDryRun to each call")

// makesDryRuns reports whether c is the client of client.NewDryRunClient, or a wrapper that has no
// other to write through. A client has no method that tells, so this goes by the types.
func makesDryRuns(c client.Client) bool {
	const mostWrappers = 16
	return wrapsOnlyDryRuns(reflect.ValueOf(c), mostWrappers)
}

func wrapsOnlyDryRuns(c reflect.Value, depth int) bool {
	if c.Kind() == reflect.Interface {
		c = c.Elem()
	}
	if !c.IsValid() || depth == 0 {
		return false
	}
	if c.Type() == reflect.TypeOf(client.NewDryRunClient(nil)) {
		return true
	}
	if c = reflect.Indirect(c); c.Kind() != reflect.Struct {
		return false
	}
	found := false
	for i := range c.NumField() {
		if inner := c.Field(i); inner.Type().Implements(reflect.TypeFor[client.Writer]()) && !inner.IsZero() {
			if !wrapsOnlyDryRuns(inner, depth-1) {
				return false
			}
			found = true
		}
	}
	return found
}
