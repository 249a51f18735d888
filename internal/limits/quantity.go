package limits

import (
	"errors"
	"strconv"
	"strings"
)

// Resource quantities.
const (
	// QuantityBytes bounds the text of a quantity that we parse.
	QuantityBytes = 128
	// QuantityExponent bounds its exponent, as in 1e9.
	QuantityExponent = 999
)

// QuantityTooLarge reports whether a quantity exceeds these limits. resource.Quantity would expand
// 1e999999999 digit by digit.
func QuantityTooLarge(text string) bool {
	if len(text) > QuantityBytes {
		return true
	}
	_, digits, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "e")
	exponent, err := strconv.Atoi(digits)
	return errors.Is(err, strconv.ErrRange) || exponent > QuantityExponent || exponent < -QuantityExponent
}
