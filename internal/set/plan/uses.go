package plan

import (
	"github.com/kconverge/kconverge/internal/kinds"
)

// use is the reason for which a former member stays under PruneWhenReady.
type use struct {
	by Key
	// how is a phrase that follows the user's name.
	how string
	// ends is true if it will end by itself.
	ends bool
}

func (u use) removalOf(e Entry) Removal {
	verdict := Verdict{State: Blocked, Message: "it stays, because " + u.by.String() + " " + u.how}
	return Removal{Entry: e, Verdict: verdict, InUse: true, Lasts: !u.ends}
}

func keyOfReference(ref kinds.Reference) Key {
	return Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// findUses sets held. A former member is in use while a live member names it, or while a pod of an old
// template may start. No status says what an old template names, so such pods hold all that they could.
func (p *pass) findUses() Step {
	users := p.memberEntries(func(i int) bool { return p.want.Members[i].MayUseOthers })
	if step := p.readAll(users, FromCache); step != nil {
		return step
	}
	// named goes by kind, namespace and name. A reference seldom has a group, or tells its target's scope.
	named, oldPodsIn := map[Key]use{}, map[string]use{}
	note := func(refs []kinds.Reference, u use) {
		for _, ref := range refs {
			named[keyOfReference(ref)], named[Key{Kind: ref.Kind, Name: ref.Name}] = u, u
		}
	}
	for _, user := range users {
		live, step := p.read(targetOf(user), FromCache, 0)
		if step != nil {
			return step
		}
		for _, name := range live.Usage.ActiveJobs {
			job := Entry{Key: Key{Group: "batch", Kind: "Job", Namespace: user.Namespace, Name: name}, Version: "v1"}
			if step := p.readAll([]Entry{job}, FromCache); step != nil {
				return step
			}
			running := p.view.Objects[job.Key].Value
			note(running.Usage.Needs, use{by: user.Key, how: "has an active Job that names it", ends: true})
			if !running.Exists {
				oldPodsIn[user.Namespace] = use{by: user.Key, how: "has an active Job that cannot be read, and may use it", ends: true}
			}
		}
		if live.Usage.KeepsOldPods {
			oldPodsIn[user.Namespace] = use{by: user.Key, how: "has pods of an old template, which may use it"}
		}
		note(live.Usage.Needs, use{by: user.Key, how: "still names it"})
		// If a member is as desired, the caller has dropped the other on purpose, and only what pods need is held.
		if p.view.Members[p.want.index[user.Key]].IsSkipped {
			note(live.Usage.Mentions, use{by: user.Key, how: "is not updated, and still names it"})
		}
	}

	p.held = map[Key]use{}
	for _, e := range p.former() {
		u, isUsed := named[Key{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}]
		if !isUsed && kinds.PodsMayNeed(e.GroupKind()) {
			u, isUsed = oldPodsIn[e.Namespace]
		}
		// To release an object takes nothing from its users.
		if isUsed && !e.Paused && p.whyKept(e, Object{}) == "" {
			p.held[e.Key] = u
		}
	}
	return nil
}

// memberEntries lists the entries of the members whose positions pass a test.
func (p *pass) memberEntries(test func(member int) bool) (entries []Entry) {
	for i := range p.want.Members {
		if test(i) {
			entries = append(entries, p.entryOf(i, true))
		}
	}
	return entries
}
