package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/merge"
)

// call is one Apply, Plan or Delete: its input, which holds for every attempt, and its result.
type call struct {
	*Applier
	callOptions
	plan bool

	gvk      schema.GroupVersionKind
	resource catalog.Resource
	// passed is the caller's object, and manifest is that normalised, before overrides. A struct
	// that has a fingerprint is normalised only if the memory does not know that.
	passed      Object
	manifest    map[string]any
	fingerprint uint64
	parsed      annotations.Directives
	ignored     []objpath.Path
	// ownerUID is "" without WithOwner.
	ownerUID  string
	ownerKind schema.GroupVersionKind
	// key is the object's place in the memory.
	key uint64

	result Result
}

// attempt is one pass over one reading of the live object.
type attempt struct {
	*call
	live live
	// desired and directives are the call's after overrides.
	desired    map[string]any
	directives annotations.Directives
	// input is a hash of all that decides what the object should be.
	input uint64
}

func (a *Applier) newCall(opts []Option) *call {
	c := &call{Applier: a}
	for _, opt := range opts {
		if opt != nil {
			opt(&c.callOptions)
		}
	}
	return c
}

const (
	// maxAttempts bounds the passes of one call on an object that keeps changing under it.
	maxAttempts = 6
	// whileDeleting is the RequeueAfter for an object that finalizers hold.
	whileDeleting = 5 * time.Second
)

// errAskServer ends an attempt that a cached object cannot settle.
var errAskServer = errors.New("the cached object is not enough")

// run makes attempts until one settles the call. Only the first may read from the cache.
func (c *call) run(ctx context.Context, useCache bool, pass func(*attempt, context.Context) error) error {
	ref := c.result.Ref
	for n := 1; ; n++ {
		c.result = Result{Ref: ref}
		found, err := c.read(ctx, useCache && n == 1)
		if err != nil {
			return err
		}
		err = pass(&attempt{call: c, live: found}, ctx)
		switch {
		case err == nil || c.result.Action != "":
			return err
		case found.cached && mayBeStale(err):
		case !isRace(err):
			return err
		case n == maxAttempts:
			return fmt.Errorf("it changed under each of %d attempts; try again, and look for a writer that fights over it: %w", n, err)
		default:
			if err := pause(ctx, n); err != nil {
				return err
			}
		}
	}
}

// pause lets a rival writer finish. The first race is usually the only one, and costs no wait.
func pause(ctx context.Context, races int) error {
	timer := time.NewTimer(wait.Jitter(time.Duration((races-1)*(races-1))*5*time.Millisecond, 1))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// mayBeStale reports whether an error could come from a cached object that is not the real one.
func mayBeStale(err error) bool {
	var failed *requestError
	if errors.As(err, &failed) {
		return isRace(err) || apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
	}
	return !IsTerminal(err)
}

func (c *call) report(action Action, obj map[string]any, changes []engine.Change) {
	c.result.Action, c.result.Object, c.result.Changes = action, nil, nil
	if obj != nil {
		c.result.Object = &unstructured.Unstructured{Object: obj}
	}
	for _, change := range changes {
		c.result.Changes = append(c.result.Changes, merge.Change(change))
	}
}

func (c *call) warn(warning string) {
	if warning = printable.String(warning); !slices.Contains(c.result.Warnings, warning) {
		c.result.Warnings = append(c.result.Warnings, warning)
	}
}

func (c *call) awaitDeletion() {
	if c.result.RequeueAfter == 0 || c.result.RequeueAfter > whileDeleting {
		c.result.RequeueAfter = whileDeleting
	}
}

func (c *call) finish(ctx context.Context, err error) (Result, error) {
	if err != nil {
		err = &objectError{c.result.Ref, err}
	}
	if c.plan {
		return c.result, err
	}
	logResult(ctx, c.result)
	if c.opts.Observe != nil {
		c.opts.Observe(ctx, c.result, err)
	}
	return c.result, err
}

// logResult logs writes, by path and never by value. Errors are the caller's to log.
func logResult(ctx context.Context, r Result) {
	if wrote := r.Action != "" && r.Action != Unchanged && r.Action != Skipped; !wrote && len(r.Changes) == 0 {
		return
	}
	paths := make([]string, len(r.Changes))
	for i, change := range r.Changes {
		if paths[i] = change.Path; change.Manager != "" {
			paths[i] += " (" + printable.String(change.Manager) + ")"
		}
	}
	logr.FromContextOrDiscard(ctx).Info("Wrote object", "object", r.Ref.String(), "action", r.Action,
		"strategy", r.Strategy, "reason", r.Reason, "changes", brief(paths), "warnings", r.Warnings)
}
