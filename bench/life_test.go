//go:build linux

package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/internal/testenv"
)

// lifePhases is what happens to every parent. run returns the time that counts.
var lifePhases = []struct {
	name   string
	run    func(*life) time.Duration
	atRest bool
}{
	{name: "bring-up", run: (*life).bringUp},
	{name: "ready", run: (*life).becomeReady},
	{name: "change", run: func(l *life) time.Duration { return l.edit(`{"spec": {"revision": 1}}`) }},
	{name: "restart", run: (*life).restart, atRest: true},
	{name: "resync", run: (*life).resync, atRest: true},
	{name: "prune", run: func(l *life) time.Duration { return l.edit(`{"spec": {"public": false}}`) }},
	{name: "deletion", run: (*life).delete},
}

// life is one operator's way through the phases.
type life struct {
	*site
	operator  operator
	process   *running
	namespace string
	// parents has each as the benchmark last wrote it. It is empty once they are deleted.
	parents []*shop.Shop
	// ready is the status that each parent's condition must have.
	ready metav1.ConditionStatus
	// versions has the resourceVersion of every object after the last phase.
	versions map[objectID]string
}

func (s *site) live(o operator, parents int) (bills []bill) {
	l := &life{site: s, operator: o, process: s.start(o, parents), namespace: testenv.Namespace(s.tb, s.cfg), parents: make([]*shop.Shop, parents)}
	defer func() { l.process.stop() }()
	start := l.measure("start")
	for _, phase := range lifePhases {
		took := phase.run(l)
		bills = append(bills, bill{l.measure(phase.name), took})
		l.verify(o.name+", "+phase.name, phase.atRest)
	}
	// The restart shows the time and CPU of a start. Its memory must not be missed here.
	bills[0].PeakMemory = max(bills[0].PeakMemory, start.PeakMemory)
	return bills
}

func (l *life) measure(phase string) process.Usage {
	return l.process.do(process.Command{Verb: process.Measure, Profile: filepath.Join(*profileDir, l.operator.program+"-"+phase)})
}

func (l *life) bringUp() time.Duration {
	l.ready = metav1.ConditionFalse
	return l.untilReported(func(i int) error {
		l.parents[i] = &shop.Shop{
			ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: fmt.Sprint("shop-", i)},
			Spec:       shop.Spec{Public: true, Confidential: i%2 == 1},
		}
		return l.client.Create(l.tb.Context(), l.parents[i])
	})
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

// becomeReady plays the Deployment controller.
func (l *life) becomeReady() time.Duration {
	l.ready = metav1.ConditionTrue
	return l.untilReported(func(i int) error {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.parents[i].Name}}
		return l.client.Status().Patch(l.tb.Context(), deployment, mergePatch(statusPatches["Deployment"]))
	})
}

func (l *life) edit(patch string) time.Duration {
	return l.untilReported(func(i int) error {
		edited := &shop.Shop{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.parents[i].Name}}
		l.parents[i] = edited
		return l.client.Patch(l.tb.Context(), edited, mergePatch(patch))
	})
}

// untilReported makes a write for each parent while the operator is held, so that these take none of
// its time. That runs from its release until the status of each parent is as it must be.
func (l *life) untilReported(write func(i int) error) time.Duration {
	l.process.do(process.Command{Verb: process.Hold})
	l.each(len(l.parents), write)
	ctx, cancel := context.WithTimeout(l.tb.Context(), l.process.patience)
	defer cancel()
	var held shop.List
	require.NoError(l.tb, l.client.List(ctx, &held, client.InNamespace(l.namespace), client.Limit(1)))
	events, err := l.client.Watch(ctx, &shop.List{}, &client.ListOptions{Namespace: l.namespace, Raw: &metav1.ListOptions{ResourceVersion: held.ResourceVersion}})
	require.NoError(l.tb, err)
	defer events.Stop()

	start := time.Now()
	l.process.do(process.Command{Verb: process.Release})
	for reported := sets.New[string](); len(reported) < len(l.parents); {
		event := <-events.ResultChan()
		parent, isShop := event.Object.(*shop.Shop)
		require.True(l.tb, isShop, "%s: the watch has ended after %d parents: %v", l.operator.name, len(reported), event.Object)
		if l.isReported(parent) {
			reported.Insert(parent.Name)
		}
	}
	return time.Since(start)
}

func (l *life) isReported(parent *shop.Shop) bool {
	condition := meta.FindStatusCondition(parent.Status.Conditions, "Ready")
	return condition != nil && condition.Status == l.ready && condition.Reason != "Failed" &&
		condition.ObservedGeneration == parent.Generation && parent.Status.ObservedGeneration == parent.Generation
}

func (l *life) restart() time.Duration {
	l.process.stop()
	start := time.Now()
	l.process = l.start(l.operator, len(l.parents))
	l.process.do(process.Command{Verb: process.AwaitChecked, Parents: len(l.parents)})
	return time.Since(start)
}

func (l *life) resync() time.Duration {
	start := time.Now()
	l.process.do(process.Command{Verb: process.Resync})
	l.process.do(process.Command{Verb: process.AwaitChecked, Parents: len(l.parents)})
	return time.Since(start)
}

// delete plays the user and then the garbage collector, which may take every object, as verify has shown.
func (l *life) delete() time.Duration {
	start := time.Now()
	require.NoError(l.tb, l.client.DeleteAllOf(l.tb.Context(), &shop.Shop{}, client.InNamespace(l.namespace)))
	l.process.do(process.Command{Verb: process.AwaitChecked, Parents: len(l.parents)})
	l.each(len(shop.MemberKinds), func(i int) error {
		of := &metav1.PartialObjectMetadata{}
		of.SetGroupVersionKind(shop.MemberKinds[i])
		return l.client.DeleteAllOf(l.tb.Context(), of, client.InNamespace(l.namespace))
	})
	l.parents = nil
	return time.Since(start)
}

// verify fails the run unless the server has just the wanted members, each controlled by its parent.
func (l *life) verify(where string, atRest bool) {
	var parents shop.List
	require.NoError(l.tb, l.client.List(l.tb.Context(), &parents, client.InNamespace(l.namespace)))
	require.Equal(l.tb, len(l.parents), len(parents.Items), "%s: parents", where)
	live, versions := snapshot{}, map[objectID]string{}
	for _, kind := range shop.MemberKinds {
		for _, obj := range l.list(kind) {
			live[idOf(&obj)], versions[idOf(&obj)] = &obj, obj.GetResourceVersion()
		}
	}
	owners := sets.New[types.UID]()
	for _, parent := range parents.Items {
		require.True(l.tb, l.isReported(&parent), "%s: %s has the status %v", where, parent.Name, parent.Status)
		versions[objectID{"Shop", parent.Name}] = parent.ResourceVersion
		owners.Insert(parent.UID)
		for _, member := range parent.Members() {
			id := idOf(member)
			path := fmt.Sprintf("%s: %s %s: ", where, id.kind, id.name)
			require.NotNil(l.tb, live[id], path)
			require.True(l.tb, metav1.IsControlledBy(live[id], &parent), path)
			requireWithin(l.tb, toUnstructured(l.tb, member).Object, live[id].Object, path)
			delete(live, id)
		}
	}
	for id, obj := range live {
		isInventory := strings.HasPrefix(id.name, "kconverge-") && len(obj.GetOwnerReferences()) == 1 && owners.Has(obj.GetOwnerReferences()[0].UID)
		require.True(l.tb, isInventory, "%s: %v is left over", where, id)
	}
	if atRest {
		require.Equal(l.tb, l.versions, versions, "%s: an object was written", where)
	}
	l.versions = versions
}

func (l *life) list(kind schema.GroupVersionKind) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	require.NoError(l.tb, l.client.List(l.tb.Context(), list, client.InNamespace(l.namespace)))
	return list.Items
}
