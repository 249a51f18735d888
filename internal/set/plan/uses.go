package plan

import (
	"slices"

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

// uses is what the users that were read so far use.
type uses struct {
	// named goes by kind, namespace and name. A reference seldom has a group, or tells its target's scope.
	named map[Key]use
	// oldPodsIn goes by namespace. No status says what an old template names, so such pods hold all that they could.
	oldPodsIn map[string]use
}

func (u uses) note(refs []kinds.Reference, why use) {
	for _, ref := range refs {
		u.named[keyOfReference(ref)] = why
		u.named[Key{Kind: ref.Kind, Name: ref.Name}] = why
	}
}

func (u uses) of(e Entry) (_ use, isUsed bool) {
	why, isUsed := u.named[Key{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}]
	if !isUsed && kinds.PodsMayNeed(e.GroupKind()) {
		why, isUsed = u.oldPodsIn[e.Namespace]
	}
	return why, isUsed
}

// findUses sets held. A former member is in use while a live member names it, or while a pod of an old
// template may start. One that stays for that is a user too, and a ServiceAccount uses its bindings.
func (p *pass) findUses() Step {
	found := uses{named: map[Key]use{}, oldPodsIn: map[string]use{}}
	// To release an object takes nothing from its users.
	doomed := filter(p.former(), func(e Entry) bool { return !e.Paused && p.whyKept(e, Object{}) == "" })
	held := map[Key]use{}
	for users := p.memberEntries(func(i int) bool { return p.want.Members[i].MayUseOthers }); len(users) > 0; {
		if step := p.noteUsesOf(users, doomed, found); step != nil {
			return step
		}
		users = nil
		for _, e := range doomed {
			if why, isUsed := found.of(e); isUsed && held[e.Key] == (use{}) {
				held[e.Key] = why
				if kinds.MayUseOthers(e.GroupKind()) {
					users = append(users, e)
				}
			}
		}
	}
	p.held = held
	return nil
}

func (p *pass) noteUsesOf(users, doomed []Entry, found uses) Step {
	if step := p.readAll(users, FromCache); step != nil {
		return step
	}
	for _, user := range users {
		live, step := p.read(targetOf(user), FromCache, 0)
		i, isMember := p.want.index[user.Key]
		if step == nil {
			step = p.noteActiveJobs(user, live, found)
		}
		if step == nil && !isMember && user.GroupKind() == kinds.ServiceAccount {
			step = p.noteBindings(user, doomed, found)
		}
		if step != nil {
			return step
		}
		if live.Usage.KeepsOldPods {
			found.oldPodsIn[user.Namespace] = use{by: user.Key, how: "has pods of an old template, which may use it"}
		}
		found.note(live.Usage.Needs, use{by: user.Key, how: "still names it"})
		// If a member is as desired, the caller has dropped the other on purpose, and only what pods need is held.
		if !isMember || p.view.Members[i].IsSkipped {
			found.note(live.Usage.Mentions, use{by: user.Key, how: "is not updated, and still names it"})
		}
	}
	return nil
}

func (p *pass) noteActiveJobs(cronJob Entry, live Object, found uses) Step {
	for _, name := range live.Usage.ActiveJobs {
		job := Entry{Key: Key{Group: kinds.Job.Group, Kind: kinds.Job.Kind, Namespace: cronJob.Namespace, Name: name}, Version: "v1"}
		if step := p.readAll([]Entry{job}, FromServer); step != nil {
			return step
		}
		running := p.view.Objects[job.Key].Value
		found.note(running.Usage.Needs, use{by: cronJob.Key, how: "has an active Job that names it", ends: true})
		if !running.Exists {
			found.oldPodsIn[job.Namespace] = use{by: cronJob.Key, how: "has an active Job that cannot be read, and may use it", ends: true}
		}
	}
	return nil
}

func (p *pass) noteBindings(account Entry, doomed []Entry, found uses) Step {
	subject := kinds.Reference{Kind: account.Kind, Namespace: account.Namespace, Name: account.Name}
	for _, e := range filter(doomed, func(e Entry) bool { return kinds.IsBinding(e.GroupKind()) }) {
		live, step := p.read(targetOf(e), FromCache, 0)
		if step != nil {
			return step
		}
		if slices.Contains(live.Usage.Mentions, subject) {
			found.named[Key{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}] = use{by: account.Key, how: "is still in use, and has rights from it"}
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
