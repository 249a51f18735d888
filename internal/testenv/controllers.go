package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const controllerManagerVar = "KCONVERGE_CONTROLLER_MANAGER"

// RunControllers runs the named controllers of kube-controller-manager until the test ends. Install
// CRDs first: the garbage collector looks for new kinds only every 30 seconds.
func (s *Server) RunControllers(t testing.TB, controllers ...string) {
	t.Helper()
	cmd := exec.Command(controllerManager(t), "--kubeconfig="+Kubeconfig(t, s.Config()),
		"--secure-port=0", "--leader-elect=false", "--controllers="+strings.Join(controllers, ","),
		"--horizontal-pod-autoscaler-sync-period=1s", "--kube-api-qps=200", "--kube-api-burst=400")
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		// It keeps no state, so it needs no orderly end.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		assert.False(t, cmd.ProcessState.Exited(), "kube-controller-manager ended by itself")
		if log := output.String(); t.Failed() {
			t.Logf("kube-controller-manager's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
}

func controllerManager(t testing.TB) string {
	t.Helper()
	path := cmp.Or(os.Getenv(controllerManagerVar), filepath.Join(assets(t, assetsVar), "kube-controller-manager"))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "no kube-controller-manager at "+path+"; "+controllerManagerVar+" can name one")
	}
	return path
}
