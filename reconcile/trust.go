package reconcile

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
)

// A write carries the cached object's resourceVersion, so the server catches a stale one. It cannot
// catch one that is current but incomplete. Each test here gives errAskServer where a field that
// the cache hides could change the outcome.

// hidesUnknownFields is true where the cache's Go type may well lack fields of the stored object.
func (a *attempt) hidesUnknownFields() bool { return a.live.typed && !a.isBuiltIn() }

// trustForExpressions comes before the decision: replace-when often looks for a field that the Go
// type no longer has.
func (a *attempt) trustForExpressions() error {
	return askServerIf(a.parsed.HasExpressions() && a.live.object != nil && a.hidesUnknownFields() &&
		engine.LacksManaged(a.live.object))
}

func (u *update) trustVerdict() error {
	switch same := u.outcome.Verdict == engine.Same; {
	case !u.live.cached:
		return nil
	case same && u.cacheMayLag():
		return errAskServer
	case !u.outcome.Tracked:
		// Without managedFields, only a record that already matches settles anything.
		return askServerIf(!same || len(u.adopt) > 0)
	case u.hidesUnknownFields():
		return askServerIf(same && u.outcome.InventsApplied() || u.outcome.LacksManaged())
	default:
		// A field that is hidden is no drift, unless a replace would remove it.
		return askServerIf(u.result.Strategy == annotations.Replace && u.outcome.LacksManaged())
	}
}

func (u *update) trustWrite() error {
	switch {
	case !u.live.cached:
		return nil
	case u.live.typed && u.write.Rebuilds:
		// Fields that admission added have no manager, so nothing shows that the Go type lost them.
		return errAskServer
	default:
		return askServerIf(u.outcome.LacksDropped() || u.outcome.LacksManaged() ||
			u.hidesUnknownFields() && u.write.Method == engine.Patch && u.outcome.InventsApplied())
	}
}

func askServerIf(doubt bool) error {
	if doubt {
		return errAskServer
	}
	return nil
}

// view returns a server's object as the cache will show it.
func (c *call) view(obj map[string]any) map[string]any { return c.cached[c.gvk].view(obj) }

// asRead returns a server's object in the form in which the live one was read.
func (a *attempt) asRead(obj map[string]any) map[string]any {
	if a.live.typed {
		return a.view(obj)
	}
	return obj
}
