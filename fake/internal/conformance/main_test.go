package conformance

import (
	"flag"
	"os"
	"testing"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kconverge/kconverge/internal/testenv"
)

func TestMain(m *testing.M) {
	if !hasRealServer() {
		// On the fake alone a story mostly waits for the clock, so far more of them can run at once
		// than there are cores. A -parallel on the command line still prevails.
		utilruntime.Must(flag.Set("test.parallel", "128"))
	}
	testenv.Main(m)
}

func hasRealServer() bool { return os.Getenv("KUBEBUILDER_ASSETS") != "" }
