package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kconverge/kconverge/internal/carry"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// runner executes the steps of one pass, and tells the View what came of them.
type runner struct {
	*input
	sets *Sets
	view *plan.View
	// readings has each one that the View has, at the position of its Object.Reading.
	readings []reading
	// foundInventory is the set's own as it was before the pass wrote it. It is nil until then.
	foundInventory *plan.Object
	// gaveUp is set by the first request that shows that further ones are in vain.
	gaveUp atomic.Pointer[error]
}

// reading is one answer about an object.
type reading struct {
	plan.Fact[plan.Object]
	// id has the API version that answered.
	id   intent.Identity
	live *observe.Snapshot
	// races counts the changes that have lost their race on the way to this reading.
	races int
}

// requests is what differs between a pass and its dry run. The methods are called concurrently.
type requests interface {
	read(context.Context, plan.Target, plan.Freshness) reading
	list(context.Context, plan.List) ([]map[string]any, error)
	// change returns the object after it, or with converge.ErrOutdated the one that it found instead.
	change(context.Context, plan.Change, reading) (reading, error)
	// settle completes the Progress of a member whose call has ended.
	settle(*member, plan.Progress) plan.Progress
}

func (r *runner) run(ctx context.Context, do requests) plan.Finish {
	for steps := 0; ; steps++ {
		if err := r.gaveUp.Load(); err != nil {
			r.view.GaveUp = *err
		}
		// Each step teaches the planner something of an object, and there is only so much to learn of each.
		if steps > 100*(1+len(r.members)+len(r.view.Objects)) {
			r.view.GaveUp = errors.New("the pass does not come to an end, which is a fault in kconverge; please report it")
		}
		switch step := plan.Next(&r.want, r.view).(type) {
		case plan.Read:
			each(r, step.Targets, func(target plan.Target) reading { return do.read(ctx, target, step.Freshness) },
				func(target plan.Target, found reading) { r.view.Learn(target.Key, r.keep(found)) })
		case plan.List:
			r.view.LearnList(step, r.listed(do.list(ctx, step)))
		case plan.Decide:
			each(r, step.Members, func(i int) turn { return r.decide(ctx, do, i, step.Freshness) }, r.learnTurn)
		case plan.Apply:
			each(r, step, func(grant plan.Grant) turn { return r.apply(ctx, do, grant) },
				func(grant plan.Grant, t turn) { r.learnTurn(grant.Member, t) })
		case plan.Changes:
			each(r, step, func(change plan.Change) (result changed) {
				result.after, result.err = do.change(ctx, change, r.readings[change.To.Reading])
				return result
			}, r.learnChange)
		case plan.Finish:
			return step
		}
	}
}

// each works on the items of a step concurrently, and then learns their results in order.
func each[Item, Result any](r *runner, items []Item, work func(Item) Result, learn func(Item, Result)) {
	results, wasTried := make([]Result, len(items)), make([]bool, len(items))
	inParallel(len(items), func(i int) {
		if wasTried[i] = r.gaveUp.Load() == nil; wasTried[i] {
			results[i] = work(items[i])
		}
	})
	for i, item := range items {
		if wasTried[i] {
			learn(item, results[i])
		}
	}
}

// note looks at the error of each request. client-go has retried a 429 ten times by now, and would do
// so for every other member.
// See maxRetries in https://github.com/kubernetes/client-go/blob/v0.34.3/rest/request.go
func (r *runner) note(ctx context.Context, err error) {
	if err != nil && (apierrors.IsTooManyRequests(err) || ctx.Err() != nil) {
		err = fmt.Errorf("the pass ends early: %w", cmp.Or(ctx.Err(), errOverloaded))
		r.gaveUp.CompareAndSwap(nil, &err)
	}
}

var errOverloaded error = apierrors.NewTooManyRequests("the server has too many requests", 0)

// keep names a reading, so that a change can be guarded by it.
func (r *runner) keep(found reading) plan.Fact[plan.Object] {
	found.Value.Reading = len(r.readings)
	r.readings = append(r.readings, found)
	return found.Fact
}

func sourceOfFailure(err error) plan.Source {
	if apierrors.IsForbidden(err) {
		return plan.Forbidden
	}
	return plan.Unanswered
}

// about says which of the set's own objects an error is about. A member's error stands in its own result.
func (r *runner) about(target plan.Target, err error) error {
	is := func(owner *intent.Owner) bool { return owner != nil && target.Key == inventory.KeyOf(owner.Identity) }
	switch {
	case err == nil:
		return nil
	case target.Set != "":
		return fmt.Errorf("on its inventory, %s: %w", target.Key, err)
	case is(r.want.Parent):
		return fmt.Errorf("on its parent: %w", err)
	case is(r.want.Owner):
		return fmt.Errorf("on its owner: %w", err)
	default:
		return err
	}
}

func (r *runner) read(ctx context.Context, target plan.Target, how plan.Freshness) reading {
	id := target.In(target.Version)
	live, err := r.look(ctx, id, how)
	if meta.IsNoMatchError(err) {
		// The object lives on in the versions that are still served.
		if versions, versionsErr := r.converger.Cluster.Resources.Versions(ctx, target.GroupKind()); versionsErr == nil {
			id = target.In(versions[0])
			live, err = r.look(ctx, id, how)
		}
	}
	if err != nil {
		r.note(ctx, err)
		return reading{id: id, Fact: plan.Fact[plan.Object]{Source: sourceOfFailure(err), Err: r.about(target, err)}}
	}
	found := readingOf(id, live)
	if isEnough := r.complete(&found, target); !isEnough {
		return r.read(ctx, target, plan.FromServer)
	}
	return found
}

func (r *runner) look(ctx context.Context, id intent.Identity, how plan.Freshness) (*observe.Snapshot, error) {
	if i, isMember := r.want.Position(inventory.KeyOf(id)); isMember && how != plan.FromServer && r.members[i].outcome.Live != nil {
		return r.members[i].outcome.Live, nil
	}
	if how == plan.FromAnyCache {
		if live := r.converger.Observer.Of(id).FromCache(ctx); live != nil {
			return live, nil
		}
	}
	return r.converger.Look(ctx, r.converger.Config.Named(id, r.want.Managers[0]), converge.Options{SkipCache: how == plan.FromServer})
}

func (r *runner) list(ctx context.Context, query plan.List) ([]map[string]any, error) {
	of := cluster.Address{Kind: query.Kind, Resource: query.Resource, Namespace: query.Namespace, Name: query.Name}
	items, err := r.converger.Cluster.Search(ctx, of, query.Limit)
	r.note(ctx, err)
	return items, err
}

func (r *runner) listed(items []map[string]any, err error) plan.Fact[[]plan.Object] {
	if err != nil {
		return plan.Fact[[]plan.Object]{Source: sourceOfFailure(err), Err: err}
	}
	fact := plan.Fact[[]plan.Object]{Source: plan.Server}
	for _, item := range items {
		fact.Value = append(fact.Value, readingOf(intent.Identity{}, observe.OnServer(item)).Value)
	}
	return fact
}

func (r *runner) change(ctx context.Context, change plan.Change, from reading) (after reading, err error) {
	revision, err := revisionOf(change, from, r.want.Managers[0])
	// Our edits of metadata must not pass for the controller's own fields, which are evidence and can be pruned.
	manager := fields.SetFinalizerManager
	if change.Verb == plan.Store {
		manager = r.want.Managers[0]
	}
	var live *observe.Snapshot
	if err == nil {
		err = r.removeCarriedValues(ctx, change.Forgets)
	}
	if err == nil {
		live, err = r.converger.Revise(ctx, r.converger.Config.Named(from.id, manager), from.live, revision)
	}
	r.note(ctx, err)
	// Our right to read a binding may have gone with it.
	isSurelyGone := kinds.GrantsAccess(change.GroupKind()) && len(change.To.Finalizers) == 0
	if err == nil && change.Verb == plan.Delete && !isSurelyGone {
		// Finalizers may hold it, even ones that the delete added.
		return r.read(ctx, change.Target, plan.FromServer), nil
	}
	if live != nil {
		after = readingOf(from.id, live)
		r.complete(&after, change.Target)
	}
	return after, err
}

// removeCarriedValues removes what an interrupted recreate has stored for members that are about to be forgotten,
// unless it is all that is left of one that must be kept.
func (r *runner) removeCarriedValues(ctx context.Context, removals []plan.Removal) error {
	// Another set may have taken the member over, and be in the middle of its recreate.
	areOfAnotherSet := func(values carry.Values) bool {
		isOurs := func(manager string) bool { return string(r.want.IDUnder(manager)) == values.Set }
		return values.Set != "" && !slices.ContainsFunc(r.want.Managers, isOurs)
	}
	errs := make([]error, len(removals))
	inParallel(len(removals), func(i int) {
		removal := removals[i]
		last := r.view.Objects[removal.Key].Value
		if attempt, wasChanged := r.view.Attempts[removal.Key]; wasChanged {
			last = attempt.To
		}
		if isOnlyCopy := !last.Exists || last.Terminating; isOnlyCopy && removal.IsKept {
			return
		}
		if !last.Exists || r.readings[last.Reading].live.Annotation(fields.RecreateKey) != "" {
			// A cluster-scoped member's values are no secret, and in a namespace that a client may be unable to reach.
			if err := carry.StoreFor(r.converger.Cluster, removal.In(removal.Version)).RemoveUnless(ctx, areOfAnotherSet); removal.Namespace != "" {
				errs[i] = err
			}
		}
	})
	return cmp.Or(errs...)
}

type changed struct {
	after reading
	err   error
}

func (r *runner) learnChange(change plan.Change, result changed) {
	if races := r.readings[change.To.Reading].races + 1; errors.Is(result.err, converge.ErrOutdated) && races < converge.MaxAttempts {
		result.after.races = races
		r.view.LearnRace(change.Key, r.keep(result.after).Value)
		return
	}
	if result.err != nil {
		if !slices.Equal(change.To.Finalizers, r.readings[change.To.Reading].Value.Finalizers) {
			result.err = fmt.Errorf("to change its finalizers: %w", result.err)
		}
		r.view.LearnChange(change, r.about(change.Target, result.err))
		return
	}
	if change.Verb == plan.Store && r.foundInventory == nil && change.Key == r.want.Inventory() {
		found := r.readings[change.To.Reading].Value
		r.foundInventory = &found
	}
	after := r.keep(result.after)
	r.noteWrite(r.readings[change.To.Reading].live, result.after)
	if change.Verb == plan.Delete {
		r.view.LearnChange(change, nil)
		r.view.Learn(change.Key, after)
		return
	}
	change.To.Reading = after.Value.Reading
	r.view.LearnChange(change, nil)
}
