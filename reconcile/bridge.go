package reconcile

import (
	"context"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/set"
	"github.com/kconverge/kconverge/internal/terminal"
)

func init() {
	bridge.NewApplier = func(c *cluster.Cluster, opts any) (any, error) { return newApplier(c, opts.(Options)) }
	bridge.SetsOf = func(applier any) *set.Sets { return applier.(*Applier).sets }
	bridge.AdoptedBy = func(opts any) []string { return gather(opts.([]Option)).intent.Adopt }
	bridge.Control = func(ctx context.Context, applier, s, opts any, desired func() error, finalize func() (bool, error)) (any, error) {
		return applier.(*Applier).control(ctx, s.(*Set), gather(opts.([]Option)), desired, finalize)
	}
}

func (a *Applier) control(ctx context.Context, s *Set, call callOptions, desired func() error, finalize func() (bool, error)) (SetResult, error) {
	if call.dryRun {
		return SetResult{}, terminal.Errorf("kconverge: a Controller cannot make dry runs; leave WithDryRun out of its ApplyOptions")
	}
	spec := a.specOf(*s, call)
	members := func() ([]set.Member, error) {
		err := desired()
		if err == nil {
			spec.Members = s.members(&call)
		}
		return spec.Members, err
	}
	result := a.sets.Control(ctx, spec, set.Control{Desired: members, Finalize: finalize})
	return a.setResultOf(ctx, spec, result)
}
