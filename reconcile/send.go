package reconcile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/redact"
)

// requestError is a request that failed or was refused.
type requestError struct {
	verb  string
	cause error
	// race is true if the object was no longer the one that the request was made for.
	race bool
	// why is read from the server's words before a Secret's values are taken out of them.
	why refusalCause
}

func (e *requestError) Error() string { return fmt.Sprintf("cannot %s it: %v", e.verb, e.cause) }
func (e *requestError) Unwrap() error { return e.cause }

func isRace(err error) bool {
	var failed *requestError
	return errors.As(err, &failed) && failed.race
}

func (a *attempt) failed(verb string, err error) error {
	return &requestError{
		verb: verb, cause: a.redactor(a.desired, a.live.object).Error(err), why: classify(err),
		race: apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && a.live.object != nil,
	}
}

func (c *call) redactor(versions ...map[string]any) redact.Redactor {
	if c.gvk.GroupKind() != kinds.Secret {
		return redact.New()
	}
	return redact.New(append(versions, c.manifest)...)
}

func (c *call) endpoint() dynamic.ResourceInterface {
	return c.client.Resource(c.resource.GroupVersionResource).Namespace(c.result.Ref.Namespace)
}

// canDryRun is false on client-go's dynamic fake, which would store the request. Its objects have
// no uid, and where there is no object to tell by, it is known by a method of its own.
func (a *attempt) canDryRun() bool {
	_, isFake := a.client.(interface{ ClearActions() })
	return !isFake && (a.live.object == nil || a.live.uid() != "")
}

// send makes one write, and returns the object that it gives.
func (a *attempt) send(ctx context.Context, w engine.Request, dryRun bool) (map[string]any, error) {
	if !dryRun {
		a.rememberSending()
	}
	ctx, warnings := withWarnings(ctx)
	reply, err := a.request(ctx, w, dryRun)
	if err != nil {
		verb := "update"
		if a.live.object == nil || w.Method == engine.Create {
			verb = "create"
		}
		return nil, a.failed(verb, err)
	}
	for _, warning := range *warnings {
		a.warn(a.redactor(a.desired, a.live.object, reply.Object).Text(warning))
	}
	return reply.Object, nil
}

func (c *call) request(ctx context.Context, w engine.Request, dryRun bool) (*unstructured.Unstructured, error) {
	opts := metav1.PatchOptions{FieldManager: c.opts.FieldManager, FieldValidation: metav1.FieldValidationStrict}
	if dryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	body := &unstructured.Unstructured{Object: w.Body}
	switch w.Method {
	case engine.Create:
		return c.endpoint().Create(ctx, body, metav1.CreateOptions{FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation, DryRun: opts.DryRun})
	case engine.Update:
		return c.endpoint().Update(ctx, body, metav1.UpdateOptions{FieldManager: opts.FieldManager, FieldValidation: opts.FieldValidation, DryRun: opts.DryRun})
	}
	patch, err := json.Marshal(w.Body)
	if err != nil {
		return nil, err
	}
	if w.Method == engine.Patch {
		return c.endpoint().Patch(ctx, c.result.Ref.Name, types.MergePatchType, patch, opts)
	}
	// Conflicts were judged before. An apply refuses unknown fields anyway, and the strict mode
	// would only parse the body a second time.
	force := true
	opts.Force, opts.FieldValidation = &force, ""
	return c.endpoint().Patch(ctx, c.result.Ref.Name, types.ApplyPatchType, escapeForYAML(patch), opts)
}

// escapeForYAML escapes the characters that JSON allows raw, and that the server's YAML parser
// refuses or, like U+0085, turns into a space.
func escapeForYAML(text []byte) []byte {
	awkward := func(r rune) bool { return 0x7f <= r && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if !bytes.ContainsFunc(text, awkward) {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		if awkward(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}
