package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	job    = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "greeter", Name: "migrate"}}
	server = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "greeter", Name: "server"}}
)

// site is a cluster on which no pod runs unless the test says so.
type site struct {
	t      *testing.T
	config *rest.Config
	client client.Client
}

func newSite(t *testing.T, cfg *rest.Config) site {
	c, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	return site{t, cfg, c}
}

// outputFunc calls itself with each line that is written.
type outputFunc func(line string)

func (f outputFunc) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

// install runs a new installer, and interrupts it at the first wait whose message has stopAt in it.
func (s site) install(release, stopAt string) (output string, err error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	interrupted := false
	addon := s.newInstaller(outputFunc(func(line string) {
		if output += line; stopAt != "" && strings.Contains(line, "waiting for "+stopAt) {
			interrupted = true
			cancel()
		}
	}))
	err = addon.install(ctx, release)
	require.Equal(s.t, stopAt != "", interrupted, "%s%v", output, err)
	if interrupted && errors.Is(err, context.Canceled) {
		err = nil
	}
	return output, err
}

func (s site) mustInstall(release, stopAt string) string {
	s.t.Helper()
	output, err := s.install(release, stopAt)
	require.NoError(s.t, err, output)
	return output
}

func (s site) newInstaller(out io.Writer) *installer {
	addon, err := newInstaller(s.config, out)
	require.NoError(s.t, err)
	addon.after = func(time.Duration) <-chan time.Time { return time.After(50 * time.Millisecond) }
	return addon
}

// existing lists those objects of all releases that the cluster has.
func (s site) existing() (names []string) {
	objects, err := manifest.ReadFS(manifests, "manifests/*")
	require.NoError(s.t, err)
	seen := map[string]bool{}
	for _, obj := range objects {
		name := obj.GetKind() + " " + obj.GetName()
		if !seen[name] && s.has(obj) {
			names = append(names, name)
		}
		seen[name] = true
	}
	return names
}

func (s site) has(obj *unstructured.Unstructured) bool {
	err := s.client.Get(s.t.Context(), client.ObjectKey{Namespace: "greeter", Name: obj.GetName()}, obj)
	if !apierrors.IsNotFound(err) {
		require.NoError(s.t, err)
	}
	return err == nil
}

func (s site) image() string {
	live := server.DeepCopy()
	require.NoError(s.t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(live), live))
	return live.Spec.Template.Spec.Containers[0].Image
}

// finish writes the status that Kubernetes' controllers give a complete Job or a finished rollout.
func (s site) finish(named client.Object) {
	const at = "2025-01-01T00:00:00Z"
	switch live := named.DeepCopyObject().(type) {
	case *batchv1.Job:
		require.NoError(s.t, s.client.Status().Patch(s.t.Context(), live, client.RawPatch(types.MergePatchType, []byte(
			`{"status":{"succeeded":1,"startTime":"`+at+`","completionTime":"`+at+`",
			"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`))))
	case *appsv1.Deployment:
		require.NoError(s.t, s.client.Get(s.t.Context(), client.ObjectKeyFromObject(live), live))
		live.Status = appsv1.DeploymentStatus{ObservedGeneration: live.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		require.NoError(s.t, s.client.Status().Update(s.t.Context(), live))
	}
}

func greeting(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "addon.example.com/v1", "kind": "Greeting", "metadata": map[string]any{"name": name},
	}}
}

func TestInstallUpgradeAndUninstall(t *testing.T) {
	t.Run("fake", func(t *testing.T) { installUpgradeAndUninstall(t, fake.New(t, fake.Options{}).Config(), nil) })
	t.Run("real", func(t *testing.T) {
		cfg := testenv.Real(t)
		installUpgradeAndUninstall(t, cfg, []string{"--kubeconfig", testenv.Kubeconfig(t, cfg), "uninstall"})
	})
}

// installUpgradeAndUninstall uninstalls through the command line, if it is given one.
func installUpgradeAndUninstall(t *testing.T, cfg *rest.Config, uninstall []string) {
	s := newSite(t, cfg)

	s.mustInstall("v1", "Job greeter/migrate")
	assert.NotContains(t, s.existing(), "Deployment server", "the Job gates the Deployment")
	s.finish(job)
	s.mustInstall("v1", "Deployment greeter/server")
	assert.NotContains(t, s.existing(), "Greeting default", "the Deployment gates the Greeting")
	s.finish(server)
	assert.Equal(t, "  Greeting default created (ssa)\n", s.mustInstall("v1", ""))
	assert.Empty(t, s.mustInstall("v1", ""), "a repeat writes nothing")

	assert.Contains(t, s.mustInstall("v2", "Job greeter/migrate"), "Job greeter/migrate recreated")
	assert.Equal(t, "busybox:1.36", s.image(), "the old Job's success does not count")
	s.finish(job)
	s.mustInstall("v2", "Deployment greeter/server")
	assert.Equal(t, "busybox:1.37", s.image())
	assert.Contains(t, s.existing(), "ConfigMap pages-v1", "old pods still need it")
	s.finish(server)
	s.mustInstall("v2", "")
	assert.ElementsMatch(t, []string{
		"Namespace greeter", "ServiceAccount greeter", "ClusterRole greeter", "ClusterRoleBinding greeter",
		"CustomResourceDefinition greetings.addon.example.com", "Greeting default", "Job migrate", "Deployment server", "ConfigMap pages-v2",
	}, s.existing())
	upgraded := greeting("default")
	require.True(t, s.has(upgraded))
	assert.Equal(t, map[string]any{"text": "Hello", "language": "en"}, upgraded.Object["spec"])

	if uninstall != nil {
		require.NoError(t, run(t.Context(), uninstall, io.Discard))
	} else {
		require.NoError(t, s.newInstaller(io.Discard).uninstall(t.Context()))
	}
	assert.Equal(t, []string{"Namespace greeter"}, s.existing())
	var inventories corev1.ConfigMapList
	require.NoError(t, s.client.List(t.Context(), &inventories, client.InNamespace("greeter")))
	assert.Empty(t, inventories.Items)
}

func TestAFailedMigrationLeavesTheOldReleaseRunning(t *testing.T) {
	cluster := fake.New(t, fake.Options{AutoReady: true})
	s := newSite(t, cluster.Config())
	s.mustInstall("v1", "")
	s.mustInstall("v2", "Job greeter/migrate")
	require.NoError(t, cluster.SetFailed(job))

	_, err := s.install("v2", "")

	require.ErrorContains(t, err, "Job greeter/migrate")
	assert.Equal(t, "busybox:1.36", s.image())
	assert.Contains(t, s.existing(), "ConfigMap pages-v1")

	require.NoError(t, s.client.Delete(t.Context(), job.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	s.mustInstall("v2", "")
	assert.Equal(t, "busybox:1.37", s.image())
}

func TestAnUninstallKeepsTheGreetingsOfUsers(t *testing.T) {
	s := newSite(t, fake.New(t, fake.Options{AutoReady: true}).Config())
	s.mustInstall("v2", "")
	require.NoError(t, s.client.Create(t.Context(), greeting("mine")))

	require.NoError(t, s.newInstaller(io.Discard).uninstall(t.Context()))

	assert.Equal(t, []string{"Namespace greeter", "CustomResourceDefinition greetings.addon.example.com"}, s.existing())
	assert.True(t, s.has(greeting("mine")))
}

func TestTheTour(t *testing.T) {
	want, err := os.ReadFile("testdata/tour.txt")
	require.NoError(t, err)
	var out strings.Builder

	require.NoError(t, run(t.Context(), nil, &out))

	assert.Equal(t, string(want), out.String())
}

func TestBadArgumentsAreRefused(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, args := range map[string][]string{
		`"install v3" is not a command`:   {"--kubeconfig", missing, "install", "v3"},
		`"uninstall v1" is not a command`: {"--kubeconfig", missing, "uninstall", "v1"},
		`"" is not a command`:             {"--kubeconfig", missing},
		"pass --kubeconfig before it":     {"uninstall"},
		"a time above zero":               {"--timeout", "0"},
		missing:                           {"--kubeconfig", missing, "install", "v1"},
	} {
		assert.ErrorContains(t, run(t.Context(), args, io.Discard), want)
	}
}
