package conformance

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

// commands run in testdata/kubectl. Each has its exit code, and a part of what it prints.
var commands = []struct {
	line   string
	code   int
	prints string
}{
	{"create namespace $ns", 0, "created"},
	{"apply -f crd.yaml", 0, "created"},
	{"wait --for=condition=Established -f crd.yaml", 0, "condition met"},
	{"apply -f crd.yaml", 0, "unchanged"},
	{"apply -f first.yaml", 0, "deployment.apps/web created"},
	{"apply -f first.yaml", 0, "service/web unchanged"},
	{"diff -f first.yaml", 0, ""},
	{"diff -f second.yaml", 1, "image: web:2"},
	{"get -f first.yaml", 0, "UP-TO-DATE"},
	{"apply -f second.yaml", 0, "deployment.apps/web configured"},
	{"get -f second.yaml -o wide --show-labels", 0, "web:2"},
	{"get deployment web -o jsonpath={.spec}", 0, "NEW"},
	{"apply --server-side -f first.yaml", 0, "serverside-applied"},
	{"scale deployment web --replicas=3", 0, "scaled"},
	{"apply -f typo.yaml", 1, `unknown field "date"`},
	{"apply -f list.yaml", 0, "cronjob.batch/a created"},
	{"get -f list.yaml -o wide", 0, "SCHEDULE"},
	{"get namespace $ns", 0, "Active"},
	{"get services --sort-by=.spec.type", 0, "ExternalName"},
	{"explain deployment.spec.paused", 0, "FIELD: paused <boolean>"},
	{"auth can-i delete pods", 0, "yes"},
	{"delete -f second.yaml", 0, "deleted"},
	{"get deployment web", 1, "NotFound"},
	{"delete -f crd.yaml", 0, "deleted"},
}

func TestKubectl(t *testing.T) {
	program := os.Getenv("KCONVERGE_KUBECTL")
	if program == "" {
		testenv.Missing(t, "no kubectl: KCONVERGE_KUBECTL is not set")
	}
	namespace := "story-" + rand.String(8)
	theirs := runKubectl(t, program, testenv.Kubeconfig(t, testenv.Real(t)), namespace)
	for name, opts := range map[string]fake.Options{"default": {}, "envtest": {Envtest: true}} {
		t.Run(name, func(t *testing.T) {
			kubeconfig, err := fake.New(t, opts).Kubeconfig()
			require.NoError(t, err)
			path := filepath.Join(t.TempDir(), "kubeconfig")
			require.NoError(t, os.WriteFile(path, kubeconfig, 0o600))
			for i, ours := range runKubectl(t, program, path, namespace) {
				assert.Empty(t, difference(theirs[i], ours), "kubectl %s (-real +fake)", commands[i].line)
			}
		})
	}
}

var (
	// varying matches ages, resourceVersions, and the temporary files that kubectl diff names.
	varying = regexp.MustCompile(`(?m)\b(\d+m)?\d+[sm]\b|resourceVersion: .*|^(diff|---|\+\+\+) .*`)
	padding = regexp.MustCompile(` +`)
)

func runKubectl(t *testing.T, program, kubeconfig, namespace string) (outputs []string) {
	flags := []string{"--kubeconfig=" + kubeconfig, "--cache-dir=" + t.TempDir(), "--namespace=" + namespace}
	for _, command := range commands {
		cmd := exec.CommandContext(t.Context(), program, append(strings.Fields(strings.ReplaceAll(command.line, "$ns", namespace)), flags...)...)
		cmd.Dir = "testdata/kubectl"
		output, err := cmd.CombinedOutput()
		if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) {
			require.NoError(t, err)
		}
		assert.Equal(t, command.code, cmd.ProcessState.ExitCode(), "kubectl %s: %s", command.line, output)
		assert.Contains(t, string(output), command.prints, "kubectl %s", command.line)
		outputs = append(outputs, padding.ReplaceAllString(varying.ReplaceAllString(symbols{}.string(string(output)), "<varies>"), " "))
	}
	return outputs
}
