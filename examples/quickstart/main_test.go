package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/testenv"
)

const goldenFile = "testdata/output.txt"

var update = flag.Bool("update", false, "rewrite "+goldenFile)

func TestMain(m *testing.M) { testenv.Main(m) }

func golden(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(goldenFile)
	require.NoError(t, err)
	return string(text)
}

func TestOnTheFake(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), "", &out))
	if *update {
		require.NoError(t, os.WriteFile(goldenFile, []byte(out.String()), 0o644))
	}
	require.Equal(t, golden(t), out.String())
}

func TestARealServerTellsTheSameStory(t *testing.T) {
	cfg := testenv.Real(t)
	var out strings.Builder
	require.NoError(t, run(t.Context(), testenv.Kubeconfig(t, cfg), &out))

	namespace := requireNamespaceDeleted(t, cfg, out.String())
	_, want, _ := strings.Cut(golden(t), "\n")
	_, got, _ := strings.Cut(out.String(), "\n")
	require.Equal(t, strings.ReplaceAll(want, "default/", namespace+"/"), got)
}

// interrupter cancels a run at its second step.
type interrupter struct {
	strings.Builder
	cancel func()
}

func (i *interrupter) Write(p []byte) (int, error) {
	if strings.HasPrefix(string(p), "\n2.") {
		i.cancel()
	}
	return i.Builder.Write(p)
}

func TestAnInterruptedRunDeletesItsNamespace(t *testing.T) {
	cfg := testenv.Real(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &interrupter{cancel: cancel}
	require.ErrorIs(t, run(ctx, testenv.Kubeconfig(t, cfg), out), context.Canceled)
	require.NotContains(t, out.String(), "\n3.")
	requireNamespaceDeleted(t, cfg, out.String())
}

func TestAMissingKubeconfigIsNamed(t *testing.T) {
	var out strings.Builder
	path := filepath.Join(t.TempDir(), "absent")
	require.ErrorContains(t, run(t.Context(), path, &out), path)
	require.Empty(t, out.String())
}

// requireNamespaceDeleted returns the namespace that the output names.
func requireNamespaceDeleted(t *testing.T, cfg *rest.Config, output string) string {
	t.Helper()
	name := regexp.MustCompile(`kconverge-quickstart-\w+`).FindString(output)
	// No controller runs that would finish the deletion.
	ns, err := corev1client.NewForConfigOrDie(cfg).Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	require.NotNil(t, ns.DeletionTimestamp)
	return name
}
