package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/testenv"
)

// controlPlane is a real API server and controller manager, with config/ installed.
type controlPlane struct {
	// operator has only the shipped RBAC.
	admin, operator *rest.Config
	person          client.Client
}

func startControlPlane(t *testing.T) *controlPlane {
	server := testenv.StartEnforcingOwners(t)
	c, err := client.New(server.Config(), client.Options{Scheme: scheme})
	require.NoError(t, err)
	require.NoError(t, c.Create(t.Context(), crd()))
	install(t, c, "config/rbac.yaml")
	eventually(t, func(t *assert.CollectT) { assert.NoError(t, c.List(context.Background(), &AppList{})) })
	server.RunControllers(t, "deployment", "replicaset", "job", "horizontalpodautoscaling", "garbagecollector", "clusterrole-aggregation")

	operator := testenv.AsServiceAccount(t, server.Config(), operatorName, operatorName)
	testenv.AwaitRule(t, operator, "", rbacv1.PolicyRule{APIGroups: []string{"demo.example.com"}, Resources: []string{"apps"}, Verbs: []string{"list"}})
	return &controlPlane{admin: server.Config(), operator: operator, person: client.WithFieldOwner(c, "kubectl-edit")}
}

func install(t *testing.T, c client.Client, path string) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		obj := &unstructured.Unstructured{}
		err := decoder.Decode(obj)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		require.NoError(t, c.Create(t.Context(), obj, client.FieldValidation("Strict")))
	}
}

// site is a namespace with one App and an operator of its own.
type site struct {
	*controlPlane
	t        *testing.T
	strategy annotations.Strategy
	app      *App
	traffic  *traffic
	stop     func()
	pokes    int
}

// newSite returns once the sample, without autoscaling, has converged.
func (p *controlPlane) newSite(t *testing.T, strategy annotations.Strategy) *site {
	s := &site{controlPlane: p, t: t, strategy: strategy, app: sample(), traffic: &traffic{}}
	s.app.Namespace, s.app.Spec.Autoscaling = testenv.Namespace(t, p.admin), nil
	if strategy == annotations.Replace {
		s.app.Annotations["eno.azure.io/replace"] = "true"
	}
	t.Cleanup(func() { assert.Empty(t, s.traffic.matching("-> 403"), "requests that the shipped RBAC does not allow") })
	s.startOperator()
	require.NoError(t, s.person.Create(t.Context(), s.app))
	s.awaitConverged()
	return s
}

func (s *site) startOperator() {
	opts := options{namespace: s.app.Namespace, disableSSA: s.strategy == annotations.Merge}
	manager, err := newManager(s.traffic.watch(s.operator), opts, newLogger(io.Discard, slog.LevelError))
	require.NoError(s.t, err)
	s.stop = background(s.t, manager.Start)
}

// background runs work until the test ends or stop is called.
func background(t *testing.T, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, tick)
}

func (s *site) edit(obj client.Object, patchType types.PatchType, patch string) {
	s.t.Helper()
	require.NoError(s.t, s.person.Patch(s.t.Context(), obj, client.RawPatch(patchType, []byte(patch))))
}

// change edits the App's spec, and waits for the operator.
func (s *site) change(spec string) {
	s.t.Helper()
	s.edit(s.app, types.MergePatchType, `{"spec":`+spec+`}`)
	s.awaitConverged()
}

// awaitConverged waits until the operator has seen the App, and the Deployment controller the Deployment.
func (s *site) awaitConverged() {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		app := live(t, s.person, s.app)
		require.True(t, meta.IsStatusConditionTrue(app.Status.Conditions, conditionConverged), app.Status)
		require.Equal(t, app.Generation, app.Status.Conditions[0].ObservedGeneration)
		web := live(t, s.person, deployment(app))
		assert.Equal(t, web.Generation, web.Status.ObservedGeneration)
		assert.Contains(t, web.Annotations, revisionKey)
	})
}

func (s *site) awaitEvent(reason, part string) {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		var events corev1.EventList
		require.NoError(t, s.person.List(context.Background(), &events, client.InNamespace(s.app.Namespace),
			client.MatchingFields{"involvedObject.uid": string(s.app.UID), "reason": reason}))
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		assert.Contains(t, strings.Join(messages, "\n"), part)
	})
}

// forcePasses has the operator begin and end at least n passes, by touching the App.
func (s *site) forcePasses(n int) {
	s.t.Helper()
	// The first to be counted may have begun before.
	want := outcomeCount(s.t, s.app.Namespace, "Deployment") + n + 1
	eventually(s.t, func(t *assert.CollectT) {
		s.pokes++
		poke := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/poke":"%d"}}}`, s.pokes)
		require.NoError(t, s.person.Patch(context.Background(), s.app.DeepCopy(), client.RawPatch(types.MergePatchType, poke)))
		assert.GreaterOrEqual(t, outcomeCount(t, s.app.Namespace, "Deployment"), want)
	})
}

// assertQuiet requires that further passes write nothing, in this operator and in one that has just started.
func (s *site) assertQuiet() {
	s.t.Helper()
	s.awaitConverged()
	s.forcePasses(2)
	before := s.traffic.writes()
	require.NotEmpty(s.t, before)
	s.forcePasses(5)
	s.stop()
	s.startOperator()
	s.forcePasses(2)
	assert.Empty(s.t, s.traffic.writes()[len(before):])
}

// outcomeCount sums the operator's Prometheus series that have all these label values.
func outcomeCount(t require.TestingT, values ...string) (sum int) {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() != "app_operator_outcomes_total" {
			continue
		}
		for _, series := range family.GetMetric() {
			lacking := slices.Clone(values)
			for _, label := range series.GetLabel() {
				lacking = slices.DeleteFunc(lacking, func(value string) bool { return value == label.GetValue() })
			}
			if len(lacking) == 0 {
				sum += int(series.GetCounter().GetValue())
			}
		}
	}
	return sum
}
