package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

const (
	migrationJob = `---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: busybox}]}}}}
`
	gatedDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {eno.azure.io/readiness-group: "1"}}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: nginx}]}}
`
)

var (
	migrate = &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "migrate"}}
	web     = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}}
)

func states(lines []line) (all []string) {
	for _, l := range lines {
		all = append(all, l.Name+" "+string(l.State))
	}
	return all
}

func writesOf(cluster *fake.Cluster) []fake.Request {
	return slices.DeleteFunc(cluster.Requests(), func(r fake.Request) bool { return !r.IsWrite() })
}

func TestASetIsAppliedPrunedAndDeleted(t *testing.T) {
	p, cluster := onFake(t)
	a, b := configMap("name: a", ""), configMap("name: b", "")
	assert.Equal(t, output{stdout: "ConfigMap default/a created (ssa), ready\nConfigMap default/b created (ssa), ready\n"},
		p.text(a+b+a, "--set", "app"), "an exact repeat of a manifest counts once")

	before := writesOf(cluster)
	assert.Equal(t, output{stdout: "ConfigMap default/a unchanged, ready\nConfigMap default/b unchanged, ready\n"}, p.text(a+b, "--set", "app"))
	assert.Equal(t, output{stdout: "ConfigMap default/a unchanged\nConfigMap default/b would be deleted\n"}, p.text(a, "--set", "app", "--plan"))
	assert.Equal(t, output{stdout: "ConfigMap default/a would be deleted\nConfigMap default/b would be deleted\n"}, p.run("", "--set", "app", "--delete", "--plan"))
	assert.Contains(t, p.text("# a template rendered nothing", "--set", "app").stderr, "found no object")
	assert.Contains(t, p.run("", "--set", "typo", "--delete").stderr, `warning: the set "typo" has no members`)
	assert.Equal(t, before, writesOf(cluster))

	assert.Equal(t, output{stdout: "ConfigMap default/a unchanged, ready\nConfigMap default/b deleted\n"}, p.text(a, "--set", "app"))
	assert.Equal(t, output{stdout: "ConfigMap default/a deleted\n"}, p.text(b, "--set", "app", "--delete"), "the files do not count")
	left, err := corev1client.NewForConfigOrDie(cluster.Config()).ConfigMaps("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, left.Items)
}

func TestAKindThatHoldsDataIsReleased(t *testing.T) {
	p, _ := onFake(t)
	p.one("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", "--set", "app")

	assert.Regexp(t, "^Namespace shop would be released instead of deleted, because ", p.run("", "--set", "app", "--delete", "--plan").stdout)
	assert.NotContains(t, p.run("", "--set", "app", "--delete", "--plan", "-o", "json").stdout, "AllowDelete")
	out := p.run("", "--set", "app", "--delete")
	assert.Regexp(t, "^Namespace shop released instead of deleted, because .* --allow-delete", out.stdout)
	assert.Contains(t, out.stderr, "first apply it to the set again")
	assert.Equal(t, reconcile.Unchanged, p.one("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").Action)
}

func TestWithoutASetThereIsNoInventoryAndNoMarker(t *testing.T) {
	p, cluster := onFake(t)
	p.one(configMap("name: a", ""))

	all, err := corev1client.NewForConfigOrDie(cluster.Config()).ConfigMaps("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, all.Items, 1)
	assert.Empty(t, all.Items[0].Annotations)
	assert.Empty(t, p.text(configMap("name: a", ""), "--set", "app").stderr, "a set takes in what its own manager wrote")
}

func TestPrunePolicies(t *testing.T) {
	for policy, want := range map[string][]string{
		"when-ready":   {"apply jobs default/migrate"},
		"when-applied": {"apply jobs default/migrate", "delete configmaps default/old"},
		"first":        {"delete configmaps default/old", "apply jobs default/migrate"},
	} {
		p, cluster := onFake(t)
		p.one(configMap("name: old", ""), "--set", "app")
		before := len(writesOf(cluster))

		p.lines(migrationJob, "--set", "app", "--prune", policy)

		var got []string
		for _, write := range writesOf(cluster)[before:] {
			if write.Name == "old" || write.Name == "migrate" {
				got = append(got, write.String())
			}
		}
		assert.Equal(t, want, got, policy)
	}

	p, _ := onFake(t)
	p.one(configMap("name: old", ""), "--set", "app")
	p.one(configMap("name: new", ""), "--set", "app", "--prune", "never")
	assert.Equal(t, []string{"new gone", "old gone"}, states(p.lines("", "--set", "app", "--delete")))
}

func TestWithoutWaitARunSaysWhatItHasLeft(t *testing.T) {
	p, cluster := onFake(t)

	out := p.text(gatedDeployment+migrationJob, "--set", "app")

	assert.Zero(t, out.code)
	assert.Regexp(t, `^Deployment default/web blocked: .*\nJob default/migrate created \(ssa\), waiting: .*\n$`, out.stdout)
	assert.Regexp(t, `^warning: 1 of 2 objects have not had their turn: waiting for Job default/migrate.*--wait\n$`, out.stderr)
	require.NoError(t, cluster.SetReady(migrate))
	assert.Equal(t, []string{"web waiting", "migrate ready"}, states(p.lines(gatedDeployment+migrationJob, "--set", "app")))
}

func TestWaitReportsEachObjectOnce(t *testing.T) {
	p, _ := onFakeWith(t, fake.Options{AutoReady: true})
	p.one(configMap("name: old", ""), "--set", "app")

	assert.Equal(t, output{stdout: "Job default/migrate created (ssa), ready\nDeployment default/web created (ssa), ready\nConfigMap default/old deleted\n"},
		p.text(migrationJob+gatedDeployment, "--set", "app", "--wait", "5m"))
}

func TestWaitFailsWhenItsTimeIsUpOrAJobHasFailed(t *testing.T) {
	p, cluster := onFake(t)
	out := p.text(migrationJob, "--set", "app", "--wait", "50ms")
	assert.Equal(t, 1, out.code)
	assert.Contains(t, out.stderr, "error: the set is not done after 50ms: waiting for Job default/migrate")

	require.NoError(t, cluster.SetFailed(migrate))
	out = p.text(migrationJob+gatedDeployment, "--set", "app", "--wait", "24h")
	assert.Equal(t, 1, out.code)
	assert.Contains(t, out.stdout, "Job default/migrate unchanged, failed: ")
	assert.Equal(t, "error: 1 of 2 objects failed\n", out.stderr)
}

func TestWaitOutlastsAPassingErrorButNotABadManifest(t *testing.T) {
	var attempts atomic.Int32
	p, cluster := onFakeWith(t, fake.Options{Intercept: func(r fake.Request) error {
		if r.IsWrite() && r.Name == "a" && attempts.Add(1) < 3 {
			return apierrors.NewInternalError(errors.New("failed calling webhook"))
		}
		return nil
	}})
	bad := configMap("name: a", "") + configMap("name: b, annotations: {eno.azure.io/readiness-group: soon}", "")
	assert.Equal(t, []string{"a blocked", "b failed"}, states(p.lines(bad, "--set", "app", "--wait", "24h")))
	assert.Empty(t, writesOf(cluster))

	assert.Contains(t, p.one(configMap("name: a", ""), "--set", "app").Error, "webhook")
	assert.Equal(t, output{stdout: "ConfigMap default/a created (ssa), ready\n"}, p.text(configMap("name: a", ""), "--set", "app", "--wait", "5m"))
}

func TestAnErrorOfTheWholeSetIsPrinted(t *testing.T) {
	p, _ := onFake(t)
	out := p.text(configMap("name: a", ""), "--set", "app", "-n", "nowhere")
	assert.Equal(t, 1, out.code)
	assert.Regexp(t, `error: .*inventory.*"nowhere" not found`, out.stderr)
}

func TestADeleteNamesTheFinalizerThatHoldsIt(t *testing.T) {
	p, cluster := onFake(t)
	p.one(configMap("name: a, finalizers: [example.com/backup]", ""), "--set", "app")

	out := p.run("", "--set", "app", "--delete", "--wait", "50ms")
	assert.Equal(t, 1, out.code)
	assert.Regexp(t, `^ConfigMap default/a deleting: .*example.com/backup.*\n$`, out.stdout)

	_, err := corev1client.NewForConfigOrDie(cluster.Config()).ConfigMaps("default").
		Patch(t.Context(), "a", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, output{stdout: "ConfigMap default/a gone\n"}, p.run("", "--set", "app", "--delete", "--wait", "5m"))
}

// terminal calls onDraw whenever something is written to it.
type terminal struct {
	strings.Builder
	onDraw func(text string)
}

func (t *terminal) Write(text []byte) (int, error) {
	t.onDraw(string(text))
	return t.Builder.Write(text)
}

func (p program) onTerminal(ctx context.Context, width int, onDraw func(string), stdin string, args ...string) output {
	var stdout strings.Builder
	stderr := &terminal{onDraw: onDraw}
	code := run(ctx, append([]string{"-f", "-"}, args...), system{
		stdin: strings.NewReader(stdin), stdout: &stdout, stderr: stderr, connect: p.connect,
		progressWidth: func() int { return width }, poll: time.Millisecond,
	})
	return output{code, stdout.String(), stderr.String()}
}

func TestProgressIsOneLineThatIsErasedAtTheEnd(t *testing.T) {
	const width = 50
	p, cluster := onFake(t)

	out := p.onTerminal(t.Context(), width, func(text string) {
		if strings.Contains(text, "Job") {
			assert.NoError(t, cluster.SetReady(migrate))
		} else if strings.Contains(text, "Deployment") {
			assert.NoError(t, cluster.SetReady(web))
		}
	}, migrationJob+gatedDeployment, "--set", "app", "--wait", "5m")

	assert.Zero(t, out.code)
	frames := strings.Split(out.stderr, eraseLine)
	require.Len(t, frames, 4, "%q", out.stderr)
	assert.Contains(t, frames[1], "2 to go: waiting for Job default/migrate")
	assert.Contains(t, frames[2], "1 to go: waiting for Deployment default/web")
	assert.Len(t, []rune(frames[2]), width-1)
	assert.Empty(t, frames[3])
}

func TestAnInterruptedWaitStillReports(t *testing.T) {
	p, _ := onFake(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()

	out := p.onTerminal(ctx, 80, func(string) { interrupt() }, migrationJob, "--set", "app", "--wait", "24h")

	assert.Equal(t, 1, out.code)
	assert.Contains(t, out.stdout, "Job default/migrate created (ssa), waiting")
	assert.Contains(t, out.stderr, "error: interrupted")
}

func TestASetBringsItsOwnNamespaceAndCRD(t *testing.T) {
	p, name := onServer(t, testenv.Real(t)), "t"+rand.String(8)
	input := strings.ReplaceAll(strings.Replace(bundle, `disable-reconciliation: "true"`, `readiness-group: "1"`, 1), "NAME", name)
	args := []string{"-n", name, "--set", "bundle"}

	plan, applied := p.lines(input, append(args, "--plan")...), p.lines(input, args...)

	assert.Equal(t, summaries(applied), summaries(plan))
	require.Len(t, applied, 6)
	for _, l := range applied {
		assert.Equal(t, reconcile.Created, l.Action, l)
		assert.Equal(t, reconcile.StateReady, l.State, l)
	}
	assert.ElementsMatch(t, []string{"w gone", "c gone", "paused gone", name + " gone", "widgets." + name + ".example released", name + " released"},
		states(p.lines("", append(args, "--delete", "--wait", "2m")...)))
}

func TestAllowDeleteOffersOnlyKindsThatHoldData(t *testing.T) {
	for _, kind := range dataKinds {
		assert.True(t, kinds.MayHoldData(schema.ParseGroupKind(kind)), kind)
	}
}

func TestAllowDeleteHoldsForPruningAndForDeleting(t *testing.T) {
	const volumeClaim = `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`
	cfg := testenv.Real(t)
	p, namespace := onServer(t, cfg), testenv.Namespace(t, cfg)
	definition := strings.ReplaceAll(widgetCRD, "NAME", namespace)
	args := []string{"-n", namespace, "--set", "app", "--allow-delete", "CustomResourceDefinition.apiextensions.k8s.io"}
	p.lines(volumeClaim+definition, args...)

	assert.Equal(t, []string{"data ready", "widgets." + namespace + ".example gone"}, states(p.lines(volumeClaim, append(args, "--wait", "2m")...)))
	assert.Equal(t, reconcile.StateReleased, p.one("", append(args, "--delete", "--plan")...).State, "only the kinds that are named")

	p.one("", append(args, "--delete", "--allow-delete", "PersistentVolumeClaim")...)
	live, err := corev1client.NewForConfigOrDie(cfg).PersistentVolumeClaims(namespace).Get(t.Context(), "data", metav1.GetOptions{})
	require.NoError(t, err, "no controller removes its protection here")
	assert.NotNil(t, live.DeletionTimestamp)
}
