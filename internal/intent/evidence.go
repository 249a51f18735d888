package intent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
)

// CheckEvidence returns an error unless something shows that a live object is ours. It comes before
// we gain the power to delete the object, since a user's object may happen to have the name of ours.
// Any of these is evidence:
//
//  1. WithAdopt with no managers.
//  2. A reference to the intent's owner, or to one of otherOwners, which may be nil.
//  3. The record of our field manager, or of one in WithAdopt, or its note that a set released the object.
//  4. An entry of such a manager in managedFields, unless it wrote only a status or a subresource.
//
// A cache may hide the evidence, so only an error for the server's object is final. It is not terminal.
func (in *Intent) CheckEvidence(live metav1.Object, otherOwners ...*Owner) error {
	managers := append([]string{in.wholeObjectManager()}, in.Adopt...)
	owners := append([]*Owner{in.Owner}, otherOwners...)
	writers := writersOf(live)

	isToOurOwner := func(ref metav1.OwnerReference) bool {
		return slices.ContainsFunc(owners, func(owner *Owner) bool { return owner.HasNameOf(ref, in.Namespace) })
	}
	hasWritten := func(manager string) bool {
		notes := live.GetAnnotations()
		return slices.Contains(writers, manager) || notes[fields.RecordKey(manager)] != "" || notes[kinds.ReleasedByKey] == manager
	}
	// Every API server gives a uid. An object without one is in a test's fake client, which by default
	// also hides who wrote it, and has no garbage collector.
	isInFakeThatHidesWriters := live.GetUID() == "" && len(live.GetManagedFields()) == 0
	if live.GetAnnotations()[kinds.BorrowedKey] != "" && !in.AdoptsAnyObject {
		// A set has written it, and knew that it was not ours.
		return errNoEvidence(nil)
	}
	if in.AdoptsAnyObject || slices.ContainsFunc(live.GetOwnerReferences(), isToOurOwner) ||
		slices.ContainsFunc(managers, hasWritten) || isInFakeThatHidesWriters {
		return nil
	}
	return errNoEvidence(writers)
}

// wholeObjectManager is the manager that Apply writes as. What ApplyFields wrote is no evidence,
// because that call is for the objects of others.
func (in *Intent) wholeObjectManager() string {
	if in.Purpose.Writer() == ApplyFields {
		return strings.TrimSuffix(in.Manager, fields.PartialSuffix)
	}
	return in.Manager
}

// writersOf lists, sorted, the managers that own a field of the object outside its status.
func writersOf(live metav1.Object) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "" && !ownsOnlyStatus(entry) {
			managers = append(managers, entry.Manager)
		}
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// ownsOnlyStatus is for a kind without /status, where no subresource marks such an entry.
func ownsOnlyStatus(entry metav1.ManagedFieldsEntry) bool {
	var topLevel map[string]json.RawMessage
	text, err := json.Marshal(entry.FieldsV1)
	return err == nil && json.Unmarshal(text, &topLevel) == nil && len(topLevel) == 1 && topLevel["f:status"] != nil
}

func errNoEvidence(writers []string) error {
	const cause = "it already exists, and nothing shows that it is ours"
	const wayOut = "use another name, or pass WithAdopt() with no managers to take it over and have it deleted like our own"
	if len(writers) == 0 {
		return fmt.Errorf("%s; %s", cause, wayOut)
	}
	quoted := make([]string, len(writers))
	for i, writer := range writers {
		quoted[i] = strconv.Quote(writer)
	}
	return fmt.Errorf("%s; %s; if your program wrote it as %s, name that manager in WithAdopt", cause, wayOut, printable.List(quoted))
}
