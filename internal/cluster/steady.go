package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/engine"
)

// One cause must give one message. A reconciler copies an error into its resource's status, so a
// message that differs each time is a write, which starts the next reconcile.

var (
	uidInText = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// Older servers quote a value in Go's syntax, with the address of each pointer.
	addressInText = regexp.MustCompile(`\)\(0x[0-9a-f]+\)`)
)

// steadyRefusal returns the error of a write without what differs between two tries of it.
func steadyRefusal(err error, w Write) error {
	original := statusOf(err)
	if original.Message == "" {
		return err
	}
	status := steadyStatus(original, w)
	if status.Message == original.Message {
		return err
	}
	// A wrapper around the client may have added words, or an error of its own.
	return &reworded{
		text:   strings.Replace(err.Error(), original.Message, status.Message, 1),
		errors: []error{&apierrors.StatusError{ErrStatus: status}, err},
	}
}

type reworded struct {
	text   string
	errors []error
}

func (e *reworded) Error() string   { return e.text }
func (e *reworded) Unwrap() []error { return e.errors }

func steadyStatus(original metav1.Status, w Write) metav1.Status {
	status, mask := *original.DeepCopy(), maskOfGenerated(w)
	status.Message = sortTypeErrors(mask(status.Message))
	if status.Details == nil {
		return status
	}
	causes := status.Details.Causes
	for i := range causes {
		causes[i].Message = mask(causes[i].Message)
	}
	// Validation ranges over maps, such as labels, so the causes come in any order.
	asSent := listOfCauses(causes)
	slices.SortFunc(causes, func(a, b metav1.StatusCause) int {
		return cmp.Or(strings.Compare(a.Field, b.Field), strings.Compare(a.Message, b.Message))
	})
	status.Message = strings.Replace(status.Message, asSent, listOfCauses(causes), 1)
	return status
}

// maskOfGenerated hides the values that the server made up for this request. It gives an object its
// uid before it validates it, and a Job's selector and labels repeat that uid.
// See Store.create in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
func maskOfGenerated(w Write) func(string) string {
	// A body that has no JSON form was never sent.
	sent, _ := json.Marshal(w.Request.Body)
	return func(text string) string {
		text = addressInText.ReplaceAllString(text, ")(...)")
		return uidInText.ReplaceAllStringFunc(text, func(uid string) string {
			if w.Creates && !strings.Contains(string(sent), uid) {
				return "<new uid>"
			}
			return uid
		})
	}
}

// listOfCauses spells causes as the message of a 422 does, which names each only once.
func listOfCauses(causes []metav1.StatusCause) string {
	var texts []string
	isListed := map[string]bool{}
	for _, cause := range causes {
		if text := cause.Field + ": " + cause.Message; !isListed[text] {
			isListed[text] = true
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, ", ")
}

// sortTypeErrors orders the faults of a server-side apply that does not fit its schema, which stand
// on a line each.
func sortTypeErrors(message string) string {
	const start, separator = "errors:\n  ", "\n  "
	head, list, isList := strings.Cut(message, start)
	if !isList || !unreadableBody.MatchString(message) {
		return message
	}
	return head + start + strings.Join(slices.Sorted(strings.SplitSeq(list, separator)), separator)
}

func namesAnUndeclaredField(err error) bool {
	message := statusOf(err).Message
	return unreadableBody.MatchString(message) && strings.Contains(message, "field not declared in schema")
}

// listUndeclaredFields is for a server-side apply, whose refusal names any one of the unknown fields in
// a map. Strict validation names them all, in order, so a dry run of another method has the better error.
func (c *Cluster) listUndeclaredFields(ctx context.Context, at Address, w Write, refused error) error {
	w.DryRun = true
	if w.Creates {
		w.Request = w.Request.AsPost()
	} else {
		w.Request.Method = engine.Patch
	}
	if _, err := c.send(ctx, at, w); err != nil && reasonOf(at, err) == Malformed {
		return err
	}
	return refused
}
