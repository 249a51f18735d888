package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Write is a request that the engine planned, and how to send it.
type Write struct {
	Request engine.Request
	Manager string
	// Creates is true if the object is not meant to exist yet.
	Creates bool
	DryRun  bool
}

// Reply is the server's answer to a write.
type Reply struct {
	Object   map[string]any
	Warnings []string
}

// Write sends one write.
func (c *Cluster) Write(ctx context.Context, at Address, w Write) (Reply, *Refusal) {
	ctx, warnings := withWarnings(ctx)
	obj, err := c.send(ctx, at, w)
	c.note(signOfAnswer(obj, err))
	if w.Request.Method == engine.Apply && namesAnUndeclaredField(err) && c.Capabilities().DryRuns {
		err = c.listUndeclaredFields(ctx, at, w, err)
	}
	verb := "update"
	if w.Creates {
		verb = "create"
	}
	return Reply{Object: obj, Warnings: *warnings}, classify(verb, at, steadyRefusal(err, w))
}

func (c *Cluster) send(ctx context.Context, at Address, w Write) (map[string]any, error) {
	// Without strict validation, the server drops an unknown field with a mere warning.
	// See FieldValidation in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/apis/meta/v1/types.go
	const strict = metav1.FieldValidationStrict
	var dryRun []string
	if w.DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	// A body shares values with the cache and the manifest, so the client gets a copy.
	switch w.Request.Method {
	case engine.Create:
		return c.client.Create(ctx, at, jsonval.Copy(w.Request.Body), metav1.CreateOptions{FieldManager: w.Manager, FieldValidation: strict, DryRun: dryRun})
	case engine.Update:
		return c.client.Update(ctx, at, jsonval.Copy(w.Request.Body), metav1.UpdateOptions{FieldManager: w.Manager, FieldValidation: strict, DryRun: dryRun})
	default:
	}
	patch, err := json.Marshal(w.Request.Body)
	if err != nil {
		return nil, err
	}
	if w.Request.Method == engine.Patch {
		return c.client.Patch(ctx, at, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: w.Manager, FieldValidation: strict, DryRun: dryRun})
	}
	// An apply is always forced, because conflicts were judged before. It refuses unknown fields
	// anyway, and strict validation would only parse the body a second time.
	force := true
	return c.client.Patch(ctx, at, types.ApplyPatchType, escapeForYAML(patch), metav1.PatchOptions{FieldManager: w.Manager, Force: &force, DryRun: dryRun})
}

// escapeForYAML escapes the characters that JSON allows raw, and that the server's YAML parser
// refuses or, like U+0085, turns into a space.
func escapeForYAML(text []byte) []byte {
	if !bytes.ContainsFunc(text, upsetsYAML) {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		if upsetsYAML(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

func upsetsYAML(r rune) bool {
	isControl := 0x7f <= r && r <= 0x9f
	return isControl || r == 0xfeff || r == 0xfffe || r == 0xffff
}

// Revision is one state of one object, which a delete is limited to.
type Revision struct {
	UID             types.UID
	ResourceVersion string
}

// Delete deletes an object only if it is still the revision that was judged. The propagation is
// always explicit, because a Job's default leaves its pods behind.
// See DefaultGarbageCollectionPolicy in https://github.com/kubernetes/kubernetes/blob/36f36813ae40/pkg/registry/batch/job/strategy.go
func (c *Cluster) Delete(ctx context.Context, at Address, only Revision, propagation metav1.DeletionPropagation) *Refusal {
	// A fake client's objects may lack either.
	var preconditions metav1.Preconditions
	if only.UID != "" {
		preconditions.UID = &only.UID
	}
	if only.ResourceVersion != "" {
		preconditions.ResourceVersion = &only.ResourceVersion
	}
	err := c.client.Delete(ctx, at, metav1.DeleteOptions{PropagationPolicy: &propagation, Preconditions: &preconditions})
	return classify("delete", at, err)
}
