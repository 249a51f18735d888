package explore

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// objects is what a cluster holds at one time, without its Events.
type objects = map[store.Key]kind.Object

// record is what happened in one run.
type record struct {
	began, ended time.Time
	// fault is none unless it has come.
	fault     fault
	faultStep int
	steps     []*stepRecord
	// stop says why the run ended before its last rest. It is a *problem if that counts as a finding.
	stop error
}

type stepRecord struct {
	// end is nil if the controller did not get to rest.
	begin, end objects
	userWrites int
	requests   []request
	changes    []change
}

type change struct {
	store.Change
	// byController holds also for what the controller's write sets off, such as garbage collection.
	byController bool
	// pass counts the passes that had ended before it.
	pass int
}

// isDeletion holds once for each object that goes: when that is asked for.
func (c change) isDeletion() bool {
	wasAlive := c.Old != nil && c.Old.GetDeletionTimestamp() == nil
	return wasAlive && (c.New == nil || c.New.GetDeletionTimestamp() != nil)
}

func isEvent(resource schema.GroupResource) bool {
	return resource == corev1.Resource("events") || resource == eventsv1.Resource("events")
}

// versions yields each version that an object had during the step.
func (s *stepRecord) versions(yield func(store.Key, kind.Object) bool) {
	for key, obj := range s.begin {
		if !yield(key, obj) {
			return
		}
	}
	for _, c := range s.changes {
		if c.New != nil && !yield(c.Key, c.New) {
			return
		}
	}
}

// versions yields each version that an object had during the run, some more than once.
func (r *record) versions() iter.Seq2[store.Key, kind.Object] {
	return func(yield func(store.Key, kind.Object) bool) {
		for _, step := range r.steps {
			for key, obj := range step.versions {
				if !yield(key, obj) {
					return
				}
			}
		}
	}
}
