package explore_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake/explore"
)

func keepsSettings(ctx context.Context, c clients, app *App) error {
	return ensureConfigMap(ctx, c, app, "settings", app.Spec.Version)
}

func TestThereIsARunForEachRequestAndEachFaultThatFits(t *testing.T) {
	report, err := explore.Run(t.Context(), onApp(keepsSettings, upgrade))

	require.NoError(t, err)
	// Each step has two passes of two reads. A create cannot be raced, and no step can come before the last.
	const reads, create, update = 4*2 + 4*1, 5, 5
	assert.Equal(t, explore.Report{Runs: reads + create + update}, report)
}

func TestWhatTheControllerSeesOfEachFault(t *testing.T) {
	var mu sync.Mutex
	seen := sets.New[string]()
	s := onApp(func(ctx context.Context, c clients, _ *App) error {
		settings := &corev1.ConfigMap{}
		if err := c.live.Get(ctx, key("settings"), settings); err != nil || settings.Data["value"] == "new" {
			return err
		}
		settings.Data["value"] = "new"
		err := c.Update(ctx, settings)
		read := func(c client.Client) string {
			var list corev1.ConfigMapList
			if c.List(context.WithoutCancel(ctx), &list, client.MatchingFields{"metadata.name": "settings"}) != nil {
				return "unreadable"
			}
			return fmt.Sprint(list.Items[0].Data["value"], len(list.Items[0].Annotations))
		}
		story := fmt.Sprintf("error %t %s, live %s, cached %s", err != nil, apierrors.ReasonForError(err), read(c.live), read(c))
		mu.Lock()
		defer mu.Unlock()
		seen.Insert(story)
		return err
	})
	s.Cluster.Objects = append(s.Cluster.Objects, configMap("settings", "old"))

	assert.Empty(t, mustExplore(t, s))

	assert.ElementsMatch(t, []string{
		"error false , live new0, cached new0",
		"error false , live unreadable, cached new0",
		"error false , live new0, cached unreadable",
		"error true InternalError, live old0, cached old0",
		"error true , live new0, cached new0",
		"error true , live unreadable, cached unreadable",
		"error true Conflict, live old1, cached old1",
		"error false , live new1, cached new1",
		"error false , live new0, cached old0",
	}, sets.List(seen))
}

func TestAScenarioThatCannotBeExploredIsAnError(t *testing.T) {
	errMine := errors.New("my error")
	with := func(change func(*explore.Scenario)) explore.Scenario {
		s := onApp(keepsSettings, upgrade)
		change(&s)
		return s
	}
	starting := func(reconcile func(context.Context) error, err error) explore.Scenario {
		return explore.Scenario{Start: func(_, _ *rest.Config) (func(context.Context) error, error) { return reconcile, err }}
	}
	failing := func(context.Context, *rest.Config) error { return errMine }
	for want, s := range map[string]explore.Scenario{
		"the scenario has no Start":                     {},
		`the step "step 1" has no Do`:                   onApp(keepsSettings, explore.Step{}),
		"seeding the fake cluster":                      with(func(s *explore.Scenario) { s.Cluster.Scheme = nil }),
		"the call of Start fails: my error":             starting(nil, errMine),
		"it returns no reconcile function":              starting(nil, nil),
		"the controller sends no request":               starting(func(context.Context) error { return nil }, nil),
		"after 100 passes it still returns: my error":   starting(func(context.Context) error { return errMine }, nil),
		"reconcile panics at explore_test.go":           starting(func(context.Context) error { panic("mine") }, nil),
		`at "mine": the step fails: my error`:           onApp(keepsSettings, explore.Step{Name: "mine", Do: failing}),
		`at "start": the invariant is broken: my error`: with(func(s *explore.Scenario) { s.Invariant = failing }),
		"it still changes status.count of App default/shop": onApp(func(ctx context.Context, c clients, app *App) error {
			return setStatus(ctx, c, app, func(s *AppStatus) { s.Count++ })
		}),
		"the controller watches secrets": {Start: func(_, cached *rest.Config) (func(context.Context) error, error) {
			_, err := kubernetes.NewForConfigOrDie(cached).CoreV1().Secrets("").Watch(context.Background(), metav1.ListOptions{})
			return nil, err
		}},
	} {
		t.Run(want, func(t *testing.T) {
			report, err := explore.Run(t.Context(), s)
			assert.ErrorContains(t, err, want)
			assert.Zero(t, report)
		})
	}
}

func TestTooManyRunsAreAnError(t *testing.T) {
	_, err := explore.RunWithin(t.Context(), onApp(keepsSettings, upgrade), time.Minute, 21)

	assert.ErrorContains(t, err, "the scenario needs 22 runs, and the limit is 21")
}

func TestRunsThatMissTheirRequestAreAnError(t *testing.T) {
	var starts atomic.Int32
	_, err := explore.Run(t.Context(), onAppWithMemory(func() reconciler {
		if starts.Add(1) <= 2 {
			return keepsSettings
		}
		return func(context.Context, clients, *App) error { return nil }
	}))

	assert.ErrorContains(t, err, "7 of 8 runs did not send the request")
}

func TestAHangEndsAtTheLimit(t *testing.T) {
	release := make(chan struct{})
	t.Cleanup(func() { close(release) })
	t.Run("undisturbed", func(t *testing.T) {
		t.Parallel()
		_, err := explore.RunWithin(t.Context(), explore.Scenario{Start: func(_, _ *rest.Config) (func(context.Context) error, error) {
			return func(context.Context) error { <-release; return nil }, nil
		}}, time.Second, 100)

		assert.ErrorContains(t, err, "reconcile hangs: it has not returned within the limit of 1s")
	})
	t.Run("after a fault", func(t *testing.T) {
		t.Parallel()
		s := onApp(func(ctx context.Context, c clients, app *App) error {
			if err := keepsSettings(ctx, c, app); apierrors.IsConflict(err) {
				<-ctx.Done()
			} else if err != nil {
				return err
			}
			return nil
		}, upgrade)
		mustExplore(t, onApp(keepsSettings)) // The first cluster of a process is slow.

		report, err := explore.RunWithin(t.Context(), s, 5*time.Second, 100)

		require.NoError(t, err)
		assert.Equal(t, []string{
			`upgrade | update configmaps default/settings | race | after "upgrade", reconcile hangs: it has not returned within the limit of 5s`,
		}, summarize(report))
	})
}

func TestACrashedProcessThatRetriesForEverIsLeftBehind(t *testing.T) {
	assert.Empty(t, mustExplore(t, onApp(func(ctx context.Context, c clients, app *App) error {
		for ctx = context.WithoutCancel(ctx); client.IgnoreAlreadyExists(c.Create(ctx, owned(app, claim("data")))) != nil; {
			time.Sleep(time.Millisecond)
		}
		return nil
	})))
}

func TestACancelledExplorationIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := explore.Run(ctx, onApp(func(ctx context.Context, c clients, app *App) error {
		err := keepsSettings(ctx, c, app)
		if err != nil {
			cancel()
		}
		return err
	}, upgrade))

	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, report.Findings)
}

func TestNoSecretsValueIsQuoted(t *testing.T) {
	const password = "hunter2-hunter2"
	leak := fmt.Errorf("%s %s %v", password, base64.StdEncoding.EncodeToString([]byte(password)), []byte(password))
	afterAFault := func(react func(context.Context, clients, *App) error) explore.Scenario {
		s := onAppWithMemory(func() reconciler {
			failed := false
			return func(ctx context.Context, c clients, app *App) error {
				if failed = failed || apierrors.IsInternalError(keepsSettings(ctx, c, app)); failed {
					return react(ctx, c, app)
				}
				return keepsSettings(ctx, c, app)
			}
		})
		s.Cluster.Objects = append(s.Cluster.Objects, secret("db", password), configMap("settings", "v1"))
		return s
	}
	for want, react := range map[string]reconciler{
		"it still returns: <redacted> <redacted> <redacted>": func(context.Context, clients, *App) error { return leak },
		"panics at explore_test.go: <redacted> *":            func(context.Context, clients, *App) error { panic(password + " " + rand.Text()) },
		`data.value is "db://<redacted>"; undisturbed, "v1"`: func(ctx context.Context, c clients, app *App) error {
			return ensureConfigMap(ctx, c, app, "settings", "db://"+password)
		},
		"Secret default/db: data.password has another value than undisturbed": func(ctx context.Context, c clients, _ *App) error {
			return c.Update(ctx, secret("db", "abc"))
		},
	} {
		findings := strings.Join(mustExplore(t, afterAFault(react)), "\n")
		assert.Contains(t, findings, want)
		assert.NotContains(t, findings, "hunter2")
	}

	s := afterAFault(nil)
	s.Invariant = func(context.Context, *rest.Config) error { return leak }
	_, err := explore.Run(t.Context(), s)
	assert.ErrorContains(t, err, "the invariant is broken: <redacted> <redacted> <redacted>")
	assert.ErrorIs(t, err, leak)
}

func TestTestReportsACauseOnceAndReplaysOneRun(t *testing.T) {
	const child = "EXPLORE_TEST_CHILD"
	if os.Getenv(child) != "" {
		explore.Test(t, swallowedError(true))
		return
	}
	results := func(pattern string) (output string, failed, all []string) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", pattern)
		cmd.Env = append(os.Environ(), child+"=1")
		out, err := cmd.CombinedOutput()
		require.Error(t, err, "%s", out)
		for _, match := range regexp.MustCompile(`--- (\w+): (\S+/\S+)`).FindAllStringSubmatch(string(out), -1) {
			if all = append(all, match[2]); match[1] == "FAIL" {
				failed = append(failed, match[2])
			}
		}
		return string(out), failed, all
	}

	output, failed, all := results(t.Name())
	report, err := explore.Run(t.Context(), swallowedError(true))
	require.NoError(t, err)
	assert.Len(t, all, report.Runs)
	assert.Equal(t, []string{t.Name() + "/0_start/create_configmaps_default_shop-0_1_failure"}, failed)
	assert.Contains(t, output, `problem: after "start", ConfigMap default/shop-0 is missing`)
	assert.Contains(t, output, "with the same cause as 0_start/create_configmaps_default_shop-0_1_failure")

	other := t.Name() + "/0_start/get_configmaps_default_shop-1_1_failure"
	_, failed, all = results(other)
	assert.Equal(t, []string{other}, failed)
	assert.Equal(t, failed, all)
}

// BenchmarkFiveMembersAndThreeSteps explores a controller-runtime reconciler with a finalizer and a status.
func BenchmarkFiveMembersAndThreeSteps(b *testing.B) {
	s := onApp(func(ctx context.Context, c clients, app *App) error {
		if app.DeletionTimestamp != nil {
			return dropFinalizer(ctx, c, app)
		}
		if err := ensureFinalizer(ctx, c, app); err != nil {
			return err
		}
		password, err := ensurePassword(ctx, c, app)
		if err != nil {
			return err
		}
		_, err = ensureDeployment(ctx, c, app, map[string]string{"checksum": hash(password)})
		err = errors.Join(err,
			ensureConfigMap(ctx, c, app, "settings", app.Spec.Version),
			ensureConfigMap(ctx, c, app, "size", fmt.Sprint(app.Spec.Size)),
			ensureJob(ctx, c, app, true))
		if err != nil {
			return err
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.ObservedGeneration = app.Generation })
	}, upgrade, grow, remove)
	for b.Loop() {
		report, err := explore.Run(b.Context(), s)
		require.NoError(b, err)
		require.Empty(b, report.Findings)
		b.ReportMetric(float64(report.Runs), "runs")
	}
}
