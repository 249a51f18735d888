package converge

import (
	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/memory"
)

// Finalizers may split a recreate over two calls. The deleted object is then kept in memory, so that
// its successor still gets its replicas and its set-if-absent values.

// keepPredecessor holds on to an object that a recreate deletes, in case a later call has to create
// its successor.
func (p *pass) keepPredecessor() {
	p.call.converger.predecessors.Put(p.call.intent.Hash(), memory.Now(), p.live.Copy())
}

// refreshPredecessor follows a kept object that finalizers hold, since it may still be scaled.
func (p *pass) refreshPredecessor() {
	_, isKept := p.call.converger.predecessors.Get(p.call.intent.Hash(), memory.Now())
	if isKept && !p.live.MetadataOnly() {
		p.keepPredecessor()
	}
}

func (p *pass) forgetPredecessor() { p.call.converger.predecessors.Delete(p.call.intent.Hash()) }

// withPredecessorsValues completes the input of a create that is the second half of a recreate.
func (p *pass) withPredecessorsValues(input engine.Input) engine.Input {
	predecessor, isKept := p.call.converger.predecessors.Get(p.call.intent.Hash(), memory.Now())
	if !isKept || predecessor["apiVersion"] != p.desired["apiVersion"] {
		return input
	}
	update := input
	if update.Live = predecessor; update.Replicas == nil && !p.call.isBuiltIn() {
		update.Replicas = scaledField(predecessor)
	}
	if update.Replicas == nil && p.call.resource.Scale == catalog.Present && !p.call.isBuiltIn() {
		update.Replicas = usualReplicas
	}
	if plan, err := p.planKeepingReplicas(&update); err == nil {
		input.Desired = plan.Successor()
		// A refusal of the create may quote a Secret's value that was carried over.
		p.desired = input.Desired
	}
	return input
}
