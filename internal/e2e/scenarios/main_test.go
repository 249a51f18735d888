// Package scenarios tests the stories of testdata/scenarios, on each kind of server and client.
package scenarios

import (
	"testing"

	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
