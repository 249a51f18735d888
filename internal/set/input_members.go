package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/terminal"
)

// member is what the runner has of one object of the set. While a step runs, one goroutine has it.
type member struct {
	draft  *intent.Draft
	intent *intent.Intent
	// fault is an error that shows without a live object.
	fault error
	// notServed is discovery's error for its kind. An earlier member may yet install that.
	notServed error
	// resource is its kind's name in URLs.
	resource string
	// definition is its CRD or APIService, if that is a member too.
	definition *member
	// sources has those of Intent.Sources that are members too, by their positions there.
	sources map[int]*member

	// call is set while the member is open.
	call *converge.Call
	// outcome points into the results.
	outcome *converge.Outcome
}

// refuse keeps a member's first fault.
func (m *member) refuse(err error) { m.fault = cmp.Or(m.fault, terminal.Mark(err)) }

// parseMembers needs no server.
func (in *input) parseMembers() {
	w, spec := &in.want, in.spec
	// These are all that the ties of two equal manifests can differ by, beside the owner.
	id := string(w.IDUnder(w.Managers[0]))
	shared := &intent.Member{SetID: id, Set: fmt.Sprint(id, w.Orphans, w.ParentOrphans, in.label), Parent: w.Parent}
	if w.Parent != nil {
		shared.Set += w.Parent.Kind.Version
	}
	in.members, w.Members = make([]member, len(spec.Members)), make([]plan.Member, len(spec.Members))
	inParallel(len(spec.Members), func(i int) {
		given := &spec.Members[i]
		m, opts := &in.members[i], *given.Options
		m.outcome = &in.results[i].Outcome
		opts.Member, opts.Namespace = shared, cmp.Or(opts.Namespace, w.Namespace)
		if opts.Parent == nil && w.Parent != nil {
			// With WithDirectives, the caller says that annotations may be a user's. So may the parent's, and
			// those of a controller's own resource always are.
			opts.Parent, opts.ParentIsUntrusted = &spec.Parent, opts.Directives != nil || spec.control != nil
		}
		var takeOverErr, err error
		w.Members[i].TakeOver, takeOverErr = in.resolveAll(given.TakeOver)
		m.draft, err = in.converger.Config.Parse(given.Object, intent.Apply, opts)
		if m.outcome.Identity = m.draft.Identity(); err != nil && m.outcome.Identity.Name == "" {
			err = in.aboutNameless(i, err)
		}
		m.refuse(cmp.Or(given.Fault, takeOverErr, err))
	})
}

// aboutNameless points to a member that has no name by its position. A nil pointer goes by the name of its type.
func (in *input) aboutNameless(i int, fault error) error {
	obj := in.spec.Members[i].Object
	if isNilPointer := obj != nil && intent.IsNil(obj); !isNilPointer {
		return fmt.Errorf("as number %d in the order of Add, %w", i+1, fault)
	}
	in.members[i].outcome.Identity.Kind.Kind = reflect.TypeOf(obj).Elem().Name()
	return fmt.Errorf("call %d of Add got a nil pointer; skip that call when you do not want the member", i+1)
}

// placeMembers asks discovery for each member's scope, and fills in the members of the Want.
func (in *input) placeMembers(ctx context.Context) {
	// A kind that is not served costs one request, however many members it has.
	notServed := map[schema.GroupVersionKind]error{}
	for i := range in.members {
		m, kind := &in.members[i], in.members[i].outcome.Identity.Kind
		if m.fault != nil {
			continue
		}
		var wasAsked bool
		if m.notServed, wasAsked = notServed[kind]; !wasAsked {
			_, m.notServed = in.converger.Cluster.Resources.Get(ctx, kind)
			notServed[kind] = m.notServed
		}
	}
	inParallel(len(in.members), func(i int) {
		if m := &in.members[i]; m.fault == nil && m.notServed == nil {
			in.place(ctx, m)
		}
	})
	// needed has the positions of the members that others may need, by kind and name.
	needed := map[plan.Key]int{}
	for i := range in.members {
		m, kind := &in.members[i], in.members[i].outcome.Identity.Kind.GroupKind()
		if isPlaced := m.intent != nil && m.fault == nil; isPlaced && (kind == kinds.Namespace || kind == kinds.CRD || kind == kinds.APIService) {
			needed[plan.Key{Kind: kind.Kind, Name: m.intent.Name}] = i
		}
	}
	for i := range in.members {
		in.want.Members[i].Unscoped = true
		if in.members[i].fault == nil {
			in.describe(i, needed)
		}
	}
}

// discoveryFailure names the first member of whose kind discovery has not said whether it is served.
func (in *input) discoveryFailure() error {
	for i := range in.members {
		if m := &in.members[i]; m.notServed != nil && !meta.IsNoMatchError(m.notServed) {
			return fmt.Errorf("on its member %s: %w", inventory.KeyOf(m.outcome.Identity), m.notServed)
		}
	}
	return nil
}

func (in *input) place(ctx context.Context, m *member) {
	placed, resource, err := in.converger.Place(ctx, m.draft)
	switch m.intent = placed; {
	case placed == nil:
		m.notServed = err
	case err != nil:
		m.refuse(err)
	case resource.Unreadable:
		m.refuse(terminal.Errorf("the server reads no objects of its kind, so it cannot be a member; leave it out, and create it with a client"))
	}
	m.resource = resource.Resource
}

// definitionOf finds the CRD or the APIService of a custom kind among the members.
func (in *input) definitionOf(m *member, needed map[plan.Key]int) (int, bool) {
	kind := m.outcome.Identity.Kind
	if len(needed) == 0 || ready.IsBuiltIn(kind.GroupKind()) {
		return 0, false
	}
	// A CRD is always named after its resource, and an APIService after its version and group.
	if i, isMember := needed[plan.Key{Kind: kinds.CRD.Kind, Name: m.resource + "." + kind.Group}]; isMember {
		return i, true
	}
	for key, i := range needed {
		if key.Kind == kinds.CRD.Kind && m.notServed != nil && kinds.DefinedBy(in.members[i].manifest()) == kind.GroupKind() {
			return i, true
		}
	}
	i, isMember := needed[plan.Key{Kind: kinds.APIService.Kind, Name: kind.Version + "." + kind.Group}]
	return i, isMember
}

// manifest is nil for one that cannot be built, which is reported as the member's own fault.
func (m *member) manifest() map[string]any {
	manifest, _ := m.intent.Manifest()
	return manifest
}

// describe fills in one member of the Want.
func (in *input) describe(i int, needed map[plan.Key]int) {
	m, wanted := &in.members[i], &in.want.Members[i]
	if definition, isMember := in.definitionOf(m, needed); isMember {
		m.definition, wanted.Needs = &in.members[definition], []int{definition}
	}
	isScoped := m.notServed == nil
	if !isScoped {
		// Only a CRD tells the scope of a kind that is not served yet.
		isScoped = m.definition != nil && m.definition.intent.Kind.GroupKind() == kinds.CRD
		resource := cluster.Resource{ScopeUnknown: !isScoped, Namespaced: isScoped && jsonval.String(m.definition.manifest(), "spec", "scope") != "Cluster"}
		var err error
		m.intent, err = m.draft.Place(resource)
		m.refuse(err)
	}
	placed, directives, rules := m.intent, &m.intent.Directives, &m.intent.Readiness
	// An intent that once matched has a sound manifest, which a set at rest never needs.
	if !in.converger.Observer.Knows(placed) {
		m.refuse(placed.CheckMember(len(wanted.TakeOver) > 0))
	}
	if !utf8.ValidString(placed.Name) || !utf8.ValidString(placed.Namespace) {
		// Its entry would be stored under another name.
		m.refuse(errors.New("its name or namespace is not valid UTF-8; correct it"))
	}
	m.outcome.Identity = placed.Identity
	wanted.Entry = plan.Entry{Key: inventory.KeyOf(placed.Identity), Version: placed.Kind.Version, Deletion: inventory.Deletion{
		DeletionGroup: rules.DeletionGroup, Instance: m.definition != nil, Strategy: directives.DeletionStrategy, Paused: directives.DisableReconciliation,
		OwnStrategy: placed.HasOwnDeletionStrategy && directives.DeletionStrategy != annotations.Orphan,
	}}
	wanted.ReadinessGroup, wanted.Desired = rules.ReadinessGroup, placed
	wanted.Unscoped, wanted.HasOverrides = !isScoped, directives.HasOverrides()
	wanted.MayUseOthers = kinds.MayUseOthers(wanted.GroupKind()) || rules.HasExpressions()

	if namespace, isMember := needed[plan.Key{Kind: kinds.Namespace.Kind, Name: placed.Namespace}]; isMember && isScoped {
		wanted.Needs = append(wanted.Needs, namespace)
	}
	wanted.Needs = append(wanted.Needs, in.linkSources(m)...)
	for _, other := range wanted.Needs {
		if other := in.members[other].intent; other.Readiness.ReadinessGroup > rules.ReadinessGroup {
			m.refuse(fmt.Errorf("its readiness group %d comes before group %d of %s, which it needs; correct %s on one of them",
				rules.ReadinessGroup, other.Readiness.ReadinessGroup, inventory.KeyOf(other.Identity), placed.DirectiveKey(ready.KeyReadinessGroup)))
		}
	}
}
