package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
	"github.com/kconverge/kconverge/internal/terminal"
)

// input is a Spec that is being checked and turned into a Want.
type input struct {
	converger *converge.Converger
	spec      *Spec
	want      plan.Want
	members   []member
	results   []MemberResult
	// positions is nil until positionOf needs it.
	positions map[plan.Key]int
	label     string
	// written has the revisions that the pass has made of objects other than its members.
	written []Revision
}

// read finds every fault that shows before the first write. It returns nil if the pass may begin.
func (in *input) read(ctx context.Context) *plan.Finish {
	w := &in.want
	w.Teardown = w.Explicit
	if err := in.readSet(); err != nil {
		return &plan.Finish{Err: terminal.Mark(err)}
	}
	isPaused, err := in.readDirectives()
	in.parseMembers()
	switch {
	case err != nil:
		return &plan.Finish{Err: err}
	case isPaused:
		return &plan.Finish{Halt: plan.IsPaused, Paused: true}
	}
	in.placeMembers(ctx)
	if w.Teardown {
		// A fault in a member or a label may come from a user's resource, and must not hold up its teardown.
		w.Given = slices.DeleteFunc(w.Members, func(m plan.Member) bool { return m.Unscoped })
		w.Members, w.GivenErr = nil, in.discoveryFailure()
		w.Complete()
		return nil
	}
	if err := checkLabels(w.Labels); err != nil {
		return &plan.Finish{Err: err}
	}
	for i, err := range w.Complete() {
		in.members[i].refuse(err)
	}
	if slices.ContainsFunc(in.members, func(m member) bool { return m.fault != nil }) {
		return &plan.Finish{Halt: "a member is invalid"}
	}
	return in.checkOwner(ctx)
}

// readSet checks all of the set but its members and labels.
func (in *input) readSet() (err error) {
	config, spec, w := in.converger.Config, in.spec, &in.want
	manager, err := config.ManagerFor(intent.Apply, spec.Options)
	if err != nil {
		return err
	}
	w.Managers = append([]string{manager}, slices.DeleteFunc(slices.Clone(spec.Options.Adopt), func(name string) bool { return name == manager })...)
	if w.Name, err = in.resolve(spec.Name); err != nil {
		return err
	}
	if parent := spec.Parent; parent != nil {
		if w.Parent.Kind.GroupKind() == kinds.ConfigMap && inventory.IsConfigMapName(w.Parent.Name) {
			return errors.New("its parent is the inventory of a set, and each new inventory would become a parent too; skip it in your reconciler")
		}
		w.Passed = plan.Object{
			Exists: true, Terminating: parent.GetDeletionTimestamp() != nil,
			UID: parent.GetUID(), Generation: parent.GetGeneration(), Finalizers: parent.GetFinalizers(),
		}
		w.Teardown = w.Teardown || w.Passed.Terminating
		// Most controllers write their resource's status in its first pass. A dry run creates nothing, so it has to read.
		isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == manager }
		if in.label != "" && !spec.DryRun {
			entries := parent.GetManagedFields()
			w.LooksNew = len(entries) > 0 && !slices.ContainsFunc(entries, isOurs)
		}
	}
	if spec.Options.Owner != nil {
		if w.Owner, err = config.OwnerOf(*spec.Options.Owner); err != nil {
			return err
		}
	}
	// ApplySet reports a fault in these with each member.
	w.TakeOver, err = in.resolveAll(spec.TakeOver)
	if w.Explicit {
		if err = cmp.Or(err, config.CheckShared(spec.Options)); err != nil {
			return err
		}
	}
	if w.Finalizer, err = spec.storedFinalizer(); err != nil {
		return err
	}
	w.Labels, w.Prune, w.AllowEmpty, w.AllowDelete, w.Now = spec.Labels, spec.Prune, spec.AllowEmpty, spec.AllowDelete, time.Now()
	if in.label != "" {
		w.Labels = map[string]string{}
		maps.Copy(w.Labels, spec.Labels)
		w.Labels[fields.LabelKey] = in.label
	}
	if spec.control != nil {
		w.SpareFinalizer = plan.SpareFinalizerPrefix + string(w.IDUnder(manager))
		w.Finalizes = spec.control.Finalize != nil
	}
	return spec.checkSettings()
}

// resolve identifies a set's parent, and finds the namespace of its inventory.
func (in *input) resolve(given Name) (plan.Name, error) {
	name := plan.Name{Name: given.Name, Namespace: given.Namespace}
	switch {
	case given.Parent != nil:
		id, err := intent.Identify(given.Parent, "", in.converger.Config.Scheme)
		if err != nil {
			return name, fmt.Errorf("Set.Parent: %w", err)
		}
		name.Parent = &intent.Owner{Identity: id, UID: given.Parent.GetUID()}
		name.Namespace = cmp.Or(name.Namespace, id.Namespace)
	case strings.TrimSpace(name.Name) == "":
		return name, errors.New("it has neither a parent nor a name; set Set.Parent or Set.Name")
	}
	if name.Namespace = cmp.Or(name.Namespace, in.spec.Options.Namespace); name.Namespace == "" {
		return name, errors.New("it has no namespace for its inventory; set Set.Namespace")
	}
	if faults := validation.IsDNS1123Label(name.Namespace); len(faults) > 0 {
		return name, fmt.Errorf("Set.Namespace %q is not a valid name of a namespace; correct it", name.Namespace)
	}
	return name, nil
}

func (in *input) resolveAll(takeOver []Name) (names []plan.Name, _ error) {
	for _, given := range takeOver {
		name, err := in.resolve(given)
		if err != nil {
			return nil, fmt.Errorf("WithTakeOver: %w", err)
		}
		names = append(names, name)
	}
	return names, nil
}

// storedFinalizer adds the set's name, so that one parent's sets do not remove each other's finalizer.
func (s *Spec) storedFinalizer() (string, error) {
	name := s.Finalizer
	if name != "" && s.Name.Name != "" {
		name += "-" + s.Name.Name
	}
	isKubernetesOwn := name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents || name == string(corev1.FinalizerKubernetes)
	switch {
	case name == "":
	case s.Parent == nil:
		return "", errors.New("Set.Finalizer needs a parent to hold; set Set.Parent, or leave the finalizer out")
	case isKubernetesOwn, len(validation.IsQualifiedName(name)) > 0:
		return "", fmt.Errorf("Set.Finalizer with Set.Name gives %q, which is not a valid finalizer; "+
			"write one such as example.com/cleanup, with at most 63 letters, digits, dashes or dots after the slash", name)
	}
	return name, nil
}

// checkSettings checks the fields of a set that have no part in its identity.
func (s *Spec) checkSettings() error {
	if s.Prune < plan.PruneWhenReady || s.Prune > plan.PruneNever {
		return fmt.Errorf("Set.Prune is %d; use PruneWhenReady, PruneWhenApplied, PruneFirst or PruneNever", s.Prune)
	}
	// A misspelt kind would show only when its members are released, which cannot be taken back.
	for i, kind := range s.AllowDelete {
		if kind.Kind == "" {
			return fmt.Errorf(`Set.AllowDelete[%d] has no kind; write it as in schema.GroupKind{Kind: "PersistentVolumeClaim"}`, i)
		}
		if meant, isMisspelt := kinds.MisspeltDataKind(kind); isMisspelt {
			return fmt.Errorf("Set.AllowDelete[%d] names no kind that holds data; write schema.GroupKind{Group: %q, Kind: %q}", i, meant.Group, meant.Kind)
		}
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	faults := metavalidation.ValidateLabels(labels, field.NewPath("Set", "Labels"))
	if len(faults) == 0 {
		return nil
	}
	// They come in map order, and the message must be the same in each pass.
	return terminal.Errorf("%w; correct the label", slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) }))
}

// checkOwner refuses an owner that was never stored, or that the inventory would outlive. It halts for
// one that waits for its dependents to go.
func (in *input) checkOwner(ctx context.Context) *plan.Finish {
	w := &in.want
	if w.Owner == nil {
		return nil
	}
	if owner := *in.spec.Options.Owner; owner.GetDeletionTimestamp() != nil && slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents) {
		return &plan.Finish{Halt: plan.OwnerIsGone}
	}
	if isOutOfReach := w.Owner.Namespace != "" && w.Owner.Namespace != w.Namespace; isOutOfReach && w.Finalizer == "" {
		return &plan.Finish{Err: terminal.Errorf("its inventory is in the namespace %q, where it cannot have a reference to this owner and "+
			"would outlive it; set Set.Finalizer (and Set.Parent), or leave Set.Namespace out", w.Namespace)}
	}
	at := cluster.Address{Kind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Resource: "configmaps", Namespace: w.Namespace}
	if err := in.converger.CheckOwnerIsStored(ctx, w.Owner, at); err != nil {
		return &plan.Finish{Err: err}
	}
	return nil
}

// readDirectives reads those that hold for a whole set, as the call gives them or the parent lends them.
func (in *input) readDirectives() (isPaused bool, err error) {
	var given, lent annotations.Directives
	if directives := in.spec.Options.Directives; directives != nil {
		given, err = in.converger.Config.SetDirectives(*directives)
	}
	lender := in.spec.Parent
	if parent := in.spec.Options.Parent; parent != nil {
		lender = *parent
	}
	if lender != nil && err == nil {
		lent, err = in.converger.Config.SetDirectivesOf(lender)
	}
	in.want.Orphans = given.DeletionStrategy == annotations.Orphan
	in.want.ParentOrphans = lent.DeletionStrategy == annotations.Orphan
	return given.DisableReconciliation || lent.DisableReconciliation, terminal.Mark(err)
}
