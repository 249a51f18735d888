// Package fields tests the calls on part of an object: ApplyFields, ReleaseFields and ApplyStatus.
package fields

import (
	"testing"

	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
