package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestStoriesWithControllers(t *testing.T) {
	var cfg *rest.Config
	server := func(story testing.TB) *rest.Config {
		if cfg == nil {
			// The server outlives the story that first needs it.
			program := controllerManager(story)
			cfg = testenv.Start(t).Config()
			runControllers(t, program, cfg)
		}
		return cfg
	}
	for _, s := range stories(t) {
		if s.Controllers {
			t.Run(s.Name, func(t *testing.T) { play(t, s.steps(), server, fake.Options{}) })
		}
	}
}

func controllerManager(t testing.TB) string {
	if program := os.Getenv("KCONVERGE_CONTROLLER_MANAGER"); program != "" {
		return program
	}
	assets := os.Getenv("KUBEBUILDER_ASSETS")
	program := filepath.Join(assets, "kube-controller-manager")
	if _, err := os.Stat(program); assets == "" || err != nil {
		testenv.Missing(t, "no kube-controller-manager")
	}
	return program
}

func runControllers(t *testing.T, program string, cfg *rest.Config) {
	cmd := exec.Command(program, "--kubeconfig="+testenv.Kubeconfig(t, cfg), "--leader-elect=false", "--secure-port=0",
		"--controllers=garbagecollector,namespace,pvc-protection")
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait() // It was killed.
	})
}
