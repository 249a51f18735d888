package shape

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
)

// Equivalent reports whether the server is known to store a and b as the same value, as it does 0.5
// and "500m".
func (t *Type) Equivalent(a, b any) bool {
	if (a == nil) != (b == nil) {
		return t.Unset(a) && t.Unset(b)
	}
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok {
			return t.equivalentMaps(a, b)
		}
	case []any:
		if b, ok := b.([]any); ok {
			return slices.EqualFunc(a, b, t.Item().Equivalent)
		}
	}
	switch {
	case jsonval.Equal(a, b):
		return true
	case t.Kind == Quantity:
		return sameQuantity(a, b, resource.Nano)
	default:
		return t.Kind == Bytes && sameBytes(a, b)
	}
}

// equivalentMaps requires that shared keys have equivalent values, and that all others are unset.
func (t *Type) equivalentMaps(a, b map[string]any) bool {
	for name, v := range a {
		other, both := b[name]
		if both && !t.Field(name).Equivalent(v, other) {
			return false
		}
		if !both && !t.isUnsetField(name, v) {
			return false
		}
	}
	for name, v := range b {
		if _, both := a[name]; !both && !t.isUnsetField(name, v) {
			return false
		}
	}
	return true
}

// isUnsetField is false for a map's key, which counts whatever its value.
func (t *Type) isUnsetField(name string, v any) bool {
	return t.Fields[name] != nil && t.Fields[name].Unset(v)
}

// Unset reports whether sending the value is known to have the same effect as leaving the field out.
func (t *Type) Unset(v any) bool {
	switch {
	case v == nil:
		return !t.Nullable
	case t.OmitsZero && jsonval.IsZero(v):
		return true
	case t.Implied:
		return t.Equivalent(v, map[string]any{})
	default:
		return t.Default != nil && t.Equivalent(v, t.Default)
	}
}

// Contradicts reports whether writing want is sure to change have. If neither this nor Equivalent is
// true, a default or the server's spelling may explain the difference.
func (t *Type) Contradicts(want, have any) bool {
	if _, isBool := want.(bool); !isBool && t.OmitsZero && jsonval.IsZero(want) {
		// A zero that is dropped may come back as a default.
		return false
	}
	wantFields, wantIsMap := want.(map[string]any)
	haveFields, haveIsMap := have.(map[string]any)
	wantItems, wantIsList := want.([]any)
	haveItems, haveIsList := have.([]any)
	switch {
	case wantIsMap && haveIsMap:
		return t.mapContradicts(wantFields, haveFields)
	case wantIsList && haveIsList:
		return !slices.EqualFunc(wantItems, haveItems, func(w, h any) bool { return !t.Item().Contradicts(w, h) })
	default:
		if t.Equivalent(want, have) {
			return false
		}
		// The server rounds some quantities up to thousandths.
		// See SetDefaults_ResourceList in https://github.com/kubernetes/kubernetes/blob/033115ef8f35/pkg/apis/core/v1/defaults.go
		mayBeRounded := t.Kind == Quantity && sameQuantity(want, have, resource.Milli)
		return !mayBeRounded
	}
}

func (t *Type) mapContradicts(want, have map[string]any) bool {
	for name, v := range want {
		old, both := have[name]
		isAdded := !both && !jsonval.IsZero(v) && !t.isUnsetField(name, v)
		if isAdded || (both && t.Field(name).Contradicts(v, old)) {
			return true
		}
	}
	for name, v := range have {
		// Only a struct has defaults. A list counts as one only if we know that default.
		_, isList := v.([]any)
		mayBeDefault := len(t.Fields) > 0 && (!isList || t.isUnsetField(name, v))
		if _, both := want[name]; !both && t.Kind == Map && !mayBeDefault {
			return true
		}
	}
	return false
}

// sameBytes ignores the line breaks that base64 may have.
func sameBytes(a, b any) bool {
	x, okA := a.(string)
	y, okB := b.(string)
	return okA && okB && lineBreaks.Replace(x) == lineBreaks.Replace(y)
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

func sameQuantity(a, b any, precision resource.Scale) bool {
	x, okA := canonicalQuantity(a, precision)
	y, okB := canonicalQuantity(b, precision)
	return okA && okB && x == y
}

func canonicalQuantity(v any, precision resource.Scale) (string, bool) {
	encoded, err := json.Marshal(v)
	if err != nil || limits.QuantityTooLarge(strings.Trim(string(encoded), `" `)) {
		return "", false
	}
	var q resource.Quantity
	if q.UnmarshalJSON(encoded) != nil {
		return "", false
	}
	q.RoundUp(precision)
	return q.String(), true
}
