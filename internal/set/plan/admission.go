package plan

import (
	"slices"

	"github.com/kconverge/kconverge/internal/kinds"
)

// A set may hold webhooks, policies and quotas, and those judge the set's own writes. If the order alone
// ruled, one that is broken or no longer wanted would keep the set from ever mending or removing it.

// getPastAdmission comes when the pass can do no more. If the set's own admission has refused a write, it
// lets that admission go out of turn: a former one is removed, and a wanted one is applied, with its backend if that is down.
func (p *pass) getPastAdmission() Step {
	refusals := p.refusals()
	if len(refusals) == 0 {
		return nil
	}
	isAdmission := func(e Entry) bool { return kinds.IsAdmission(e.GroupKind()) }
	wanted := filter(p.memberEntries(func(int) bool { return true }), isAdmission)
	var former []Entry
	if p.want.Prune != PruneNever || p.want.Teardown {
		former = filter(p.former(), isAdmission)
	}
	if step := p.readAll(slices.Concat(wanted, former), FromServer); step != nil {
		return step
	}
	hasRefused := func(e Entry) bool {
		return slices.ContainsFunc(refusals, func(err error) bool { return p.hasRefused(e, err) })
	}

	if step := p.removeOutOfTurn(filter(former, hasRefused)); getsFurther(step) {
		return step
	}
	for _, e := range filter(wanted, hasRefused) {
		// A webhook that answers has not been mended by a new backend, and its denial holds back later groups.
		var backend []int
		if slices.ContainsFunc(refusals, func(err error) bool { return kinds.IsUnreachableWebhook(err) && p.hasRefused(e, err) }) {
			backend = p.backendOf(e)
		}
		for _, i := range append(backend, p.want.index[e.Key]) {
			if step := p.applyStage([]int{i}); getsFurther(step) {
				return step
			}
		}
	}
	return nil
}

// removeOutOfTurn only reads the inventory, and does not write it first, since the admission may refuse that too.
func (p *pass) removeOutOfTurn(admission []Entry) Step {
	if len(admission) == 0 {
		return nil
	}
	if !p.want.Teardown {
		if step := p.requireCurrentParent(0); step != nil {
			return step
		}
		if _, step := p.read(p.want.home, FromServer, 0); step != nil {
			return step
		}
	}
	return p.remove(admission)
}

// refusals lists the errors of the pass's writes. Admission that forbids a deletion is there to protect
// the object, so only a webhook that does not answer counts for that.
func (p *pass) refusals() (errs []error) {
	for i := range p.view.Members {
		if err := p.view.Members[i].Err; err != nil {
			errs = append(errs, err)
		}
	}
	for _, attempt := range p.view.Attempts {
		if attempt.Err != nil && (attempt.Verb != Delete || kinds.IsUnreachableWebhook(attempt.Err)) {
			errs = append(errs, attempt.Err)
		}
	}
	return errs
}

func (p *pass) hasRefused(admission Entry, err error) bool {
	return kinds.HasRefused(admission.GroupKind(), p.view.Objects[admission.Key].Value.Content, err)
}

// isRefusedByOwnWebhook reports whether an error is only that a webhook of the set has not started yet.
func (p *pass) isRefusedByOwnWebhook(err error) bool {
	return kinds.IsUnreachableWebhook(err) && slices.ContainsFunc(p.want.Members, func(m Member) bool { return p.hasRefused(m.Entry, err) })
}

// backendOf lists the members that serve a webhook: its Services, and the workloads that those select.
// If none of its Services is a member, any long-running workload among the members may be its backend.
func (p *pass) backendOf(webhook Entry) (members []int) {
	var services []int
	for _, ref := range kinds.ServicesCalledBy(p.want.Members[p.want.index[webhook.Key]].manifest()) {
		if i, isMember := p.want.index[keyOfReference(ref)]; isMember {
			services = append(services, i)
		}
	}
	for i := range p.want.Members {
		m := &p.want.Members[i]
		selectsIt := func(service int) bool { return kinds.Selects(p.want.Members[service].manifest(), m.manifest()) }
		if kinds.IsLongRunning(m.GroupKind()) && (len(services) == 0 || slices.ContainsFunc(services, selectsIt)) {
			members = append(members, i)
		}
	}
	return append(services, members...)
}
