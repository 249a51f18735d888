package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAMisspeltKindThatHoldsDataIsRecognised(t *testing.T) {
	claim := schema.GroupKind{Kind: "PersistentVolumeClaim"}
	for given, want := range map[schema.GroupKind]schema.GroupKind{
		{Group: "v1", Kind: "PersistentVolumeClaim"}:          claim,
		{Group: "core", Kind: "PersistentVolumeClaim"}:        claim,
		{Kind: "persistentvolumeclaims"}:                      claim,
		{Kind: "StatefulSet"}:                                 statefulSet,
		{Group: CRD.Group + "/v1", Kind: CRD.Kind}:            CRD,
		{Group: CRD.Group, Kind: "customresourcedefinitions"}: CRD,

		claim:                                {},
		statefulSet:                          {},
		{Kind: "Secret"}:                     {},
		{Group: "longhorn.io", Kind: "Node"}: {},
	} {
		meant, found := MisspeltDataKind(given)
		assert.Equal(t, want, meant, given)
		assert.Equal(t, !want.Empty(), found, given)
	}
}
