// Package apply tests the calls on one whole object: Apply, Plan and Delete.
package apply

import (
	"testing"

	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
