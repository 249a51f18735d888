package explore

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/server"
	"github.com/kconverge/kconverge/fake/internal/store"
)

const racersAnnotation = "explore.kconverge.test/race"

var (
	errFailure   = apierrors.NewInternalError(errors.New("explore failed this request"))
	errLostReply = errors.New("explore lost the reply")
	errCrashed   = errors.New("explore ended this process")

	defaultNamespace = store.Key{Resource: kind.Namespaces, Name: metav1.NamespaceDefault}
)

// disturb serves a request of the controller, with the run's fault if this is its request.
func (c *connection) disturb(in *http.Request, parsed *server.Request) (*http.Response, error) {
	r := c.run
	req := describe(parsed)
	req.existed = r.objects[req.key] != nil
	r.current().requests = append(r.current().requests, req)

	fault := r.faultFor(req)
	switch fault {
	case failure:
		return server.Refuse(parsed, errFailure), nil
	case race:
		r.raced = &req.key
		if r.traceless {
			r.touch(req.key)
		} else {
			r.annotate(req.key)
		}
		r.catchUp(false)
	case staleCache:
		r.stale = &frozenCache{resource: req.key.Resource, revision: r.revision, passes: stalePasses}
	case earlyStep:
		r.takeStep()
		r.woken = true
	}

	// A controller may well ignore changes of annotations, so one that swallows the conflict cannot count
	// on another pass. One that reads the object again knows that it has changed, and may leave it to the next.
	if r.raced != nil && *r.raced == req.key && req.Verb == "get" {
		r.woken = true
	}
	if r.stale != nil && r.stale.isPolled(req) && c.cached {
		r.stale, r.woken = nil, true
	}
	if c.cached && r.stale.answers(req) {
		in = in.WithContext(server.AsOf(in.Context(), r.stale.revision))
	}
	reply, err := c.forward(in)
	if r.catchUp(true) {
		r.woken = true
		r.checkInvariant()
	}

	if fault != lostReply && fault != crash {
		return reply, err
	}
	if err == nil {
		_ = reply.Body.Close() // It is in memory.
	}
	if fault == lostReply {
		return nil, errLostReply
	}
	c.end()
	return nil, errCrashed
}

// faultFor returns the run's fault once, for the request that it names.
func (r *run) faultFor(req request) fault {
	isDue := r.fault != none && r.record.fault == none && r.step == len(r.record.steps)-1
	if !isDue || req.name(r.names) != r.request {
		return none
	}
	if r.sent++; r.sent == r.count {
		r.record.fault = r.fault
		r.record.faultStep = r.step
	}
	return r.record.fault
}

// frozenCache is an informer that has fallen behind.
type frozenCache struct {
	resource schema.GroupResource
	revision uint64
	// passes counts those that it lasts after the current one.
	passes int
	// polls counts how often in a row this pass has sent lastRequest.
	lastRequest request
	polls       int
}

// isPolled reports whether the controller waits for its cache, by reading it again and again.
func (f *frozenCache) isPolled(req request) bool {
	if req != f.lastRequest {
		f.lastRequest, f.polls = req, 0
	}
	f.polls++
	return f.polls > stalePolls && f.answers(req)
}

func (f *frozenCache) answers(req request) bool {
	isRead := req.Verb == "list" || (req.Verb == "get" && req.Subresource == "")
	return f != nil && isRead && req.key.Resource == f.resource
}

func (f *frozenCache) outlastsPass() bool {
	f.passes--
	f.polls = 0
	return f.passes >= 0
}

func (r *run) annotate(key store.Key) {
	r.edit(key, func(obj kind.Object) {
		meta := metav1.ObjectMeta{Annotations: obj.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, racersAnnotation, "true")
		obj.SetAnnotations(meta.Annotations)
	})
}

// touch changes only an object's resourceVersion.
func (r *run) touch(key store.Key) {
	r.annotate(key)
	r.edit(key, func(obj kind.Object) {
		annotations := obj.GetAnnotations()
		delete(annotations, racersAnnotation)
		if len(annotations) == 0 {
			annotations = nil
		}
		obj.SetAnnotations(annotations)
	})
}

func (r *run) edit(key store.Key, change func(kind.Object)) {
	if err := r.server.Edit(key, change); err != nil {
		r.halt(err)
	}
}
