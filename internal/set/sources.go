package set

import (
	"slices"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/restart"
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
		if workload.sources == nil {
			workload.sources = map[int]*member{}
		}
		workload.sources[n] = &in.members[i]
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

// appliedSources is for a workload's turn, which comes after those of its sources.
func (r *runner) appliedSources(workload *member) map[int]converge.AppliedSource {
	if workload.sources == nil {
		return nil
	}
	applied := make(map[int]converge.AppliedSource, len(workload.sources))
	for n, source := range workload.sources {
		applied[n] = converge.AppliedSource{Identity: source.intent.Identity, Live: source.outcome.Live, Write: r.unseenWrite(workload, source)}
	}
	return applied
}

// unseenWrite returns what this pass, or an earlier one, did to a source since its workload was last applied.
func (r *runner) unseenWrite(workload, source *member) restart.Write {
	writes, _ := r.sets.unseenWrites.Get(workload.intent.Hash(), memory.Now())
	write := writes[source.intent.Identity]
	switch {
	case slices.ContainsFunc(source.outcome.Changes, func(c engine.Change) bool { return restart.IsDataPath(c.Path) }):
		return restart.Edited
	case source.outcome.Action == converge.Created:
		return max(write, restart.Created)
	default:
		return write
	}
}

// rememberUnseenWrites is for a workload that has no digest of a source yet. Nothing in the cluster then
// shows that the data has changed, and its turn may come only passes later.
func (r *runner) rememberUnseenWrites() {
	for i := range r.members {
		workload := &r.members[i]
		if workload.sources == nil {
			continue
		}
		action := workload.outcome.Action
		if hasDigests := action != "" && action != converge.Skipped && action != converge.Deleted; hasDigests {
			r.sets.unseenWrites.Delete(workload.intent.Hash())
			continue
		}
		writes := map[intent.Identity]restart.Write{}
		for _, source := range workload.sources {
			writes[source.intent.Identity] = r.unseenWrite(workload, source)
		}
		r.sets.unseenWrites.Put(workload.intent.Hash(), memory.Now(), writes)
	}
}
