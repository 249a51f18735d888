package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/store"
)

// stream is the body of a watch. It reads the store's history on the client's goroutine,
// so a slow client holds nobody up.
type stream struct {
	*call
	filter   filter
	revision uint64 // of the last change that was looked at
	pending  bytes.Buffer
	ended    bool
	deadline time.Time // or zero
	ctx      context.Context
	stop     context.CancelFunc
}

func (c *call) watch() (reply, error) {
	options, f, err := c.listOptions()
	if err != nil {
		return reply{}, err
	}
	w := &stream{call: c, filter: f}
	if w.revision, err = parseRevision(options.ResourceVersion); err != nil {
		return reply{}, field.Invalid(field.NewPath("resourceVersion"), options.ResourceVersion, err.Error())
	}
	if ptr.Deref(options.SendInitialEvents, w.revision == 0) {
		err = w.sendInitial(options)
	} else if w.revision == 0 {
		w.revision = c.store.Revision()
	}
	if err != nil {
		return reply{}, err
	}
	if seconds := ptr.Deref(options.TimeoutSeconds, 0); seconds > 0 {
		w.deadline = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	w.ctx, w.stop = context.WithCancel(c.http.Context())
	return reply{code: http.StatusOK, stream: w}, nil
}

// sendInitial shows each object that exists as added, and then a bookmark if the client asks for one.
func (w *stream) sendInitial(options metainternal.ListOptions) error {
	if w.revision > w.store.Revision() {
		return tooNew(w.revision, w.store.Revision())
	}
	w.revision = w.store.Revision()
	for _, stored := range w.store.All(w.kind.Storage()) {
		if err := w.sendChange(store.Change{New: stored}); err != nil {
			return err
		}
	}
	if options.SendInitialEvents == nil || !options.AllowWatchBookmarks {
		return nil
	}
	bookmark := w.kind.Format.New()
	bookmark.SetResourceVersion(revisionText(w.revision))
	bookmark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	return w.sendObject(watch.Bookmark, bookmark)
}

func (w *stream) Read(p []byte) (int, error) {
	for w.pending.Len() == 0 {
		if w.ended {
			return 0, io.EOF
		}
		if changed := w.catchUp(); w.pending.Len() == 0 && !w.ended {
			w.wait(changed)
		}
	}
	return w.pending.Read(p)
}

func (w *stream) Close() error {
	w.stop()
	return nil
}

// wait returns at the next change, or ends the watch.
func (w *stream) wait(changed <-chan struct{}) {
	var timeout <-chan time.Time
	if !w.deadline.IsZero() {
		timeout = time.After(time.Until(w.deadline))
	}
	select {
	case <-changed:
		return
	case <-timeout:
	case <-w.ctx.Done():
	case <-w.closed:
	}
	w.ended = true
}

// catchUp queues the events since the last look, and returns a channel that the next change closes.
func (w *stream) catchUp() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes, remembered := w.store.Since(w.revision)
	last, changed := w.visible()
	// When a definition changes or goes, the client has to watch anew.
	w.ended = w.kinds.byResource(w.Resource) != w.kind && last == w.store.Revision()

	if !remembered {
		w.fail(tooOld(w.revision))
	}
	for _, change := range changes {
		if change.Revision > last {
			break
		}
		w.revision = change.Revision
		if change.Key.Resource != w.kind.Storage() {
			continue
		}
		if err := w.sendChange(change); err != nil {
			w.fail(err)
			break
		}
	}
	return changed
}

// sendChange shows an object that enters or leaves the selection as added or deleted.
func (w *stream) sendChange(change store.Change) error {
	before, err := w.filter.load(change.Old)
	if err != nil {
		return err
	}
	after, err := w.filter.load(change.New)
	switch {
	case err != nil, before == nil && after == nil:
		return err
	case before == nil:
		return w.sendObject(watch.Added, after)
	case after == nil:
		before.SetResourceVersion(revisionText(change.Revision))
		return w.sendObject(watch.Deleted, before)
	}
	return w.sendObject(watch.Modified, after)
}

func (w *stream) sendObject(event watch.EventType, obj kind.Object) error {
	value, err := w.shaped(obj)
	if err != nil {
		return err
	}
	return w.send(event, value)
}

func (w *stream) fail(err error) {
	_ = w.send(watch.Error, kind.Status(err)) // A Status always encodes.
	w.ended = true
}

func (w *stream) send(event watch.EventType, value any) error {
	return json.NewEncoder(&w.pending).Encode(map[string]any{"type": event, "object": value})
}
