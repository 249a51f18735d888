package shape_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/internal/shape"
)

// client-go's schema is shared with whatever else the program does, which the race detector watches.
func TestEveryBuiltInKindCompilesBesideOtherUsersOfTheSchema(t *testing.T) {
	var done sync.WaitGroup
	for gvk := range scheme.Scheme.AllKnownTypes() {
		done.Add(1)
		go func() {
			defer done.Done()
			obj, _ := scheme.Scheme.New(gvk)
			obj.GetObjectKind().SetGroupVersionKind(gvk)
			if _, err := applyconfigurations.NewTypeConverter(scheme.Scheme).ObjectToTyped(obj); err == nil {
				assert.NotNil(t, shape.BuiltIn(gvk), gvk)
			}
		}()
	}
	done.Wait()

	ports := shape.BuiltIn(schema.GroupVersionKind{Version: "v1", Kind: "Service"}).Field("spec").Field("ports")
	assert.Equal(t, []string{"port", "protocol"}, ports.Keys)
	assert.Equal(t, "TCP", ports.Item().Field("protocol").Default)
}
