// Package sets tests ApplySet and DeleteSet, and the calls that a controller makes beside them.
package sets

import (
	"testing"

	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
