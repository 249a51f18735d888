package set

import (
	"sync"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/terminal"
)

// pass is one call on one set.
type pass struct {
	sets      *Sets
	converger *converge.Converger
	spec      Spec

	manager string
	id      inventory.ID
	// earlierIDs are the set's ids under the managers that it adopts.
	earlierIDs []inventory.ID
	// returnedIDs are those of them that were adopted, and have an inventory again after a rollback.
	returnedIDs []inventory.ID
	// parent and owner are nil if there is none.
	parent, owner *intent.Owner
	// namespace is the inventory's, and finalizer is as it is stored.
	namespace, finalizer string
	// movedFrom has the other namespaces in which this pass has found the set's inventory.
	movedFrom []string
	// mayMove is true if WithTakeOver names the set itself.
	mayMove bool
	// isAway is true while a teardown empties the inventory in one of those.
	isAway bool

	members []member
	byKey   map[inventory.Key]*member
	removed []MemberResult
	// tearingDown is true if all members are to go, and finished once nothing is left to do.
	tearingDown, finished bool
	// callOrphans is true if the call asks to release former members instead of deleting them.
	// parentOrphans is true if the parent does, which counts only for those with no strategy of their own.
	callOrphans, parentOrphans bool

	// mu guards the rest, which the members of one stage may need at the same time.
	mu     sync.Mutex
	stored stored
	// liveParent is nil until the parent has been read from the server.
	liveParent *observe.Snapshot
	// ownerIsChecked is true once an owner other than the parent has been looked for there.
	ownerIsChecked bool
	// stopped is why no further member may be created, claimed or deleted.
	stopped error
}

// newPass checks all of the set but its members. Every error is terminal.
func (s *Sets) newPass(spec Spec) (*pass, error) {
	p := &pass{sets: s, converger: s.Converger, spec: spec}
	if err := p.identify(); err != nil {
		return p, terminal.Mark(err)
	}
	return p, terminal.Mark(spec.checkSettings())
}

func (p *pass) options() converge.Options { return converge.Options{DryRun: p.spec.DryRun} }

func (p *pass) draftOf(id intent.Identity) *intent.Draft {
	return p.converger.Config.Named(id, p.manager)
}
