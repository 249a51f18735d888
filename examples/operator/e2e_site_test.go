package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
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
	for _, obj := range installation() {
		require.NoError(t, c.Create(t.Context(), obj.(client.Object), client.FieldValidation("Strict")))
	}
	eventually(t, func(t *assert.CollectT) { assert.NoError(t, c.List(context.Background(), &AppList{})) })
	server.RunControllers(t, "deployment", "replicaset", "job", "horizontalpodautoscaling", "garbagecollector", "clusterrole-aggregation")

	operator := testenv.AsServiceAccount(t, server.Config(), operatorName, operatorName)
	testenv.AwaitRule(t, operator, "", rbacv1.PolicyRule{APIGroups: []string{"demo.example.com"}, Resources: []string{"apps"}, Verbs: []string{"list"}})
	return &controlPlane{admin: server.Config(), operator: operator, person: client.WithFieldOwner(c, "kubectl-edit")}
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

	mu sync.Mutex
	// outcomes has the kind, action and strategy of each that the operator has observed.
	outcomes [][]string
}

// newSite returns once the sample, without autoscaling, is applied.
func (p *controlPlane) newSite(t *testing.T, strategy annotations.Strategy) *site {
	s := p.emptySite(t, strategy)
	s.app.Spec.Autoscaling = nil
	s.startOperator()
	require.NoError(t, s.person.Create(t.Context(), s.app))
	s.awaitApplied()
	return s
}

// emptySite has no operator yet, and its App is not created.
func (p *controlPlane) emptySite(t *testing.T, strategy annotations.Strategy) *site {
	s := &site{controlPlane: p, t: t, strategy: strategy, app: sample(), traffic: &traffic{}}
	s.app.Namespace = testenv.Namespace(t, p.admin)
	if strategy == annotations.Replace {
		s.app.Annotations["eno.azure.io/replace"] = "true"
	}
	t.Cleanup(func() { assert.Empty(t, s.traffic.matching("-> 403"), "requests that the shipped RBAC does not allow") })
	return s
}

func (s *site) startOperator() {
	opts := options{namespace: s.app.Namespace, disableSSA: s.strategy == annotations.Merge, observe: s.observe}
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
	s.awaitApplied()
}

// awaitApplied waits until the operator has applied the App, and the Deployment controller has seen the Deployment.
func (s *site) awaitApplied() {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		app := live(t, s.person, s.app)
		condition := conditionOf(t, app)
		require.Equal(t, app.Generation, condition.ObservedGeneration)
		require.Contains(t, []string{"Ready", "Progressing"}, condition.Reason, condition.Message)
		require.NotContains(t, condition.Message, "recreated")
		web := live(t, s.person, deployment(app))
		assert.Equal(t, web.Generation, web.Status.ObservedGeneration)
		assert.Contains(t, web.Annotations, revisionKey)
	})
}

func (s *site) pods(t require.TestingT) []corev1.Pod {
	var list corev1.PodList
	require.NoError(t, s.person.List(context.Background(), &list, client.InNamespace(s.app.Namespace)))
	return list.Items
}

// runPods plays the kubelet until the App is converged: the Job's pod succeeds, and the others are ready.
func (s *site) runPods() {
	s.t.Helper()
	eventually(s.t, func(t *assert.CollectT) {
		for _, pod := range s.pods(t) {
			status := `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
			if pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
				status = `{"status":{"phase":"Succeeded"}}`
			}
			require.NoError(t, s.person.Status().Patch(context.Background(), &pod, client.RawPatch(types.MergePatchType, []byte(status))))
		}
		app := live(t, s.person, s.app)
		assert.Equal(t, metav1.ConditionTrue, conditionOf(t, app).Status, app.Status)
		assert.Equal(t, app.Spec.Replicas, app.Status.ReadyReplicas)
		assert.Equal(t, app.Spec.Replicas, live(t, s.person, deployment(app)).Status.AvailableReplicas)
		assert.NotNil(t, live(t, s.person, migration(app)).Status.CompletionTime)
	})
}

func (s *site) deleteApp() {
	s.t.Helper()
	require.NoError(s.t, s.person.Delete(s.t.Context(), s.app))
	s.awaitNothingLeft()
}

// awaitNothingLeft requires that the App takes everything with it, the pods and the inventory too.
func (s *site) awaitNothingLeft() {
	s.t.Helper()
	named := sample()
	named.Namespace = s.app.Namespace
	eventually(s.t, func(t *assert.CollectT) {
		for _, obj := range append(membersOf(named), named) {
			assert.True(t, isGone(s.person, obj), "%T", obj)
		}
		var inventories corev1.ConfigMapList
		require.NoError(t, s.person.List(context.Background(), &inventories, client.InNamespace(named.Namespace)))
		assert.Empty(t, inventories.Items)
		assert.Empty(t, s.pods(t))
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
	want := s.outcomeCount("Deployment") + n + 1
	eventually(s.t, func(t *assert.CollectT) {
		s.pokes++
		poke := fmt.Appendf(nil, `{"metadata":{"annotations":{"example.com/poke":"%d"}}}`, s.pokes)
		require.NoError(t, s.person.Patch(context.Background(), s.app.DeepCopy(), client.RawPatch(types.MergePatchType, poke)))
		assert.GreaterOrEqual(t, s.outcomeCount("Deployment"), want)
	})
}

// assertQuiet requires that further passes write nothing, in this operator and in one that has just started.
func (s *site) assertQuiet() {
	s.t.Helper()
	s.awaitApplied()
	s.forcePasses(2)
	before := s.traffic.writes()
	require.NotEmpty(s.t, before)
	s.forcePasses(5)
	s.stop()
	s.startOperator()
	s.forcePasses(2)
	assert.Empty(s.t, s.traffic.writes()[len(before):])
}

func (s *site) observe(_ context.Context, result kreconcile.Result, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outcomes = append(s.outcomes, []string{result.Ref.Kind, string(result.Action), string(result.Strategy)})
}

// outcomeCount counts those that start with these values.
func (s *site) outcomeCount(values ...string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, observed := range s.outcomes {
		if slices.Equal(observed[:len(values)], values) {
			count++
		}
	}
	return count
}
