package cel

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kconverge/kconverge/internal/limits"
)

const notAQuantity = "an argument of compareResourceQuantities is not a quantity"

func compareQuantities(a, b ref.Val) ref.Val {
	left, leftOK := quantity(a)
	right, rightOK := quantity(b)
	if !leftOK || !rightOK {
		return types.NewErr(notAQuantity)
	}
	return types.Int(left.Cmp(right))
}

// quantity takes numbers too, since a manifest may say cpu: 1.
func quantity(v ref.Val) (resource.Quantity, bool) {
	text, ok := v.ConvertToType(types.StringType).(types.String)
	if !ok || limits.QuantityTooLarge(string(text)) {
		return resource.Quantity{}, false
	}
	q, err := resource.ParseQuantity(string(text))
	return q, err == nil
}
