package set

import (
	"slices"

	"github.com/kconverge/kconverge/internal/intent"
)

// Footprint names the objects of which the passes of one set have left something in memory. A [Watcher] keeps
// it, since only that hears of the end of the set's parent. It is for one goroutine at a time.
type Footprint struct {
	// objects are hashes of identities. Former members stay, because the cache may not show their end yet.
	objects []uint64
	// last is the sum of those of the last pass.
	last    uint64
	manager string
}

// Extend adds the objects of a pass to its set's Footprint.
func (s *Sets) Extend(f *Footprint, pass Pass, result *Result) {
	sum := pass.Inventory.In("").Hash()
	objects := append(make([]uint64, 0, 8), sum)
	for _, members := range [...][]MemberResult{result.Members, result.Removed} {
		for i := range members {
			object := members[i].Outcome.Identity.Hash()
			objects = append(objects, object)
			sum += object
		}
	}
	if sum == f.last {
		return
	}
	slices.Sort(objects)
	all := slices.Clip(objects)
	for _, former := range f.objects {
		switch _, isCurrent := slices.BinarySearch(objects, former); {
		case isCurrent:
		case s.Converger.Observer.Remembers(former):
			all = append(all, former)
		default:
			// Otherwise members that change their names would pile up.
			s.forget(former, f.manager)
		}
	}
	f.objects = all
	f.last = sum
	f.manager = pass.Managers[0]
}

// Forget frees all that is remembered of a parent that is gone, and of its sets.
func (s *Sets) Forget(parent intent.Identity, footprints []*Footprint) {
	s.forget(parent.Hash(), s.Converger.Config.Manager)
	for _, f := range footprints {
		for _, object := range f.objects {
			s.forget(object, f.manager)
		}
	}
}

func (s *Sets) forget(object uint64, manager string) {
	s.summaries.Delete(object)
	s.verdicts.Delete(object)
	s.usages.Delete(object)
	s.unseenWrites.Delete(object)
	s.Converger.Forget(object, manager)
}
