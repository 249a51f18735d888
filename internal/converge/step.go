package converge

import (
	"context"
	"fmt"
	"time"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/observe"
)

// step is what comes next in a call. A check that has nothing to object returns nil.
type step interface{ isStep() }

// change is a write that has been prepared. commit sends it, and interprets the answer.
type change interface {
	step
	commit(context.Context, *Call) step
}

// settled ends a call that has not failed.
type settled struct {
	action Action
	// live is the object as it then is, or nil.
	live *observe.Snapshot
	// matches, unless nil, is the plan that live is remembered to match.
	matches *engine.Plan
	// reason, unless empty, stands in place of the decided strategy and its reason.
	reason  string
	requeue time.Duration
}

// failure ends a call with an error.
type failure struct{ err error }

func failf(format string, args ...any) step { return failure{fmt.Errorf(format, args...)} }

// lostRace means that the object changed between our read and our write.
type lostRace struct{ refusal *cluster.Refusal }

// resume names the point from which a call goes on.
type resume int

const (
	// rediscover means that the kind is no longer served where we thought.
	rediscover resume = iota
	// readFromServer means that the cached object is not enough.
	readFromServer
	// decide evaluates the directives on the current reading.
	decide
	// knownToMatch settles the call with the object as it was read. It is most calls' end, and allocates nothing.
	knownToMatch
	// awaitPermit leaves the call open.
	awaitPermit
	// prepare plans on the current reading. A call returns to it when it has learned something. Each
	// thing is learned only once, which bounds that.
	prepare
)

func (settled) isStep()  {}
func (failure) isStep()  {}
func (lostRace) isStep() {}
func (resume) isStep()   {}
