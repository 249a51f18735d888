package testenv

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const controllerManagerVar = "KCONVERGE_CONTROLLER_MANAGER"

// controllers is a running kube-controller-manager.
type controllers struct {
	cmd    *exec.Cmd
	output strings.Builder
}

// RunControllers runs the named controllers of kube-controller-manager until the test ends. Install
// CRDs first: the garbage collector looks for new kinds only every 30 seconds.
func (s *Server) RunControllers(t testing.TB, names ...string) {
	t.Helper()
	c, err := s.startControllers(controllerManager(t), names...)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, c.stop())
		if t.Failed() {
			t.Log(c.endOfLog())
		}
	})
}

func (s *Server) startControllers(program string, names ...string) (*controllers, error) {
	kubeconfig := filepath.Join(s.dir, "kubeconfig-"+strings.Join(names, "-"))
	if err := writeKubeconfig(s.Config(), kubeconfig); err != nil {
		return nil, err
	}
	c := &controllers{cmd: exec.Command(program, "--kubeconfig="+kubeconfig,
		"--secure-port=0", "--leader-elect=false", "--controllers="+strings.Join(names, ","),
		"--horizontal-pod-autoscaler-sync-period=1s", "--kube-api-qps=200", "--kube-api-burst=400")}
	c.cmd.Stdout = &c.output
	c.cmd.Stderr = &c.output
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *controllers) stop() error {
	// It keeps no state, so it needs no orderly end.
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.Exited() {
		return errors.New("kube-controller-manager ended by itself; " + c.endOfLog())
	}
	return nil
}

// endOfLog may be called only after stop.
func (c *controllers) endOfLog() string {
	log := c.output.String()
	return "kube-controller-manager's log ends:\n" + log[max(0, len(log)-4000):]
}

func controllerManager(t testing.TB) string {
	t.Helper()
	path := cmp.Or(os.Getenv(controllerManagerVar), filepath.Join(assets(t, assetsVar), "kube-controller-manager"))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "no kube-controller-manager at "+path+"; "+controllerManagerVar+" can name one")
	}
	return path
}
