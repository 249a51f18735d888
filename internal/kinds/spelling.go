package kinds

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MisspeltDataKind finds the kind that may hold data and that a GroupKind was surely meant to name.
// People write its resource instead, or its apiVersion as the group, or leave the group out.
func MisspeltDataKind(given schema.GroupKind) (meant schema.GroupKind, found bool) {
	// A custom kind may have the name of one of these. Its group always has a dot, and never a slash.
	isInCustomGroup := strings.Contains(given.Group, ".") && !strings.Contains(given.Group, "/")
	for _, kind := range append(slices.Collect(maps.Keys(holdsData)), statefulSet) {
		hasItsName := strings.EqualFold(given.Kind, kind.Kind) || strings.EqualFold(given.Kind, kind.Kind+"s")
		mayMeanItsGroup := given.Group == kind.Group || !isInCustomGroup
		if hasItsName && mayMeanItsGroup && given != kind {
			return kind, true
		}
	}
	return schema.GroupKind{}, false
}
