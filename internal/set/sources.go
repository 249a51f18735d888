package set

import (
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// linkSources returns the positions of the members that a workload names in WithRestartOn. It needs them,
// since what counts is their live data after they have been applied.
func (in *input) linkSources(workload *member) (needs []int) {
	for n, source := range workload.intent.Sources {
		key := inventory.KeyOf(source.Identity)
		i, isMember := in.positionOf(key)
		if !isMember && source.Object.GetNamespace() == "" {
			// As a member, it has got the set's namespace and not the workload's.
			key.Namespace = in.want.Namespace
			i, isMember = in.positionOf(key)
		}
		if !isMember {
			_, err := source.Passed()
			workload.refuse(err)
			continue
		}
		if workload.applied == nil {
			workload.applied = map[int]*converge.Outcome{}
		}
		workload.applied[n] = &in.members[i].outcome
		needs = append(needs, i)
	}
	return needs
}

// positionOf finds a member of a kind that is served, before the Want is complete.
func (in *input) positionOf(key plan.Key) (_ int, isMember bool) {
	if in.positions == nil {
		in.positions = make(map[plan.Key]int, len(in.members))
		for i := range in.members {
			if placed := in.members[i].intent; placed != nil {
				in.positions[inventory.KeyOf(placed.Identity)] = i
			}
		}
	}
	i, isMember := in.positions[key]
	return i, isMember
}
