package main

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kconverge/kconverge/internal/testenv"
)

const (
	patience = 2 * time.Minute
	tick     = 50 * time.Millisecond
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(newLogger(io.Discard, slog.LevelError))
	testenv.Main(m)
}

func TestTheTourRunsOnTheFake(t *testing.T) {
	for strategy, args := range map[string][]string{"ssa": nil, "merge": {"--disable-ssa"}} {
		t.Run(strategy, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var out strings.Builder

			require.NoError(t, run(ctx, args, &out), &out)

			assert.Contains(t, out.String(), "Job default/shop-migrate recreated ("+strategy+")")
			assert.Contains(t, out.String(), "Service default/shop updated (replace)")
			assert.Contains(t, out.String(), "Delete the App\n  Service default/shop deleted")
		})
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"not defined: -apply":    {"--apply"},
		`unexpected argument "x`: {"x"},
		"a port up to 65535":     {"--metrics-port", "70000"},
		"pass --kubeconfig too":  {"--namespace", "shop"},
		"--kubeconfig: ":         {"--kubeconfig", filepath.Join(t.TempDir(), "missing")},
	} {
		assert.ErrorContains(t, run(t.Context(), args, io.Discard), want)
	}
}

func TestAMissingCRDIsAnErrorAtTheStart(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()

	err := run(ctx, []string{"--kubeconfig", testenv.Kubeconfig(t, testenv.Real(t))}, io.Discard)

	assert.ErrorContains(t, err, "apply config/crd.yaml first")
}

func TestMetricsListenOnLoopbackAndOnlyIfAsked(t *testing.T) {
	opts, err := parseFlags(nil, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, "0", metricsAddress(opts.metricsPort))
	assert.Equal(t, "127.0.0.1:9090", metricsAddress(9090))
}

func TestDeepCopySharesNothing(t *testing.T) {
	list := &AppList{Items: []App{*sample()}}

	app := &list.DeepCopyObject().(*AppList).Items[0]
	require.Equal(t, sample(), app)
	clear(app.Annotations)
	clear(app.Spec.Migrate)
	app.Spec.Autoscaling.MinReplicas++
	*app.Spec.Autoscaling.CooldownSeconds++

	assert.Equal(t, *sample(), list.Items[0])
}
