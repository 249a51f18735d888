package reconcile

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/shape"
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
		engine.LacksManaged(shape.Schemaless(), a.live.object))
}

func (u *update) trustVerdict() error {
	if !u.live.cached {
		return nil
	}
	same := u.outcome.Verdict == engine.Same
	return askServerIf(same && u.cacheMayLag() ||
		!same && !u.outcome.Tracked() ||
		same && u.hidesUnknownFields() && u.outcome.InventsApplied() ||
		(u.hidesUnknownFields() || u.result.Strategy == annotations.Replace) && u.lacksManaged())
}

func (u *update) trustWrite() error {
	if !u.live.cached {
		return nil
	}
	return askServerIf(u.outcome.LacksDropped() ||
		u.live.typed && u.write.Rebuilds ||
		u.hidesUnknownFields() && u.write.Method != engine.Apply ||
		(u.write.Rebuilds || u.parsed.HasExpressions() || len(u.ignored) > 0 || u.fails != nil || u.yields != nil) && u.lacksManaged())
}

func (u *update) lacksManaged() bool { return engine.LacksManaged(u.in.Type, u.live.object) }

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
